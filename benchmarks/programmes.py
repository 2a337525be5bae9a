"""Harder programmes, spliced from dev/speakers. Their labels are model-labelled: they come from the splicing."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from dataset import Programme, dev_speakers

from ubmfast.train.broadcast.splicing import Pace, as_recorded, compress, flattened, reverberate, rumble, take_turns
from ubmfast.train.broadcast.voices import Voice, label_voice


@dataclass(frozen=True)
class Recipe:
    programmes: int = 6
    seconds: int = 240
    speakers: int = 4
    pace: Pace = field(default_factory=Pace)
    one_channel: bool = True  # each speaker's microphone is equalised away, and all share a room and a noise
    compressed: bool = False


RECIPES = {
    "one channel": Recipe(),
    "compressed": Recipe(compressed=True),
    "short turns": Recipe(seconds=120, pace=Pace((0.5, 3)), compressed=True),
    "overlap": Recipe(pace=Pace(overlaps=0.5), compressed=True),
    "30 speakers": Recipe(programmes=1, seconds=3600, speakers=30, pace=Pace((2, 30)), one_channel=False),
}


@cache
def _voices() -> list[Voice]:
    return [voice for samples in dev_speakers().values() if (voice := label_voice(samples))]


def splice(rng: np.random.Generator, recipe: Recipe) -> Programme:
    cast = [_voices()[index] for index in rng.choice(len(_voices()), recipe.speakers, replace=False)]
    recordings = [flattened(voice) if recipe.one_channel else as_recorded(voice) for voice in cast]
    sound, turns = take_turns(rng, cast, recordings, recipe.seconds, recipe.pace)
    if recipe.one_channel:
        sound = reverberate(rng, sound, rng.uniform(0.2, 0.6)) + rumble(rng, len(sound)) * 10 ** -rng.uniform(1, 1.6)
    if recipe.compressed:
        sound = compress(rng, sound)
    return Programme((sound * (30000 / np.abs(sound).max())).astype(np.int16), turns)


def hard_set(name: str, seed: int = 0) -> list[Programme]:
    rng = np.random.default_rng([seed, list(RECIPES).index(name)])
    return [splice(rng, RECIPES[name]) for _ in range(RECIPES[name].programmes)]
