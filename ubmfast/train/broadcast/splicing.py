"""Programmes of any length, spliced from single speakers as samples. Their labels come from the splicing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from ubmfast.stream.events import Turn
from ubmfast.train.broadcast.bands import FILTERS, RATE, Signal
from ubmfast.train.broadcast.voices import STEP, Voice

LONGEST_PAUSE = 100  # steps, within one reference turn


@dataclass(frozen=True)
class Pace:
    """How people take turns."""

    turn: tuple[float, float] = (1.5, 14)  # the shortest and the longest, in seconds; log-uniform between them
    replies: float = 0.0  # the share of turns that last about a second or less instead
    overlaps: float = 0.0  # the share of changes at which the new speaker comes in early
    breaks: float = 0.0  # the share of changes at which no one speaks for some seconds


def as_recorded(voice: Voice) -> Signal:
    """The voice's samples, with its speech at unit power."""
    return np.asarray(voice.samples / np.float32(voice.rms))


def flattened(voice: Voice) -> Signal:
    """The same, with its long-term spectrum brought to one that all voices share, as if on one microphone."""
    places = np.linspace(0, 1, 65)
    colour = np.interp(places, FILTERS.argmax(1) / (FILTERS.shape[1] - 1), voice.colour)
    flat = signal.oaconvolve(voice.samples, signal.firwin2(129, places, np.exp(-colour / 2)), "same")
    return np.asarray(flat / flat.reshape(-1, STEP)[voice.speech].std(), np.float32)


def take_turns(
    rng: np.random.Generator, cast: Sequence[Voice], recordings: Sequence[Signal], seconds: float, pace: Pace
) -> tuple[Signal, list[Turn]]:
    """The cast take turns for at least `seconds`. `recordings` are their samples as they should sound."""
    phrases, turns = [], list[Turn]()
    who, at = 0, 50
    # Each goes on from where they stopped. Jumping between recordings would vary a voice more than a programme does.
    reached = [int(rng.integers(len(voice.speech) // 2)) for voice in cast]
    while at < seconds * 100:
        length = rng.uniform(0.4, 1.2) if rng.random() < pace.replies else np.exp(rng.uniform(*np.log(pace.turn)))
        start, end = cast[who].next_phrase(reached[who], int(100 * length))
        reached[who] = end
        phrases.append((at * STEP, recordings[who][start * STEP : end * STEP]))
        for first, last in _stretches(cast[who].speech[start:end]):
            turns.append(Turn((at + first) / 100, (at + last) / 100, str(who)))
        at += end - start + _gap(rng, pace, end - start)
        who = (who + int(rng.integers(1, max(2, len(cast))))) % len(cast)
    sound = np.zeros((at + 200) * STEP, np.float32)
    for place, phrase in phrases:
        sound[place : place + len(phrase)] += phrase
    return sound, turns


def _gap(rng: np.random.Generator, pace: Pace, spoken: int) -> int:
    """Steps from the end of a phrase that lasted `spoken` steps to the start of the next."""
    kind = rng.random()
    if kind < pace.overlaps:
        return -min(int(rng.uniform(30, 120)), spoken // 2)
    return int(rng.uniform(200, 1500) if kind < pace.overlaps + pace.breaks else rng.exponential(20))


def _stretches(speech: NDArray[np.bool_]) -> list[list[int]]:
    """The first and last steps of the speech between long pauses."""
    joined: list[list[int]] = []
    for first, last in np.flatnonzero(np.diff(speech, prepend=False, append=False)).reshape(-1, 2).tolist():
        if joined and first - joined[-1][1] < LONGEST_PAUSE:
            joined[-1][1] = last
        else:
            joined.append([first, last])
    return joined


def reverberate(rng: np.random.Generator, sound: Signal, echo: float) -> Signal:
    """The sound in a synthetic room, whose echoes have `echo` times its amplitude."""
    room = rng.standard_normal(RATE // 2) * np.exp(-6.9 * np.arange(RATE // 2) / RATE / rng.uniform(0.2, 0.6))
    room *= echo / np.linalg.norm(room)
    room[0] = 1
    return np.asarray(signal.oaconvolve(sound, (room / np.linalg.norm(room)).astype(np.float32))[: len(sound)])


def rumble(rng: np.random.Generator, n_samples: int) -> Signal:
    """A room's own noise, at unit power."""
    noise = signal.lfilter([1], [1, -0.95], rng.standard_normal(n_samples))
    return np.asarray(noise / noise.std(), np.float32)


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
