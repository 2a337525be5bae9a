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
# The rest depend on what these programmes do not show, such as hours of stream; or see `export.CHOSEN`.
FACTORS = {"change_cost": 1.2, "cue_weight": 1.4, "familiarity": 1.25, "run_memory": 1.3}
AMOUNTS = {"pause_bonus": 0.015}
TRIALS = 16  # in each round
CHANGE_WEIGHT = 0.5  # of a point of F1, against a point of DER
MOVE_WEIGHT = 0.06  # of a squared move: a few dozen voices are too few to be followed far


@dataclass(frozen=True)
class Heard:
    """What the encoder made of a programme, and the right turns."""

    voices: NDArray[np.float32]
    logits: NDArray[np.float32]
    turns: list[Turn]


def evaluate(model: Encoder, calibration: Mapping[str, Any], programmes: Sequence[Heard]) -> list[Score]:
    settings, scores = BroadcastSettings(**calibration), []
    for heard in programmes:
        events = replay(model, settings, heard.voices, heard.logits)
        scores.append(score(heard.turns, [event for event in events if isinstance(event, Turn)]))
    return scores


def cost(scores: Sequence[Score]) -> float:
    """Each programme's DER counts alike, or the long ones with many speakers would decide everything."""
    return float(np.mean([found.der for found in scores])) + CHANGE_WEIGHT * 100 * (1 - sum(scores, Score()).f1)


def _moved(start: Mapping[str, float], moves: NDArray[np.float64]) -> dict[str, float]:
    by_name = dict(zip([*FACTORS, *AMOUNTS], moves, strict=True))
    moved = {name: start[name] * factor ** by_name[name] for name, factor in FACTORS.items()}
    moved |= {name: start[name] + amount * by_name[name] for name, amount in AMOUNTS.items()}
    return {**start, **{name: float(f"{value:.3g}") for name, value in moved.items()}}


def search_thresholds(
    rng: np.random.Generator, model: Encoder, programmes: Sequence[Heard], rounds: int, progress: bool = False
) -> dict[str, float]:
    """A calibration with a lower cost, starting from the model's own.

    Each round tries random moves on a random part of the programmes, and goes to the mean of the best quarter. The
    result is the mean of the later rounds: it lies where the cost is low all round, and the best trial only got lucky.
    """
    centres = [np.zeros(len(FACTORS) + len(AMOUNTS))]
    for _ in trange(rounds, desc="Calibrating", disable=not progress):
        part = [programmes[index] for index in rng.permutation(len(programmes))[::3]]
        moves = rng.standard_normal((TRIALS // 2, len(centres[0])))
        trials = centres[-1] + np.concatenate([moves, -moves])
        costs = [cost(evaluate(model, _moved(model.calibration, trial), part)) for trial in trials]
        ranks = np.argsort(costs + MOVE_WEIGHT * (trials**2).sum(1), kind="stable")
        centres.append(trials[ranks[: TRIALS // 4]].mean(0))
    return _moved(model.calibration, np.mean(centres[len(centres) // 2 :], 0))
