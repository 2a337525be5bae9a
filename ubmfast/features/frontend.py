"""The front end: samples to log-mel or cepstral frames."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.audio.pcm import check_format, to_mono
from ubmfast.native import core

WINDOWS = ("hamming", "hann")


@dataclass(frozen=True)
class FrontEnd:
    """How frames are made. The defaults are the papers': 25 ms without overlap, and cepstra 1 to 16.

    Lengths count samples. With `n_mfcc=0` the frames are the log-mel bands themselves.
    """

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
    floor: float = 1e-13
    n_mfcc: int = 16
    first_mfcc: int = 1

    def __post_init__(self) -> None:
        check_format(self.sample_rate, 1)
        counts = (self.frame_length, self.hop_length, self.fft_size, self.n_mels, self.n_mfcc, self.first_mfcc)
        if not all(isinstance(count, int | np.integer) and count >= 0 for count in counts):
            raise ValueError("a front end's lengths and counts must be whole numbers")
        rules = {
            "fft_size must be a power of two from 16 to 8192": self.fft_size in [2**k for k in range(4, 14)],
            "frame_length must be from 16 to fft_size": 16 <= self.frame_length <= self.fft_size,
            "hop_length must be from 1 to frame_length": 1 <= self.hop_length <= self.frame_length,
            f"window must be one of {', '.join(WINDOWS)}": self.window in WINDOWS,
            "preemphasis must be from 0 to 1": 0 <= self.preemphasis <= 1,
            "n_mels must be from 1 to 512": 1 <= self.n_mels <= 512,
            "the mel bands must lie from 0 Hz to half the sample rate": (
                0 <= self.low_hz < self.high_hz <= self.sample_rate / 2
            ),
            "floor must be from 1e-30 to 1": 1e-30 <= self.floor <= 1,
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
        """Hamming's window is symmetric and Hann's periodic, as is usual for each."""
        n = self.frame_length
        return np.asarray(np.hamming(n) if self.window == "hamming" else np.hanning(n + 1)[:n], np.float32)

    def mel_filters(self) -> NDArray[np.float32]:
        """(n_mels, fft_size / 2 + 1) triangles of height one, straight on the mel scale."""
        low, high = np.log1p(np.array([self.low_hz, self.high_hz]) / 700)
        centres, step = np.linspace(low, high, self.n_mels + 2, retstep=True)
        bins = np.log1p(np.arange(self.fft_size // 2 + 1) * self.sample_rate / self.fft_size / 700)
        return np.asarray(np.maximum(0, 1 - np.abs(bins - centres[1:-1, None]) / step), np.float32)

    def cosines(self) -> NDArray[np.float32]:
        """(n_mfcc, n_mels) rows of the orthonormal DCT-II."""
        orders = self.first_mfcc + np.arange(self.n_mfcc)[:, None]
        basis = np.cos(np.pi * orders * (np.arange(self.n_mels) + 0.5) / self.n_mels)
        return np.asarray(basis * np.sqrt((2 - (orders == 0)) / self.n_mels), np.float32)


PAPER_FRONT_END = FrontEnd()
# 32 ms frames and 80 bands resolve a voice's lower harmonics, so the encoder can see its pitch.
ENCODER_FRONT_END = FrontEnd(frame_length=512, hop_length=320, window="hann", n_mels=80, n_mfcc=0)


@lru_cache(16)
def analyser(front_end: FrontEnd) -> "core.Analyser":
    return core.Analyser(
        front_end.window_weights(),
        front_end.hop_length,
        front_end.mel_filters(),
        front_end.cosines(),
        front_end.preemphasis,
        front_end.remove_dc,
        front_end.floor,
    )


def mfcc(pcm: ArrayLike, sample_rate: int = 16000, front_end: FrontEnd = PAPER_FRONT_END) -> NDArray[np.float32]:
    """(n_frames, n_features) frames of a whole signal, of any rate and layout."""
    return analyser(front_end).analyse(to_mono(pcm, sample_rate, front_end.sample_rate))[0]


def log_mel(pcm: ArrayLike, sample_rate: int = 16000, front_end: FrontEnd = PAPER_FRONT_END) -> NDArray[np.float32]:
    """(n_frames, n_mels) natural logarithms of the mel bands' power."""
    return mfcc(pcm, sample_rate, replace(front_end, n_mfcc=0))
