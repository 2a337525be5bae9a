"""F1 and DER of every preset on the dev sets, in hard situations and on harder programmes, and against latency.

python benchmarks/accuracy.py [--write]
"""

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


def placement(title: str, programmes: list[Programme]) -> list[str]:
    """How far the live `Change` events that hit lie from the new speaker's true start."""
    errors, n_events = [], 0
    for programme in programmes:
        starts = np.array([start for _, start in handovers(programme.turns)])
        changes = ubmfast.segment(programme.samples, RATE).changes
        errors += [min(change.time - starts, key=abs) for change in changes]
        n_events += len(changes)
    hits = np.array([error for error in errors if abs(error) <= 1])
    shares = len(hits) / n_events, np.mean(np.abs(hits) <= 0.2)
    return [title, *(f"{share:.0%}" for share in shares), f"{np.median(np.abs(hits)):.2f} s", f"{hits.mean():+.2f} s"]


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
    places = [
        placement("studio, bulletin and talk", dev["studio"] + dev["bulletin"] + dev["talk"]),
        placement(
            "one channel, compressed and 30 speakers", hard["one channel"] + hard["compressed"] + hard["30 speakers"]
        ),
    ]
    heading = ["Sets", "Within 1 s", "Of those, within 0.2 s", "Median distance", "Mean offset"]
    publish("placement", table(heading, places))


if __name__ == "__main__":
    main()
