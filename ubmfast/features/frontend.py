"""How frames are made: the settings of a front end, and the tables that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.pcm import check_format

Floats = NDArray[np.float64]

WINDOWS: dict[str, Callable[[int], NDArray[np.floating]]] = {
    "hamming": np.hamming,
    "hann": lambda n: np.hanning(n + 1)[:n],
    "periodic hamming": lambda n: np.hamming(n + 1)[:n],
    "symmetric hann": np.hanning,
    "povey": lambda n: np.hanning(n) ** 0.85,
    "blackman": np.blackman,
    "rectangular": np.ones,
}
MEL_SCALES = ("kaldi", "htk", "slaney")
EDGES = ("snip", "zeros", "reflect", "mirror")
_SLANEY_STEP = np.log(6.4) / 27  # his scale is linear up to 1 kHz, which is 15 mel, and logarithmic above


def _to_mel(hertz: Floats, scale: str) -> Any:
    if scale == "slaney":
        return np.minimum(hertz, 1000) * 0.015 + np.log(np.maximum(hertz, 1000) / 1000) / _SLANEY_STEP
    return np.log1p(hertz / 700)


def _to_hertz(mel: Floats, scale: str) -> Any:
    if scale == "slaney":
        return np.minimum(mel, 15) / 0.015 * np.exp(np.maximum(mel - 15, 0) * _SLANEY_STEP)
    return 700 * np.expm1(mel)


@dataclass(frozen=True)
class FrontEnd:
    """The defaults are the papers': 25 ms without overlap, and cepstra 1 to 16. Lengths count samples."""

    sample_rate: int = 16000
    frame_length: int = 400
    hop_length: int = 400
    fft_size: int = 512
    window: str = "hamming"
    preemphasis: float = 0.97
    remove_dc: bool = True
    n_mels: int = 32
    low_hz: float = 60.0
    high_hz: float = 7400.0
    floor: float = 1e-13  # of a band's power
    n_mfcc: int = 16  # with none, the frames are the log-mel bands themselves
    first_mfcc: int = 1
    window_length: int | None = None  # if shorter than the frame, in whose middle it then lies
    gain: float = 1.0  # on samples in +-1
    mel_scale: str = "kaldi"  # Kaldi's triangles are straight in mel, and the others' in hertz
    equal_area: bool = False  # of the triangles, in place of equal height
    decibels: bool = False  # in place of natural logarithms
    lifter: float = 0.0
    lifter_offset: int = 0  # added to each cepstrum's order in the lifter's sine
    energy: bool = False  # whether the frame's log energy replaces the first cepstrum
    # These two need the whole signal, so `mfcc` and `log_mel` apply them and streams do not.
    edges: str = "snip"  # whole frames only; centred frames over "zeros" or a "reflect"ion; or Kaldi's "mirror"
    top_db: float | None = None  # how far below the loudest band the bands are floored

    def __post_init__(self) -> None:
        check_format(self.sample_rate, 1)
        counts = (self.frame_length, self.hop_length, self.fft_size, self.n_mels, self.n_mfcc, self.first_mfcc)
        if not all(isinstance(count, int | np.integer) and count >= 0 for count in (*counts, self.window_length or 0)):
            raise ValueError("a front end's lengths and counts must be whole numbers")
        rules = {
            "fft_size must be from 16 to 8192": 16 <= self.fft_size <= 8192,
            "frame_length must be from 16 to fft_size": 16 <= self.frame_length <= self.fft_size,
            "hop_length must be from 1 to frame_length": 1 <= self.hop_length <= self.frame_length,
            "window_length must be at most frame_length": (self.window_length or 0) <= self.frame_length,
            f"window must be one of {', '.join(WINDOWS)}": self.window in WINDOWS,
            f"mel_scale must be one of {', '.join(MEL_SCALES)}": self.mel_scale in MEL_SCALES,
            f"edges must be one of {', '.join(EDGES)}": self.edges in EDGES,
            "preemphasis must be from 0 to 1": 0 <= self.preemphasis <= 1,
            "n_mels must be from 1 to 512": 1 <= self.n_mels <= 512,
            "the mel bands must lie from 0 Hz to half the sample rate": (
                0 <= self.low_hz < self.high_hz <= self.sample_rate / 2
            ),
            "floor must be from 1e-30 to 1": 1e-30 <= self.floor <= 1,
            "gain must be from 1e-5 to 1e5": 1e-5 <= self.gain <= 1e5,
            "lifter must be from 0 to 1000": 0 <= self.lifter <= 1000,
            "top_db must not be negative, and needs decibels and no energy": (
                self.top_db is None or (self.top_db >= 0 and self.decibels and not self.energy)
            ),
            "there cannot be more cepstra than mel bands": (
                not self.n_mfcc or self.first_mfcc + self.n_mfcc <= self.n_mels
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)

    @property
    def n_features(self) -> int:
        return self.n_mfcc or self.n_mels

    @property
    def frame_rate(self) -> float:
        return self.sample_rate / self.hop_length

    def window_weights(self) -> NDArray[np.float32]:
        spare = self.frame_length - (self.window_length or self.frame_length)
        weights = WINDOWS[self.window](self.frame_length - spare)
        return np.asarray(np.pad(weights, (spare // 2, spare - spare // 2)), np.float32)

    def mel_filters(self) -> NDArray[np.float32]:
        """(n_mels, fft_size // 2 + 1) triangles."""
        low, high = _to_mel(np.array([self.low_hz, self.high_hz], float), self.mel_scale)
        corners = hertz = _to_hertz(np.linspace(low, high, self.n_mels + 2)[:, None], self.mel_scale)
        bins = np.arange(self.fft_size // 2 + 1) * self.sample_rate / self.fft_size
        if self.mel_scale == "kaldi":
            corners, bins = _to_mel(corners, "kaldi"), _to_mel(bins, "kaldi")
        widths = np.diff(corners, axis=0)
        triangles = np.maximum(0, np.minimum((bins - corners[:-2]) / widths[:-1], (corners[2:] - bins) / widths[1:]))
        return np.asarray(triangles * (2 / (hertz[2:] - hertz[:-2]) if self.equal_area else 1), np.float32)

    def cosines(self) -> NDArray[np.float32]:
        """(n_mfcc, n_mels) rows of the orthonormal DCT-II, liftered."""
        orders = self.first_mfcc + np.arange(self.n_mfcc)[:, None]
        basis = np.cos(np.pi * orders * (np.arange(self.n_mels) + 0.5) / self.n_mels)
        lift = 1 + self.lifter / 2 * np.sin(np.pi * (orders + self.lifter_offset) / (self.lifter or 1))
        return np.asarray(basis * lift * np.sqrt((2 - (orders == 0)) / self.n_mels), np.float32)


PAPER_FRONT_END = FrontEnd()
# 32 ms frames and 80 bands resolve a voice's lower harmonics, so the encoder can see its pitch.
ENCODER_FRONT_END = FrontEnd(frame_length=512, hop_length=320, window="hann", n_mels=80, n_mfcc=0)
