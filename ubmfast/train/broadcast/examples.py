"""Conversations as the encoder's inputs and targets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ubmfast.features.extraction import mfcc
from ubmfast.features.frontend import ENCODER_FRONT_END
from ubmfast.models.encoder import DYNAMIC_RANGE, LEVEL_FALL, LEVEL_FLOOR
from ubmfast.train.broadcast.channels import SAMPLES, Channels
from ubmfast.train.broadcast.conversations import Conversation

TICKS = 202  # of 40 ms, in a conversation


@dataclass(frozen=True)
class Example:
    features: NDArray[np.float32]  # (TICKS, 2 * n_mels)
    activity: NDArray[np.float32]  # (TICKS, 3): speech, change, overlap
    alone: NDArray[np.bool_]  # (n_speakers, TICKS): where only that speaker is heard
    identities: list[int]


def as_ticks(log_mel: NDArray[np.float32], start: float = LEVEL_FLOOR) -> NDArray[np.float32]:
    """The network's input, as the core's `Encoder.hear` makes it, but from any starting level."""
    loudest = log_mel.max(1)
    fall = LEVEL_FALL * np.cumsum(loudest > LEVEL_FLOOR - DYNAMIC_RANGE)
    peak = np.maximum(np.maximum.accumulate(np.maximum(loudest + fall, start)) - fall, LEVEL_FLOOR)
    relative = np.maximum(log_mel - peak[:, None].astype(np.float32), -DYNAMIC_RANGE)
    pairs = (relative * np.float32(4 / DYNAMIC_RANGE) + 2)[: len(log_mel) // 2 * 2].reshape(-1, 2, log_mel.shape[1])
    return np.asarray(pairs.transpose(0, 2, 1).reshape(len(pairs), -1))


class ExampleMaker:
    """Adds the variation that is cheapest on mel bands: the line's bandwidth, and vocal effort."""

    def __init__(self, channels: Channels) -> None:
        filters = ENCODER_FRONT_END.mel_filters()
        bins = np.round(np.linspace(0, SAMPLES // 2, filters.shape[1])).astype(int)
        self.narrow, self.wide = (
            np.log(bank[:, bins] ** 2 @ filters.T / filters.sum(1) + 1e-12) for bank in (channels.narrow, channels.wide)
        )

    def __call__(self, rng: np.random.Generator, conversation: Conversation) -> Example:
        active = conversation.active[:, 2::4][:, :TICKS]
        talkers = active.sum(0)
        change = np.zeros(TICKS, np.float32)
        for stopped, started in conversation.changes:
            # In an overlap the new voice takes over between its start and the old one's end.
            tick = (started + max(started, stopped)) // 8
            change[max(0, tick - 2) : tick + 3] = 1
        activity = np.stack([talkers > 0, change, talkers > 1], 1).astype(np.float32)
        return Example(self._features(rng, conversation), activity, active & (talkers == 1), conversation.identities)

    def _features(self, rng: np.random.Generator, conversation: Conversation) -> NDArray[np.float32]:
        log_mel = mfcc(conversation.samples, front_end=ENCODER_FRONT_END)
        line = rng.random()
        if line < 0.5:
            bank = self.narrow if line < 0.17 else self.wide
            log_mel += bank[rng.integers(len(bank))]
        effort = np.interp(np.arange(len(log_mel)), np.linspace(0, len(log_mel), 7), rng.normal(0, 0.35, 7))
        log_mel += np.outer(effort, np.linspace(-1, 1, log_mel.shape[1])).astype(np.float32)
        return as_ticks(log_mel, log_mel.max() + rng.uniform(-3, 1) if rng.random() < 0.8 else LEVEL_FLOOR)
