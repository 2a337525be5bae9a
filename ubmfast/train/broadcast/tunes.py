"""Synthetic music: instruments that play random notes, and drums."""

import numpy as np

from ubmfast.train.broadcast.bands import RATE, Signal
from ubmfast.train.broadcast.noises import TIME, hiss


def _instrument(rng: np.random.Generator, beat: float, root: float) -> Signal:
    cycle = np.linspace(0, 2 * np.pi, 1024, endpoint=False)
    base = root * 2.0 ** rng.integers(0, 4)
    partials = np.arange(1, max(2, min(int(rng.integers(2, 40)), int(3600 / base))))
    table = (rng.random(len(partials)) * partials ** -rng.uniform(0.3, 2)) @ np.sin(np.outer(partials, cycle))
    note, age = np.divmod(TIME, beat * rng.choice([0.25, 0.5, 1, 2, 4]))
    count = int(note[-1]) + 1
    pitch = base * 2 ** (rng.choice([0, 2, 3, 5, 7, 8, 10, 12], count) / 12)
    vibrato = 1 + rng.choice([0, 0, 0.004, 0.015]) * np.sin(2 * np.pi * rng.uniform(4, 7) * TIME)
    phase = np.cumsum(pitch[note.astype(int)] * vibrato) / RATE
    envelope = (1 - np.exp(-age / 10 ** rng.uniform(-2.7, -0.8))) * np.exp(-age / 10 ** rng.uniform(-1.2, 0.7))
    played = (rng.random(count) < 0.85)[note.astype(int)]
    return np.asarray(table[(phase * 1024).astype(int) % 1024] * envelope * played / table.std())


def _drums(rng: np.random.Generator, beat: float) -> Signal:
    """A kick drum, a snare and a hi-hat, each with a pattern that repeats every four beats."""
    place = (TIME * 4 / beat).astype(int)
    sound = np.zeros(len(TIME))
    for drum, (every, decay) in enumerate([(8, 0.12), (8, 0.07), (2, 0.02)]):
        pattern = rng.random(16) < 0.15
        pattern[4 * (drum == 1) :: every] = True
        age = TIME - np.maximum.accumulate(place * pattern[place % 16]) * beat / 4
        if drum == 0:
            body = np.sin(2 * np.pi * (rng.uniform(45, 80) * age - rng.uniform(1, 4) * np.exp(-age / 0.02)))
        else:
            body = np.diff(hiss(rng), drum - 1, prepend=[0] * (drum - 1))
        sound += body / body.std() * np.exp(-age / (decay * rng.uniform(0.4, 1.6))) * rng.uniform(0.3, 1) / 2**drum
    return np.asarray(sound / sound.std())


def tune(rng: np.random.Generator, drummed: bool) -> Signal:
    beat, root = rng.uniform(0.35, 0.8), rng.uniform(50, 110)
    parts = (_instrument(rng, beat, root) * rng.uniform(0.3, 1) for _ in range(rng.integers(1, 4 if drummed else 6)))
    sound = sum(parts, np.zeros(len(TIME)))
    return sound + _drums(rng, beat) * sound.std() * rng.uniform(0.5, 2.5) if drummed else sound
