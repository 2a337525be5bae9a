"""Harder programmes, spliced from dev/speakers. Their labels are model-labelled: they come from the splicing."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from dataset import RATE, Programme, dev_speakers
from numpy.typing import NDArray
from scipy import signal

from ubmfast import Turn
from ubmfast.train.broadcast.channels import compress
from ubmfast.train.broadcast.voices import STEP, Voice, label_voice


@dataclass(frozen=True)
class Recipe:
    programmes: int = 6
    seconds: int = 240
    speakers: int = 4
    turn: tuple[float, float] = (1.5, 14)  # shortest and longest, log-uniform
    overlap: float = 0.0  # share of changes at which the new speaker comes in early
    one_channel: bool = True  # each speaker's microphone is equalised away, and all share a room and a noise
    compressed: bool = False


RECIPES = {
    "one channel": Recipe(),
    "compressed": Recipe(compressed=True),
    "short turns": Recipe(seconds=120, turn=(0.5, 3), compressed=True),
    "overlap": Recipe(overlap=0.5, compressed=True),
    "30 speakers": Recipe(programmes=1, seconds=3600, speakers=30, turn=(2, 30), one_channel=False),
}


@cache
def _voices() -> list[Voice]:
    return [voice for samples in dev_speakers().values() if (voice := label_voice(samples))]


def _flattened(voice: Voice) -> NDArray[np.float32]:
    """The voice with its smoothed long-term spectrum brought to one that all share."""
    equaliser = signal.firwin2(129, np.linspace(0, 1, len(voice.colour)), np.exp(-voice.colour))
    flat = signal.oaconvolve(voice.samples, equaliser, "same")
    return np.asarray(flat / flat.reshape(-1, STEP)[voice.speech].std(), np.float32)


def splice(rng: np.random.Generator, recipe: Recipe) -> Programme:
    cast = [_voices()[index] for index in rng.choice(len(_voices()), recipe.speakers, replace=False)]
    tracks = [_flattened(voice) if recipe.one_channel else voice.samples / np.float32(voice.rms) for voice in cast]
    sound, turns = np.zeros((recipe.seconds + 70) * RATE, np.float32), []
    who, at = 0, 50
    while at < recipe.seconds * 100:
        start, end = cast[who].phrase(rng, int(100 * np.exp(rng.uniform(*np.log(recipe.turn)))))
        sound[at * STEP : (at + end - start) * STEP] += tracks[who][start * STEP : end * STEP]
        edges = np.flatnonzero(np.diff(cast[who].speech[start:end], prepend=False, append=False)).reshape(-1, 2)
        turns += [Turn((at + first) / 100, (at + last) / 100, str(who)) for first, last in _bridge(edges)]
        early = min(int(rng.uniform(30, 120)), (end - start) // 2) if rng.random() < recipe.overlap else 0
        at += end - start + (-early or int(rng.exponential(20)))
        who = (who + rng.integers(1, len(cast))) % len(cast)
    sound = sound[: (at + 200) * STEP]
    if recipe.one_channel:
        room = rng.standard_normal(RATE // 2) * np.exp(-6.9 * np.arange(RATE // 2) / RATE / rng.uniform(0.2, 0.5))
        room *= rng.uniform(0.2, 0.6) / np.linalg.norm(room)
        room[0] = 1
        noise = signal.lfilter([1], [1, -0.95], rng.standard_normal(len(sound)))
        sound = signal.oaconvolve(sound, room)[: len(sound)] + noise / noise.std() * 10 ** -rng.uniform(1, 1.6)
    if recipe.compressed:
        sound = compress(rng, sound)
    return Programme((sound * (30000 / np.abs(sound).max())).astype(np.int16), turns)


def _bridge(stretches: NDArray[np.intp]) -> list[list[int]]:
    """Join stretches of speech that lie under a second apart."""
    joined = [list(stretches[0])]
    for first, last in stretches[1:]:
        if first - joined[-1][1] < 100:
            joined[-1][1] = last
        else:
            joined.append([first, last])
    return joined


def hard_set(name: str, seed: int = 0) -> list[Programme]:
    rng = np.random.default_rng([seed, list(RECIPES).index(name)])
    return [splice(rng, RECIPES[name]) for _ in range(RECIPES[name].programmes)]
