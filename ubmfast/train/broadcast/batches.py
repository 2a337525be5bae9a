"""Scenes as the encoder's inputs and targets. A batch is one stream, with its scenes back to back."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ubmfast.models.encoder import Levelling
from ubmfast.train.broadcast.bands import TICKS
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.mixing import Scene
from ubmfast.train.broadcast.transmission import transmit

LEVELLING = Levelling(hold=4, fall=0.06, floor=-14.0, span=14.0, headroom=6.0)
HEADS = ("speech", "change", "overlap", "music", "tone")
SPANS = 8  # pooled from each scene
UNKNOWN = -1


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (n_scenes * TICKS, 2 * n_bands)
    activity: Tensor  # (n_scenes, TICKS, len(HEADS)): 0, 1 or UNKNOWN
    spans: Tensor  # (n_scenes, SPANS, TICKS), one where a tick belongs to the span
    identities: Tensor  # (n_scenes, SPANS), UNKNOWN where a span is unused


def as_ticks(log_mel: NDArray[np.float32]) -> Tensor:
    """The network's input, levelled as the core does it, for a whole stream at once."""
    frames = torch.from_numpy(log_mel[: len(log_mel) // 2 * 2])
    hold, fall, floor, span, headroom = astuple(LEVELLING)
    silence = floor - span
    peaks = np.pad(frames.amax(1).numpy(), (hold - 1, 0), constant_values=silence)
    sustained = np.min([peaks[lag:][: len(frames)] for lag in range(hold)], 0)
    fallen = fall * np.cumsum(peaks[hold - 1 :] > silence)
    level = np.maximum(np.maximum.accumulate(sustained + fallen) - fallen, floor)
    inputs = (frames - torch.from_numpy(level).float()[:, None]).clamp_(-span, headroom).mul_(4 / span).add_(2)
    return torch.stack([inputs[::2], inputs[1::2]], 2).flatten(1)


def alone(scene: Scene) -> list[tuple[int, NDArray[np.intp]]]:
    """Each known speaker, and the ticks in which no other is heard."""
    active = scene.active[:, 1::2]
    return list(zip(scene.identities, map(np.flatnonzero, active & (active.sum(0) == 1)), strict=False))


def _activity(scene: Scene) -> NDArray[np.float32]:
    talkers = scene.active[:, 1::2].sum(0)
    change = np.zeros(TICKS, np.float32)
    change[: (talkers > 0).argmax() + 3] = UNKNOWN  # the first voice follows that of another scene
    for frame in scene.changes:
        change[max(0, frame // 2 - 2) : frame // 2 + 3] = 1
    return np.stack([talkers > 0, change, talkers > 1, scene.music[1::2], scene.tone[1::2]], 1, dtype=np.float32)


def collate(rng: np.random.Generator, scenes: Sequence[Scene], channels: Channels, long_spans: bool) -> Batch:
    shortest, ratio = (25, 6) if long_spans else (11, 7)  # 1 to 6 s, or 0.4 to 3 s
    spans = np.zeros((len(scenes), SPANS, TICKS), np.float32)
    identities = np.full((len(scenes), SPANS), UNKNOWN)
    for row, scene in enumerate(scenes):
        heard = [(who, ticks) for who, ticks in alone(scene) if len(ticks) >= 9]
        for slot in range(SPANS if heard else 0):
            identities[row, slot], ticks = heard[slot % len(heard)]
            length = min(len(ticks), int(shortest * ratio ** rng.random()))
            spans[row, slot, ticks[rng.integers(len(ticks) - length + 1) :][:length]] = 1
    frames = np.stack([transmit(rng, scene, channels) for scene in scenes])
    activity = np.stack([_activity(scene) for scene in scenes])
    for row in np.flatnonzero(identities[:, 0] == UNKNOWN).tolist():
        if rng.random() < 0.4:  # it ends in silence, so the next scene starts as a stream does: with nothing remembered
            end = rng.integers(TICKS // 4, TICKS - 25)
            frames[row, 2 * end :], activity[row, end:] = LEVELLING.floor - LEVELLING.span, 0
    return Batch(as_ticks(np.concatenate(frames)), *map(torch.from_numpy, (activity, spans, identities)))
