"""F1 and DER of every preset on the dev sets, in hard situations and on harder programmes, and against latency.

python benchmarks/accuracy.py [--write]
"""

import textwrap
from typing import Any

import numpy as np
from dataset import DEV_SETS, RATE, Programme, dev_set, situation, voice_model
from programmes import RECIPES, hard_set
from report import publish, table

import ubmfast
from ubmfast.scoring import handovers

ROWS: dict[str, dict[str, Any]] = {
    "`broadcast`": {},
    "`broadcast --offline`": {"offline": True},
    "`precise`": {"preset": "precise"},
    "`precise --offline`": {"preset": "precise", "offline": True},
    "`precise --offline --overlap`": {"preset": "precise", "offline": True, "overlap": True},
}
PAPERS = {"`lite`": {"preset": "lite"}, "`paper`": {"preset": "paper"}}
SITUATIONS = ("similar", "phone", "replies", "quiet", "clicks", "noise", "distance")
LATENCIES = {"broadcast": (1, 1.5, 2, 3, 5), "precise": (3, 5)}


def evaluate(programmes: list[Programme], **options: Any) -> ubmfast.Score:
    model, total = voice_model() if options.get("preset") == "precise" else None, ubmfast.Score()
    for programme in programmes:
        result = ubmfast.segment(programme.samples, RATE, voice_model=model, **options)
        turns = [ubmfast.Turn(each.start, each.end, each.speaker) for each in (*result.turns, *result.overlaps)]
        total += ubmfast.score(programme.turns, sorted(turns))
    return total


def cells(sets: dict[str, list[Programme]], **options: Any) -> list[str]:
    scores = [evaluate(programmes, **options) for programmes in sets.values()]
    tracks = options not in PAPERS.values()  # DER means nothing where each turn gets a new label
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
        f"Of {n_events} `Change` events of `broadcast` on the spliced sets, {len(hits) / n_events:.0%} lie within 1 s "
        f"of a true change. Their median distance is {middle:.2f} s, 90% are within {most:.2f} s, "
        f"and their mean offset is {hits.mean():+.2f} s."
    )


def main() -> None:
    dev, hard = {name: dev_set(name) for name in DEV_SETS}, {name: hard_set(name) for name in RECIPES}
    for mark, sets in {"dev": dev, "hard": hard}.items():
        rows = ([row, *cells(sets, **options)] for row, options in (ROWS | PAPERS).items())
        publish(mark, table(["F1 / DER", *sets], rows))
    situations = [situation(name) for name in SITUATIONS]
    rows = ([row, *(f"{evaluate(each, **options).der:.1f}%" for each in situations)] for row, options in ROWS.items())
    publish("situations", table(["DER", *SITUATIONS], rows))
    rows = (
        [f"`{preset}`, {latency} s", *cells(dev, preset=preset, latency=latency)]
        for preset, latencies in LATENCIES.items()
        for latency in latencies
    )
    publish("latency", table(["Latency", *dev], rows))
    publish("placement", textwrap.fill(placement(dev["studio"] + dev["bulletin"] + dev["talk"]), 120))


if __name__ == "__main__":
    main()
