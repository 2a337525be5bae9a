"""What a station does to its mix: compression, gating, a narrow line and a lossy codec."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ubmfast.train.broadcast.bands import (
    FAINTEST,
    FRAMES,
    N_BANDS,
    SAMPLES,
    Bands,
    fade,
    loudness,
    pick,
    power_ratio,
    to_bands,
)
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.mixing import Scene


@cache
def _speckles() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((16 * FRAMES, N_BANDS), np.float32)


def _speckle(rng: np.random.Generator) -> NDArray[np.float32]:
    """Standard normal noise for every band of every frame."""
    return _speckles()[rng.integers(15 * FRAMES) :][:FRAMES]


@cache
def _white_noise() -> Bands:
    """Many frames of it, at unit loudness."""
    bands = np.concatenate([to_bands(clip) for clip in np.random.default_rng(0).standard_normal((8, SAMPLES))])
    return np.asarray(bands / loudness(bands).mean())


def _dynamics(rng: np.random.Generator, level: NDArray[np.float32]) -> NDArray[np.float32]:
    """The log gain of each frame, from its log loudness: a compressor, a noise gate or neither."""
    kind = rng.random()
    fall = np.arange(FRAMES, dtype=np.float32) * rng.uniform(0.04, 0.6)
    held = np.maximum.accumulate(level + fall) - fall
    if kind < 0.5:
        return np.asarray(-rng.uniform(0.4, 0.95) * np.maximum(held - np.median(held) + rng.uniform(-1, 3), 0))
    if kind < 0.56:
        return np.asarray(np.clip(2 * (held - np.quantile(held, rng.uniform(0.05, 0.25))), -6, 0))
    return np.zeros(FRAMES, np.float32)


def _code(rng: np.random.Generator, log_mel: NDArray[np.float32]) -> NDArray[np.float32]:
    """As a starved codec does, leave holes in the weak bands, or fill the gaps between harmonics with noise."""
    if rng.random() < 0.5:
        weak = log_mel + _speckle(rng) < log_mel.max(1, keepdims=True) - rng.uniform(4, 8)
        return np.asarray(log_mel - np.float32(rng.uniform(1, 3)) * weak)
    power = np.exp(log_mel)
    spread = power.copy()
    spread[:, 2:-2] = (power[:, :-4] + power[:, 1:-3] + power[:, 3:-1] + power[:, 4:]) / 4
    return np.asarray(np.log(power + spread * 10 ** rng.uniform(-1.5, -0.3)) + 0.3 * _speckle(rng))


def transmit(rng: np.random.Generator, scene: Scene, channels: Channels) -> NDArray[np.float32]:
    """The log-mel frames that a listener gets."""
    response: NDArray[np.float32] = np.ones(N_BANDS, np.float32) if scene.plain else pick(rng, channels.microphones)
    line = rng.random()
    if line < 0.5:
        response = response * pick(rng, channels.narrow if line < 0.18 else channels.wide)
    bands = scene.bands * response + FAINTEST
    if rng.random() < 0.35:  # hiss from after the line fills the bands that the line left empty
        hiss = _white_noise()[rng.integers(7 * FRAMES) :][:FRAMES]
        bands += hiss * (pick(rng, channels.microphones) * (scene.faintest * power_ratio(-rng.uniform(30, 65))))
    log_mel = np.log(bands)
    # A loudness of 1 comes out at a usual level for speech, give or take 6 dB.
    log_mel += (_dynamics(rng, np.log(loudness(bands))) + rng.normal(4, 1.4))[:, None].astype(np.float32)
    if rng.random() < 0.2:
        log_mel += (_code(rng, log_mel) - log_mel) * (fade(rng, 1)[:, None] if rng.random() < 0.4 else 1)
    if rng.random() < 0.5 and not scene.plain:
        log_mel += _speckle(rng) * rng.uniform(0, 0.36)
    return np.asarray(log_mel)
