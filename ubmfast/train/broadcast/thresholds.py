"""The thresholds of the search and the tracker, set by a seeded search over labelled programmes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from ubmfast.models.encoder import Encoder
from ubmfast.scoring import Score, score
from ubmfast.stream.events import Turn
from ubmfast.stream.presets import BroadcastSettings
from ubmfast.stream.replay import replay

# The settings that are searched, and the size of a first move in each: a factor for some, and an amount for others.
FACTORS = {
    "change_cost": 1.25, "cue_weight": 1.4, "spread": 1.25, "programme": 1.4, "familiarity": 1.3, "recency": 1.3,
    "certainty": 1.3, "run_memory": 1.3, "run_noise": 1.25, "speaker_noise": 1.5, "min_speech": 1.15,
}  # fmt: skip
AMOUNTS = {"pause_bonus": 0.015, "same_speaker": 0.02, "twin": 0.015, "speech_on": 0.5, "speech_off": 0.4}
TRIALS = 16  # in each round
CHANGE_WEIGHT = 0.5  # of a point of F1, against a point of DER


@dataclass(frozen=True)
class Heard:
    """What the encoder made of a programme, and the right turns."""

    voices: NDArray[np.float32]
    logits: NDArray[np.float32]
    turns: list[Turn]


def evaluate(model: Encoder, calibration: Mapping[str, Any], programmes: Sequence[Heard]) -> Score:
    settings, total = BroadcastSettings(**calibration), Score()
    for heard in programmes:
        events = replay(model, settings, heard.voices, heard.logits)
        total += score(heard.turns, [event for event in events if isinstance(event, Turn)])
    return total


def _cost(found: Score) -> float:
    return found.der + CHANGE_WEIGHT * 100 * (1 - found.f1)


def _moved(start: Mapping[str, float], moves: NDArray[np.float64]) -> dict[str, float]:
    by_name = dict(zip([*FACTORS, *AMOUNTS], moves, strict=True))
    moved = {name: start[name] * factor ** by_name[name] for name, factor in FACTORS.items()}
    moved |= {name: start[name] + amount * by_name[name] for name, amount in AMOUNTS.items()}
    return {**start, **{name: float(f"{value:.3g}") for name, value in moved.items()}}


def search_thresholds(
    rng: np.random.Generator, model: Encoder, programmes: Sequence[Heard], rounds: int, progress: bool = False
) -> dict[str, float]:
    """A calibration with a lower cost, starting from the model's own.

    Each round tries random moves on a random part of the programmes, and goes to the mean of the best quarter. A mean
    settles where the cost is low all round, whereas the single best trial owes much to luck.
    """
    centre = np.zeros(len(FACTORS) + len(AMOUNTS))
    for done in trange(rounds, desc="Calibrating", disable=not progress):
        part = [programmes[index] for index in rng.permutation(len(programmes))[::3]]
        moves = rng.standard_normal((TRIALS // 2, len(centre))) * (1 - 0.6 * done / rounds)
        trials = centre + np.concatenate([moves, -moves])
        costs = [_cost(evaluate(model, _moved(model.calibration, trial), part)) for trial in trials]
        centre = trials[np.argsort(costs, kind="stable")[: TRIALS // 4]].mean(0)
    return _moved(model.calibration, centre)
