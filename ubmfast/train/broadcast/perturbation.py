"""A new delivery for speech each time it is used. With under a minute a speaker, the network would otherwise
learn the recordings by heart."""

import numpy as np
from numpy.typing import NDArray

from ubmfast.train.broadcast.bands import FAINTEST, FILTERS, FRAMES, N_BANDS, Bands, wander

HARMONIC_BANDS = 48  # pitch shows below 2.5 kHz
PITCH_FACTORS = np.exp(np.linspace(-0.16, 0.16, 17))
BLOCK = 16  # frames that share a pitch factor
TILT = np.linspace(-1, 1, N_BANDS, dtype=np.float32)


def _pitch_shifts() -> NDArray[np.float32]:
    """Linear maps on rows of log-mel bands that move the harmonics and leave the envelope in place."""
    filters = FILTERS[:HARMONIC_BANDS]
    centres, bands = filters @ np.arange(filters.shape[1]) / filters.sum(1), np.arange(HARMONIC_BANDS)
    smooth = np.exp(-0.5 * ((centres[:, None] - centres) / 4.5) ** 2)
    smooth /= smooth.sum(1, keepdims=True)
    origins = np.interp(centres / PITCH_FACTORS[:, None], centres, bands)
    stretches = np.maximum(0, 1 - np.abs(origins[:, :, None] - bands))
    return np.ascontiguousarray((smooth + stretches @ (np.eye(HARMONIC_BANDS) - smooth)).mT, np.float32)


PITCH_SHIFTS = _pitch_shifts()


def vary_delivery(rng: np.random.Generator, speech: Bands) -> Bands:
    log_mel = np.log(speech + FAINTEST)
    if rng.random() < 0.5:  # people who talk move their pitch more than people who read
        choices = np.clip(np.round(8 + 3.5 * wander(rng, 9, FRAMES // BLOCK)).astype(int), 0, 16)
        blocks = log_mel.reshape(-1, BLOCK, N_BANDS)[:, :, :HARMONIC_BANDS]
        blocks[:] = blocks @ PITCH_SHIFTS[choices]
    log_mel += np.outer(0.35 * wander(rng, 7), TILT)  # a raised voice is a brighter one
    return np.asarray(np.exp(log_mel, out=log_mel))
