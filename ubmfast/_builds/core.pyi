"""The compiled core (src/core.pyx). Each instruction set's build, beside this file, has this interface."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_Float32 = NDArray[np.float32]
_Float64 = NDArray[np.float64]
# The kind, start, end, name or label, confidence, content and time of decision; and a turn's voice vectors.
_RawEvent = tuple[int, float, float, int | str, float, int, float]

LANE_COUNT: int
LONGEST_TURN: int
NOBODY: int
__pyx_capi__: dict[str, object]

class Mismatch(ValueError): ...

class Analyser:
    """A front end's tables. Like each class that is made from a pack, it is read-only, so threads may share it."""

    def __init__(self, front_end: bytes) -> None: ...
    def analyse(self, samples: _Float32) -> tuple[_Float32, _Float32]:
        """The features and the log energy of every whole frame."""

class FilterBank:
    def __init__(self, source_rate: int, target_rate: int) -> None: ...

class Converter:
    """Tidy PCM to mono samples; or, with an analyser, on to frames and their log energies."""

    def __init__(self, n_channels: int, low_pass: FilterBank | None, analyser: Analyser | None = None) -> None: ...
    def convert(self, array: NDArray[Any]) -> Any: ...
    def finish(self) -> Any: ...

class Scorer:
    def __init__(self, weights: _Float64, means: _Float64, variances: _Float64) -> None: ...
    def score(self, frames: _Float32, posteriors: bool) -> tuple[_Float32, _Float32]:
        """The log-likelihoods, and the posteriors or None."""
    def classify(self, frames: _Float32) -> NDArray[np.intp]: ...
    def accumulate(self, frames: _Float32) -> tuple[_Float64, _Float64, _Float64, float]:
        """The counts, the sums of x and of its square, and the total log-likelihood."""

def mean_scores(scorers: list[Scorer], frames: _Float32) -> _Float64: ...
def window_divergences(former: _Float32, latter: _Float32, means: bool) -> _Float32: ...
def multiply_adds(n_rounds: int, gain: float = ...) -> tuple[int, float]:
    """How many were done, and their result."""

class SpeakerModel:
    def __init__(self, scorer: Scorer, relevance: float, sums: _Float32 | None = None, n_frames: float = 0) -> None: ...
    def update(self, frames: _Float32) -> None: ...
    def read(self) -> tuple[_Float32, float]:
        """A row of masses above a row of moments for each feature, and the frames that they come from."""

class Peaks:
    """The first stage alone, for frames that were chosen some other way, as in the paper's K-Means baseline."""

    def __init__(self, settings: bytes, n_reliable: int, covariance: _Float32) -> None: ...
    def push(self, reliable: _Float32) -> float: ...

def check_settings(settings: bytes, is_broadcast: bool) -> None: ...

class Model:
    def __init__(self, description: bytes) -> None: ...
    def crowdings(self, voices: _Float32) -> _Float64: ...

class Encoder:
    def __init__(self, shared: Model, batch: int) -> None: ...
    def encode(self, frames: _Float32) -> tuple[_Float32, _Float32]:
        """The voice and the logits of each tick that these frames complete, the model's delay late."""

class Host:
    """A voice model, with its calibration. `embed` takes a list of clips, and gives a vector for each."""

    def __init__(
        self, name: bytes, width: int, noise: float, strangers: float, spread: float, embed: object
    ) -> None: ...
    @property
    def rule(self) -> tuple[float, float, float, float]: ...

def group(matrices: _Float32, facts: _Float32, rule: tuple[float, float, float, float], most: int) -> NDArray[np.intp]:
    """Each voice's leader. It uses up the dots, handovers and dissents. `facts`: mass, squares, count and crowding."""

def line_crowding(samples: _Float32) -> float:
    """What to take off a voice model's cosines for these samples, if they came by telephone."""

def best_pieces(voices: _Float32, prices: _Float32, spread: float, longest: int) -> NDArray[np.intp]:
    """For each end, where its last piece starts."""

def best_speakers(fits: _Float32, prices: _Float32) -> NDArray[np.intp]: ...

class VoiceSpace:
    """The likeness of one model's voiceprints."""

    def __init__(self, shared: Model | Host) -> None: ...
    @property
    def width(self) -> int: ...
    @property
    def threshold(self) -> float:
        """The likeness that earns a name, before it is raised."""
    def prepare(self, voices: _Float32) -> _Float32:
        """(n, width + 2) rows. A row times another, whose last two values are swapped, is their likeness."""
    def raised(self, closeness: _Float32) -> float:
        """What naming adds to its threshold, given each rival's mean likeness to the voice and to its best match."""

class Bank:
    def __init__(self, space: VoiceSpace, description: bytes, fingerprint: bytes) -> None: ...
    def match(self, voice: _Float32, threshold: float, others: _Float32) -> tuple[str | None, float]: ...

def key_of(name: str) -> int: ...

class Stream:
    def __init__(
        self,
        shared: Model,
        settings: bytes,
        sample_rate: int,
        n_channels: int,
        frame_rate: float | None,
        hosted: Host | None = None,
    ) -> None: ...
    def push(self, array: object) -> list[_RawEvent] | None:
        """None, with nothing taken, if the array must be tidied first."""
    def push_rows(self, rows: _Float32, speech: NDArray[np.uint8] | None, logits: _Float32 | None) -> list[_RawEvent]:
        """With a frame rate: a UBM's frames and optional speech flags, or an encoder's voices and logits."""
    def finish(self) -> list[_RawEvent]: ...
    def save(self) -> bytearray: ...
    def restore(self, saved: bytes) -> None: ...
    def follow(self, gallery: object) -> None:
        """Name speakers by whatever `gallery._banks` has for its model at the time."""
    def rename(self, old: int, name: int) -> None: ...
    def skip_labels(self, n: int) -> None: ...
    def speaking(self) -> tuple[int | str, _Float64 | None, float] | None:
        """The open turn's speaker, voice and seconds."""
    def voiceprints(self) -> list[tuple[int, int, float, _Float64]]:
        """Each remembered speaker's last turn, key, seconds and voice."""
    @property
    def time(self) -> float: ...
    @property
    def finished(self) -> bool: ...
    @property
    def n_speakers(self) -> int: ...
    def start_taps(self, samples: bool) -> None: ...
    def read_taps(self) -> tuple[bytes, bytes]:
        """The ticks (src/stream/tap.pxd) and the float samples since the last call."""
    def start_trace(self) -> None: ...
    def read_trace(self) -> tuple[float, _Float32]:
        """The seconds in a bin, and each bin's level, score and threshold. Minus infinity is none."""
    def time_stages(self) -> list[float]:
        """The seconds spent converting, analysing, encoding and deciding since the first call."""
