"""The compiled core (src/core.pyx). Each instruction set's build, beside this file, has this interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoder import Layer

_Float32 = NDArray[np.float32]
_Floats = NDArray[np.floating[Any]]
_RawEvent = tuple[int, int, int, int, float, int, bytes]

LANE_COUNT: int

class Analyser:
    width: int
    def __init__(
        self,
        window: _Floats,
        hop_length: int,
        filters: _Floats,
        cosines: _Floats,
        preemphasis: float,
        remove_dc: bool,
        floor: float,
    ) -> None: ...
    def analyse(self, samples: _Float32) -> tuple[_Float32, _Float32]: ...

class Scorer:
    def __init__(self, weights: _Floats, means: _Floats, variances: _Floats) -> None: ...
    def score(self, frames: _Float32, posteriors: bool) -> tuple[_Float32, _Float32]: ...
    def accumulate(self, frames: _Float32, squares: bool) -> tuple[float, NDArray[np.float64]]: ...

def window_divergences(former: _Float32, latter: _Float32, means: bool) -> _Float32: ...

class FilterBank:
    def __init__(self, up: int, down: int, coarseness: int, taps: _Floats) -> None: ...
    def samples_needed(self, n_out: int) -> int: ...

class Network:
    def __init__(
        self,
        layers: Sequence[Layer],
        n_bands: int,
        voice_buffer: int,
        delay: int,
        levelling: tuple[float, float, float],
    ) -> None: ...

class Stage:
    state: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

class Encoder(Stage):
    def __init__(self, network: Network, batch: int) -> None: ...
    def encode(self, frames: _Float32) -> tuple[_Float32, _Float32]: ...

class SpeakerModel(Stage):
    def __init__(self, ubm: Scorer, relevance: float, exact: bool) -> None: ...

class Detector(Stage):
    stages: dict[str, Stage]
    def finish(self) -> list[_RawEvent]: ...

class PaperDetector(Detector):
    def __init__(self, settings: object, ubm: Scorer, covariance: _Floats, frame_rate: float) -> None: ...

class BroadcastDetector(Detector):
    def __init__(self, settings: object, network: Network, tick_seconds: float) -> None: ...
    def replay(self, voices: _Float32, activities: _Float32) -> list[_RawEvent]: ...

class Converter:
    def __init__(self, n_channels: int, filters: FilterBank | None) -> None: ...
    def convert(self, array: NDArray[Any]) -> _Float32: ...
    def tail(self) -> NDArray[np.int16]: ...

class Stream:
    stages: dict[str, Stage]
    @property
    def n_samples(self) -> int: ...
    def __init__(self, converter: Converter, analyser: Analyser, detector: Detector) -> None: ...
    def push(self, array: object) -> list[_RawEvent] | None: ...
    def finish(self) -> list[_RawEvent]: ...
