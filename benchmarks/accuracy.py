"""F1 and DER of every preset on the dev sets and on harder programmes, and F1 against latency.

python benchmarks/accuracy.py [--write]
"""

import textwrap
from typing import Any

import numpy as np
from dataset import DEV_SETS, RATE, Programme, dev_set
from programmes import RECIPES, hard_set
from report import publish, table

import ubmfast
from ubmfast.scoring import handovers

ROWS: dict[str, dict[str, Any]] = {
    "`broadcast`": {},
    "`broadcast --offline`": {"offline": True},
    "`lite`": {"preset": "lite"},
    "`paper`": {"preset": "paper"},
}
LATENCIES = (1, 1.5, 2, 3, 5)


def evaluate(programmes: list[Programme], **options: Any) -> ubmfast.Score:
    scores = (ubmfast.score(p.turns, ubmfast.segment(p.samples, RATE, **options).turns) for p in programmes)
    return sum(scores, ubmfast.Score())


def cells(sets: dict[str, list[Programme]], **options: Any) -> list[str]:
    scores = [evaluate(programmes, **options) for programmes in sets.values()]
    tracks = "preset" not in options  # DER means nothing where each turn gets a new label
    return [f"{score.f1:.3f}" + tracks * f" / {score.der:.1f}%" for score in scores]


def placement(programmes: list[Programme]) -> str:
    """How far the live `Change` events that hit lie from the new speaker's true start."""
    errors, n_events = [], 0
    for programme in programmes:
        starts = np.array([start for _, start in handovers(programme.turns)])
        changes = ubmfast.segment(programme.samples, RATE).changes
        errors += [min(change.time - starts, key=abs) for change in changes]
        n_events += len(changes)
    hits = np.array([error for error in errors if abs(error) <= 1])
    middle, most = np.percentile(np.abs(hits), (50, 90))
    return (
        f"Of {n_events} live `Change` events on the spliced dev sets, {len(hits) / n_events:.0%} lie within 1 s "
        f"of a true change. Their median distance is {middle:.2f} s, 90% are within {most:.2f} s, "
        f"and their mean offset is {hits.mean():+.2f} s."
    )


def main() -> None:
    dev, hard = {name: dev_set(name) for name in DEV_SETS}, {name: hard_set(name) for name in RECIPES}
    for mark, sets in {"dev": dev, "hard": hard}.items():
        publish(mark, table(["F1 / DER", *sets], ([row, *cells(sets, **options)] for row, options in ROWS.items())))
    publish(
        "latency", table(["Latency", *dev], ([f"{latency} s", *cells(dev, latency=latency)] for latency in LATENCIES))
    )
    publish("placement", textwrap.fill(placement(dev["studio"] + dev["bulletin"] + dev["talk"]), 120))


if __name__ == "__main__":
    main()
