"""What lies between a mouth and the stream: rooms, microphones and lines."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from ubmfast.train.broadcast.bands import FILTERS, RATE, SAMPLES, pick

HERTZ = np.linspace(0, RATE / 2, FILTERS.shape[1])


def random_equaliser(rng: np.random.Generator, decibels: float, hertz: NDArray[np.float64]) -> NDArray[np.float32]:
    """Gains of amplitude: a tilt and a smooth ripple of about `decibels`."""
    knots = np.geomspace(200, 8200, rng.integers(4, 16)) - 200
    gains = rng.normal(0, decibels, len(knots)) + np.linspace(-1, 1, len(knots)) * rng.normal(0, decibels)
    return np.interp(hertz, knots, 10 ** (gains / 20)).astype(np.float32)


def _passband(rng: np.random.Generator, low: float, high: float) -> NDArray[np.float64]:
    rumble = 1 + (low / (HERTZ + 1)) ** rng.choice([4, 8, 12])
    treble = 1 + (HERTZ / high) ** rng.choice([16, 40, 80])
    return np.asarray((rumble * treble) ** -0.5 + 1e-5)


def _in_bands(gains: Sequence[NDArray[np.floating]]) -> NDArray[np.float32]:
    """Gains of amplitude at HERTZ, as gains of power in the mel bands."""
    return np.asarray(np.square(gains) @ FILTERS.T / FILTERS.sum(1), np.float32)


def _room(rng: np.random.Generator, measured: Sequence[NDArray[np.int16]], echo_db: float) -> NDArray[np.complex64]:
    """A measured or synthetic response with its decay varied. Its echoes are `echo_db` above the direct sound."""
    time = np.arange(RATE) / RATE
    if measured and rng.random() < 0.7:
        response = pick(rng, measured).astype(np.float64)
        response = signal.resample(response, int(len(response) * rng.uniform(0.8, 1.25)))
        tail = response[np.abs(response).argmax() :][20:RATE]
        tail = np.pad(tail, (20, RATE - 20 - len(tail))) * np.exp(-time * rng.uniform(0, 8))
    else:
        sparse = rng.random(RATE) < 0.02 + time * 10
        tail = rng.standard_normal(RATE) * sparse * np.exp(-6.9 * time / rng.uniform(0.15, 0.9)) * (time > 0.002)
    response = tail / (np.linalg.norm(tail) + 1e-9) * 10 ** (echo_db / 20)
    response[0] = 1
    return np.asarray(fft.rfft(response / np.linalg.norm(response), SAMPLES), np.complex64)


class Channels:
    """Banks of responses, drawn once because multiplying by one is far cheaper than making it.

    Rooms apply to a clip's spectrum, and the others to its bands.
    """

    def __init__(self, rng: np.random.Generator, rooms: Sequence[NDArray[np.int16]], size: int) -> None:
        self.near_rooms = [_room(rng, rooms, rng.uniform(-18, 3)) for _ in range(size)]
        self.far_rooms = [_room(rng, rooms, rng.uniform(-2, 10)) for _ in range(size)]
        many = range(8 * size)
        self.microphones = _in_bands([random_equaliser(rng, rng.uniform(0.5, 4), HERTZ) for _ in many])
        self.narrow = _in_bands([_passband(rng, rng.uniform(30, 380), rng.uniform(3200, 3900)) for _ in many])
        self.wide = _in_bands([_passband(rng, rng.uniform(20, 160), rng.uniform(5000, 11000)) for _ in many])
