"""What lies between a mouth and the stream: rooms, microphones, lines and compressors."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

RATE = 16000
SAMPLES = 129600  # 8.1 s; it and its multiple at every speed are fast FFT sizes
HERTZ = fft.rfftfreq(SAMPLES, 1 / RATE)

Item = TypeVar("Item")
Signal = NDArray[np.floating[Any]]


def pick(rng: np.random.Generator, bank: Sequence[Item] | NDArray[Any]) -> Item:
    item: Item = bank[int(rng.integers(len(bank)))]
    return item


def random_equaliser(rng: np.random.Generator, decibels: float) -> NDArray[np.float32]:
    """Gains for each FFT bin: a tilt and a smooth ripple of about `decibels`."""
    knots = np.geomspace(200, 8200, rng.integers(4, 16)) - 200
    gains = rng.normal(0, decibels, len(knots)) + np.linspace(-1, 1, len(knots)) * rng.normal(0, decibels)
    return np.interp(HERTZ, knots, 10 ** (gains / 20)).astype(np.float32)


def _passband(rng: np.random.Generator, low: float, high: float) -> NDArray[np.float32]:
    rumble = 1 + (low / (HERTZ + 1)) ** rng.choice([4, 8])
    treble = 1 + (HERTZ / high) ** rng.choice([16, 40, 80])
    return np.asarray((rumble * treble) ** -0.5, np.float32)


def _room(rng: np.random.Generator, measured: Sequence[NDArray[np.int16]]) -> NDArray[np.complex64]:
    """A measured or synthetic response, with its decay and its distance from the microphone varied."""
    time = np.arange(RATE) / RATE
    if measured and rng.random() < 0.7:
        response = pick(rng, measured).astype(np.float64)
        response = signal.resample(response, int(len(response) * rng.uniform(0.8, 1.25)))
        tail = response[np.abs(response).argmax() :][20:RATE]
        tail = np.pad(tail, (20, RATE - 20 - len(tail))) * np.exp(-time * rng.uniform(0, 8))
    else:
        sparse = rng.random(RATE) < 0.02 + time * 10
        tail = rng.standard_normal(RATE) * sparse * np.exp(-6.9 * time / rng.uniform(0.15, 0.9)) * (time > 0.002)
    response = tail / (np.linalg.norm(tail) + 1e-9) * 10 ** (rng.uniform(-18, 5) / 20)
    response[0] = 1
    return np.asarray(fft.rfft(response / np.linalg.norm(response), SAMPLES), np.complex64)


class Channels:
    """Banks of frequency responses, drawn once because multiplying by one is far cheaper than making it."""

    def __init__(self, rng: np.random.Generator, rooms: Sequence[NDArray[np.int16]], size: int) -> None:
        self.rooms = np.stack([_room(rng, rooms) for _ in range(size)])
        self.microphones = np.stack([random_equaliser(rng, rng.uniform(0.5, 4)) for _ in range(size)])
        lines = range(size // 8 + 1)
        self.narrow = np.stack([_passband(rng, rng.uniform(30, 350), rng.uniform(3200, 3900)) for _ in lines])
        self.wide = np.stack([_passband(rng, rng.uniform(20, 160), rng.uniform(5000, 11000)) for _ in lines])


def compress(rng: np.random.Generator, sound: Signal) -> Signal:
    """A broadcast compressor with random ratio, threshold and release."""
    blocks = sound.reshape(-1, 80)
    level = np.log(np.einsum("ij,ij->i", blocks, blocks) + 1e-12)
    fall = np.arange(len(level)) * rng.uniform(0.01, 0.15)
    held = np.maximum.accumulate(level + fall) - fall
    excess = np.maximum(held - (level.max() - rng.uniform(2, 7)), 0)
    gain = np.exp(-0.5 * rng.uniform(0.4, 0.95) * np.convolve(excess, (0.3, 0.4, 0.3), "same")).astype(np.float32)
    ramp = np.linspace(0, 1, 80, dtype=np.float32) * np.diff(gain, append=gain[-1])[:, None]
    return np.asarray((blocks * (gain[:, None] + ramp)).ravel())
