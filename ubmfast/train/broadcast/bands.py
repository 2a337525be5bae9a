"""Sound as the power in the encoder's mel bands. Mixing and filtering cost far less there than on samples."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ubmfast.features.extraction import mfcc
from ubmfast.features.frontend import ENCODER_FRONT_END

RATE = 16000
SAMPLES = 129600  # in a clip of 8.1 s; it and its multiple at every speed are fast FFT sizes
FRAMES = 400  # of 20 ms, kept from a clip
TICKS = FRAMES // 2
FILTERS = ENCODER_FRONT_END.mel_filters()
N_BANDS = len(FILTERS)
FAINTEST = np.float32(ENCODER_FRONT_END.floor)

Item = TypeVar("Item")
Signal = NDArray[np.floating[Any]]
Bands = NDArray[np.float32]  # (FRAMES, N_BANDS) powers


def pick(rng: np.random.Generator, bank: Sequence[Item] | NDArray[Any]) -> Item:
    item: Item = bank[int(rng.integers(len(bank)))]
    return item


def power_ratio(decibels: float) -> float:
    return float(10 ** (decibels / 10))


def to_bands(sound: Signal) -> Bands:
    return np.exp(mfcc(sound.astype(np.float32, copy=False), front_end=ENCODER_FRONT_END)[:FRAMES])


@cache
def _loudness_weights() -> NDArray[np.float32]:
    """These undo the front end's pre-emphasis, except in the deep bass, which masks little."""
    hertz = np.maximum(FILTERS.argmax(1) * RATE / ENCODER_FRONT_END.fft_size, 200)
    return np.asarray(np.abs(1 - ENCODER_FRONT_END.preemphasis * np.exp(2j * np.pi * hertz / RATE)) ** -2, np.float32)


def loudness(bands: Bands) -> NDArray[np.float32]:
    """The power of each frame."""
    return bands @ _loudness_weights()


@cache
def _interference() -> NDArray[np.float32]:
    """Twice the cosine between the phases of two unrelated sounds, in each band of many frames."""
    one, other = np.random.default_rng(0).standard_normal((2, 8, SAMPLES))
    first, second, both = (np.concatenate([to_bands(clip) for clip in clips]) for clips in (one, other, one + other))
    return np.asarray(np.clip((both - first - second) / np.sqrt(first * second), -1.99, 1.99))


def add(rng: np.random.Generator, one: Bands, other: Bands) -> Bands:
    """Two sounds at once. Their powers alone would sum to something smoother than any real mixture."""
    start = rng.integers(len(_interference()) - FRAMES)
    total = np.sqrt(one)  # the product of two faint powers would underflow
    total *= np.sqrt(other)
    total *= _interference()[start : start + FRAMES]
    total += one
    total += other
    return total


def wander(rng: np.random.Generator, n_knots: int, length: int = FRAMES) -> NDArray[np.float32]:
    """A random curve: straight lines between standard normal values."""
    places = np.arange(length) * ((n_knots - 1) / length)
    return np.asarray(np.interp(places, np.arange(n_knots), rng.standard_normal(n_knots)), np.float32)


def fade(rng: np.random.Generator, longest: int) -> NDArray[np.float32]:
    """A step up or down between 0 and 1, at a random frame, that takes up to `longest` frames."""
    slope = (1 if rng.random() < 0.5 else -1) / longest ** rng.random()
    since = np.arange(FRAMES, dtype=np.float32) - FRAMES * rng.uniform(0.15, 0.85)
    return np.asarray(np.clip(since * slope + 0.5, 0, 1))
