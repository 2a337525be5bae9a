"""The model of the `broadcast` preset: a small causal network from log-mel frames to voice vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.features.extraction import mfcc
from ubmfast.features.frontend import ENCODER_FRONT_END, FrontEnd
from ubmfast.models.mixture import as_float32
from ubmfast.native import core

N_VOICE = 63  # values in a voice vector; its layer's last output is the logit of its weight
DELAY = 10  # ticks from a sound to the output that describes it
# The input is levelled: see `Encoder.hear` in src/broadcast/encoder.pxi. In nepers, and nepers a frame.
LEVEL_FALL, LEVEL_FLOOR, DYNAMIC_RANGE = 0.02, -16.0, 12.0
MOST_LAYERS, MOST_TAPS, LONGEST_LAG, WIDEST = 32, 8, 1024, 1 << 14


@dataclass(frozen=True, eq=False)
class Layer:
    """out[t] = relu(scale * sum(weights[:, tap] @ in[t - lags[tap]]) + bias) + in[t - skip], over rows t."""

    source: int  # 0 for the network's input, or i + 1 for the output of layer i
    lags: tuple[int, ...]
    skip: int | None
    relu: bool
    weights: NDArray[np.uint16]  # (n_out, n_taps, n_in), the bits of bfloat16 values
    scale: NDArray[np.float32]
    bias: NDArray[np.float32]

    def values(self) -> NDArray[np.float32]:
        """The weights as numbers."""
        return np.left_shift(self.weights, 16, dtype=np.uint32, order="C").view(np.float32)

    def output_width(self, widths: list[int]) -> int:
        """Values a tick, given those of the buffers before. The core trusts the shapes, so all are checked here."""
        n_out, n_taps, n_in = self.weights.shape
        if self.weights.dtype != np.uint16:
            raise ValueError("an encoder's weights must be the bits of bfloat16 values")
        values = self.values(), self.scale, self.bias
        if not (
            all(type(number) is int for number in (self.source, *self.lags, self.skip or 0))
            and 0 <= self.source < len(widths)
            and 0 < n_taps == len(self.lags) <= MOST_TAPS
            and all(0 <= lag <= LONGEST_LAG for lag in self.lags)
            and (self.skip is None or (self.skip in self.lags and n_in == n_out))
            and min(n_in, n_out) > 0
            and n_taps * n_in <= WIDEST
            and widths[self.source] % n_in == n_out % 32 == 0
            and widths[self.source] // n_in * n_out <= WIDEST
            and self.scale.shape == self.bias.shape == (n_out,)
            and all((np.abs(array) < 1e6).all() for array in values)
        ):
            raise ValueError(f"layer {len(widths) - 1} of the encoder is not valid")
        return int(widths[self.source] // n_in * n_out)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Read-only, and shared by any number of streams. The last layer gives speech, change and overlap logits."""

    layers: tuple[Layer, ...]
    voice_layer: int
    crowd: NDArray[np.float16]  # (n_voices, 64) unit voice vectors of training speakers: the background model
    typical_crowding: float = 0.0
    front_end: FrontEnd = ENCODER_FRONT_END

    def __post_init__(self) -> None:
        if (
            self.front_end.n_mfcc
            or self.front_end.n_mels % 16
            or not 0 <= self.voice_layer < len(self.layers) <= MOST_LAYERS
        ):
            raise ValueError("an encoder needs log-mel bands in multiples of 16, and a voice layer among at most 32")
        widths = [2 * self.front_end.n_mels]
        for layer in self.layers:
            widths.append(layer.output_width(widths))
        if widths[self.voice_layer + 1] != N_VOICE + 1:
            raise ValueError(f"the voice layer must have {N_VOICE + 1} outputs")
        n_voices, width = self.crowd.shape
        values = np.concatenate([self.crowd.ravel(), [self.typical_crowding]])
        if not n_voices or n_voices % 64 or width != N_VOICE + 1 or not (np.abs(values) <= 1).all():
            raise ValueError("an encoder's crowd must be unit voice vectors, a multiple of 64 of them")

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.layers, self.voice_layer, self.crowd, self.typical_crowding, self.front_end)

    @cached_property
    def _network(self) -> "core.Network":
        levelling = LEVEL_FALL, LEVEL_FLOOR, DYNAMIC_RANGE
        return core.Network(self.layers, self.front_end.n_mels, self.voice_layer + 1, DELAY, levelling)

    @cached_property
    def _background(self) -> "core.Background":
        return core.Background(self.crowd, self.typical_crowding)

    def _detector(self, settings: object, frame_rate: float) -> "core.BroadcastDetector":
        return core.BroadcastDetector(settings, self._network, self._background, 2 / frame_rate)

    def crowding(self, vectors: ArrayLike) -> NDArray[np.float64]:
        """What to take off each (n, 64) voice vector's cosine with any other: above zero for an ordinary voice."""
        return self._background.crowdings(as_float32(vectors))

    def encode(self, pcm: ArrayLike, sample_rate: int = 16000) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """For each tick of 40 ms, a voice vector with its weight's logit last, and the three activity logits."""
        frames = mfcc(pcm, sample_rate, self.front_end)
        n_ticks = (len(frames) + 1) // 2
        padded = np.pad(frames, ((0, 2 * DELAY + 16), (0, 0)), constant_values=LEVEL_FLOOR - DYNAMIC_RANGE)
        voices, activities = core.Encoder(self._network, 8).encode(padded)
        return voices[DELAY:][:n_ticks], activities[DELAY:][:n_ticks]
