"""Fresh damage to a conversation each time it is used. With under a minute a speaker, the network would otherwise
learn the recordings by heart."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ubmfast.features.frontend import ENCODER_FRONT_END
from ubmfast.train.broadcast.examples import TICKS, Example

HARMONIC_BANDS = 48  # pitch shows below 2.5 kHz
PITCH_FACTORS = np.exp(np.linspace(-0.16, 0.16, 17))
BLOCK = 8  # ticks that share a pitch factor


def _pitch_shifts() -> NDArray[np.float32]:
    """Linear maps on log-mel bands that move the harmonics and leave the envelope in place."""
    filters = ENCODER_FRONT_END.mel_filters()[:HARMONIC_BANDS]
    centres, bands = filters @ np.arange(filters.shape[1]) / filters.sum(1), np.arange(HARMONIC_BANDS)
    smooth = np.exp(-0.5 * ((centres[:, None] - centres) / 4.5) ** 2)
    smooth /= smooth.sum(1, keepdims=True)
    origins = np.interp(centres / PITCH_FACTORS[:, None], centres, bands)
    stretches = np.maximum(0, 1 - np.abs(origins[:, :, None] - bands))
    return np.asarray(smooth + stretches @ (np.eye(HARMONIC_BANDS) - smooth), np.float32)


PITCH_SHIFTS = _pitch_shifts()


def perturb(rng: np.random.Generator, example: Example) -> Example:
    bands = example.features.reshape(TICKS, -1, 2).transpose(1, 0, 2).reshape(-1, 2 * TICKS).copy()
    if rng.random() < 0.5:  # people who talk move their pitch more than people who read
        starts = np.arange(0, 2 * TICKS, 2 * BLOCK)
        contour = np.interp(starts, np.linspace(0, 2 * TICKS, 9), rng.normal(8, 3.5, 9))
        for start, choice in zip(starts, np.clip(contour.round().astype(int), 0, 16), strict=True):
            block = bands[:HARMONIC_BANDS, start : start + 2 * BLOCK]
            block[:] = PITCH_SHIFTS[choice] @ block
    for _ in range(rng.integers(3)):  # a stretch of bands is replaced by a straight line
        width = rng.integers(3, 14)
        low = rng.integers(len(bands) - width)
        bands[low : low + width + 1] = np.linspace(bands[low], bands[low + width], width + 1)
    if rng.random() < 0.5:
        bands += rng.standard_normal(bands.shape, np.float32) * np.float32(rng.uniform(0, 0.12))
    return replace(example, features=np.maximum(bands, -2).reshape(-1, TICKS, 2).transpose(1, 0, 2).reshape(TICKS, -1))
