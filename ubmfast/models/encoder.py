"""The model of the `broadcast` preset: a small causal network from log-mel frames to voice vectors."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.features.extraction import mfcc
from ubmfast.features.frontend import ENCODER_FRONT_END, FrontEnd
from ubmfast.models.description import Description
from ubmfast.models.mixture import as_float32
from ubmfast.models.naming import Naming
from ubmfast.native import core

N_VOICE = 63  # values in a voice vector; its layer's last output is the logit of its weight
LAYER_ARRAYS = ("weights", "scale", "bias")
STATED = ("delay", "n_logits", "in_bytes", "passband")  # the plain facts that format 2 added
LAYER_FACTS = ("source", "lags", "skip", "relu", "gated")

# The defaults in this file are what an encoder of format 1, which did not state them, was made for.
FIRST_CALIBRATION = {
    "window": 2.0, "change_cost": 0.18, "cue_weight": 0.0052, "pause_bonus": 0.035, "spread": 0.41, "programme": 5.2,
    "familiarity": 0.095, "recency": 0.04, "certainty": 34.0, "run_memory": 22.0, "same_speaker": 0.7, "twin": 0.87,
    "run_noise": 0.73, "speaker_noise": 0.14, "speech_on": 3.0, "speech_off": 0.0, "min_pause": 1.1, "min_speech": 0.28,
    "music_on": 0.0, "tone_on": 0.0, "rivalry": 0.0, "staleness": 0.0, "habit": 0.0, "suspicion": 0.0,
}  # fmt: skip


@dataclass(frozen=True)
class Levelling:
    """How the bands are made relative to the programme's level (src/broadcast/encoder.pxd). Levels are in nepers."""

    hold: int = 1  # the frames that a peak must last to raise the level
    fall: float = 0.02  # of the level, each frame
    floor: float = -16.0  # the lowest level
    span: float = 12.0  # how far below the level a band is still heard,
    headroom: float = 0.0  # and how far above


@dataclass(frozen=True, eq=False)
class Layer:
    """out[t] = relu(scale * sum(weights[:, tap] @ in[t - lags[tap]]) + bias) + in[t - skip], over rows t.

    A `gated` layer takes those outputs as gates and then candidates, and gives h += sigmoid(gate) * (candidate - h).
    """

    source: int  # 0 for the network's input, or i + 1 for the output of layer i
    lags: tuple[int, ...]
    skip: int | None
    relu: bool
    weights: NDArray[np.uint16]  # (n_out, n_taps, n_in), the bits of bfloat16 values
    scale: NDArray[np.float32]
    bias: NDArray[np.float32]
    gated: bool = False

    def values(self) -> NDArray[np.float32]:
        """The weights as numbers."""
        return np.left_shift(self.weights, 16, dtype=np.uint32, order="C").view(np.float32)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Read-only, and shared by any number of streams."""

    layers: tuple[Layer, ...]
    voice_layer: int
    crowd: NDArray[np.float16]  # (n_voices, 64) unit voice vectors of training speakers: the background model
    typical_crowding: float = 0.0
    front_end: FrontEnd = ENCODER_FRONT_END
    delay: int = 10  # ticks from a sound to the output that describes it
    n_logits: int = 3  # of the last layer: speech, change and overlap; with five, music and tone too
    levelling: Levelling = field(default_factory=Levelling)
    calibration: Mapping[str, float] = field(default_factory=FIRST_CALIBRATION.copy)  # see `BroadcastSettings`
    naming: Naming = field(default_factory=Naming)
    in_bytes: bool = False  # whether it runs in 8-bit integers where it can, and not in 16-bit ones
    passband: float = 0.925  # the share of the spectrum that a stream's resampler keeps whole; less is faster

    def __post_init__(self) -> None:
        _ = self._description.compiled  # which refuses a model that the core could not run

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, tuple(getattr(self, part.name) for part in fields(self))

    @cached_property
    def _description(self) -> Description:
        facts = {name: getattr(self, name) for name in ("voice_layer", "typical_crowding", *STATED)} | {
            "levelling": asdict(self.levelling),
            "calibration": {name: float(value) for name, value in sorted(self.calibration.items())},
            "naming": asdict(self.naming),
            "layers": [{name: getattr(layer, name) for name in LAYER_FACTS} for layer in self.layers],
        }
        arrays = {f"{name}{i}": getattr(layer, name) for i, layer in enumerate(self.layers) for name in LAYER_ARRAYS}
        return Description("encoder", self.front_end, facts, {**arrays, "crowd": np.asarray(self.crowd, np.float16)})

    @cached_property
    def space(self) -> "core.VoiceSpace":
        """How its voiceprints are compared."""
        return core.VoiceSpace(self._description.compiled)

    def crowding(self, vectors: ArrayLike) -> NDArray[np.float64]:
        """What to take off each (n, 64) voice vector's cosine with any other: above zero for an ordinary voice."""
        return self._description.compiled.crowdings(as_float32(vectors))

    def encode(self, pcm: ArrayLike, sample_rate: int = 16000) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """For each tick of 40 ms, a voice vector with its weight's logit last, and the other logits."""
        frames, silence = mfcc(pcm, sample_rate, self.front_end), self.levelling.floor - self.levelling.span
        ticks = slice(self.delay, self.delay + (len(frames) + 1) // 2)
        padded = np.pad(frames, ((0, 2 * self.delay + 16), (0, 0)), constant_values=silence)
        voices, logits = core.Encoder(self._description.compiled, 8).encode(padded)
        return voices[ticks], logits[ticks]
