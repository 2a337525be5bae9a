"""A voice model: a large speaker model from 3D-Speaker or WeSpeaker, as sherpa-onnx publishes them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.features.extraction import log_mel
from ubmfast.features.frontend import FrontEnd
from ubmfast.native import core
from ubmfast.storage.archive import FormatError
from ubmfast.storage.files import PathLike
from ubmfast.voices.calibration import Calibration, read_calibration
from ubmfast.voices.hub import download, locate
from ubmfast.voices.runtime import Graph

RATE = 16000  # of the clips that a voice model is given
SHORTEST_CLIP = 0.2  # seconds
N_BANDS = 80
WINDOWS = {"3d-speaker": "povey", "wespeaker": "hamming"}  # by framework, as each trains its models
LEVEL = 0.05  # each clip is brought to this RMS, so that a faint one stays above the bands' floor
BATCH = 8  # clips; more run no faster

DEFAULT_REPOSITORY = "csukuangfj/speaker-embedding-models"
DEFAULT_FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
DEFAULT_REVISION = "0743f301363dec56491a490f6d6cbc9d67f9a3bf"
DEFAULT_FINGERPRINT = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"  # that file's SHA-256
DEFAULT_CALIBRATION = Calibration(noise=1.36, strangers=0.117, spread=0.131)  # as in ubmfast.h
# How that model's vector for `_probe` begins. Another export of the same weights has other bytes, but gives these.
DEFAULT_ANSWER = (-0.756, -0.293, 0.084, -0.776, -0.631, 0.905, -0.149, -0.393)


def _probe() -> NDArray[np.float64]:
    return np.asarray(np.sin(0.03 * np.outer(np.arange(50), np.arange(N_BANDS)))[None])


def _front_end(window: str, rate: int) -> FrontEnd:
    """Kaldi's filter banks. Their mean is taken off, so it does not matter which scale the model's samples had."""
    length, floor = rate // 40, float(np.finfo(np.float32).eps)
    framing: dict[str, Any] = {"frame_length": length, "hop_length": rate // 100, "fft_size": 1 << length.bit_length()}
    return FrontEnd(rate, **framing, window=window, n_mels=N_BANDS, low_hz=20, high_hz=rate / 2, floor=floor, n_mfcc=0)


class VoiceModel:
    """Read-only, and shared by any number of streams and threads. `load_voice_model` gives one."""

    def __init__(self, path: Path) -> None:
        self.path, self._graph = path, Graph(path)
        facts = self._graph.metadata
        if facts.get("framework") not in WINDOWS or not facts.get("sample_rate", "").isdecimal():
            raise FormatError(f"{path}: its metadata is not that of a 3D-Speaker or WeSpeaker model for sherpa-onnx")
        if facts.get("feature_normalize_type", "") not in ("", "global-mean"):
            raise FormatError(f"{path}: its features are normalised in a way that ubmfast does not know")
        self.front_end = _front_end(WINDOWS[facts["framework"]], int(facts["sample_rate"]))
        answer = self._graph.run(_probe())
        if answer.ndim != 2 or not 0 < answer.shape[1] <= 2048 or answer.shape[1] % 16:
            raise FormatError(f"{path}: a voice model must give one vector a clip, of a multiple of 16 values")
        self.width: int = answer.shape[1]
        if np.allclose(answer[0, : len(DEFAULT_ANSWER)], DEFAULT_ANSWER, atol=0.01):
            self.fingerprint = DEFAULT_FINGERPRINT
        else:
            with open(path, "rb") as file:
                self.fingerprint = hashlib.file_digest(file, "sha256").hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return load_voice_model, (self.path,)

    def __repr__(self) -> str:
        return f"<VoiceModel {self.fingerprint[:16]}>"

    @cached_property
    def host(self) -> "core.Host":
        """The model as the core calls it."""
        noise, strangers, spread = astuple(self.calibration)
        return core.Host(self.fingerprint.encode(), self.width, noise, strangers, spread, self.embed)

    @cached_property
    def space(self) -> "core.VoiceSpace":
        """How its voiceprints are compared."""
        return core.VoiceSpace(self.host)

    @cached_property
    def calibration(self) -> Calibration:
        if found := read_calibration(self.path, self.fingerprint):
            return found
        if self.fingerprint != DEFAULT_FINGERPRINT:
            raise FormatError(f"{self.path}: this voice model has no calibration; run `ubmfast calibrate` on it once")
        return DEFAULT_CALIBRATION

    def _frames(self, clip: NDArray[np.floating[Any]]) -> NDArray[np.float32]:
        levelled = clip * (LEVEL / (np.std(clip, dtype=np.float64) + 1e-12))
        frames = log_mel(levelled.astype(np.float32), RATE, self.front_end)
        return np.asarray(frames - frames.mean(0))

    def embed(self, clips: Sequence[NDArray[np.floating[Any]]]) -> NDArray[np.float32]:
        """(n_clips, width) unit vectors, for clips of one voice each: 16 kHz mono, and at least 0.2 s long."""
        vectors, by_length = np.zeros((len(clips), self.width), np.float32), defaultdict(list)
        for index, clip in enumerate(clips):
            if clip.ndim != 1 or len(clip) < SHORTEST_CLIP * RATE:
                raise ValueError(f"a voice model needs clips of one channel, at least {SHORTEST_CLIP} s long")
            by_length[len(clip)].append(index)
        for indices in by_length.values():
            for start in range(0, len(indices), BATCH):
                batch = indices[start : start + BATCH]
                vectors[batch] = self._graph.run(np.stack([self._frames(clips[index]) for index in batch]))
        vectors[~np.isfinite(vectors).all(1)] = 0  # as some models answer to silence
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


@lru_cache(4)
def _loaded(path: Path, _changed: int, _size: int) -> VoiceModel:
    return VoiceModel(path)


def load_voice_model(source: VoiceModel | PathLike | None = None) -> VoiceModel:
    """From a file, or a name on Hugging Face: OWNER/REPOSITORY/FILE.onnx[@REVISION]. None is the default, CAM++."""
    if isinstance(source, VoiceModel):
        return source
    option = "--voice-model (in Python, voice_model=)"
    path = (
        download(DEFAULT_REPOSITORY, DEFAULT_FILE, DEFAULT_REVISION, option)
        if source is None
        else locate(source, option)
    )
    status = path.stat()
    return _loaded(path, status.st_mtime_ns, status.st_size)
