"""`ubmfast score`"""

import argparse
import json
from pathlib import Path

from ubmfast.cli.messages import complain
from ubmfast.cli.options import Commands
from ubmfast.io.rttm import read_turns, read_uem
from ubmfast.scoring import Score, Span, score
from ubmfast.stream.events import Turn


def register(commands: Commands) -> None:
    parser = commands.add_parser("score", help="score RTTM files against references: FAR, MDR, F1 and DER")
    parser.add_argument("reference", type=Path, help="an RTTM file, or a folder of them")
    parser.add_argument("hypothesis", type=Path, help="the same; a missing recording counts as empty")
    parser.add_argument("--tolerance", type=float, default=1.0, metavar="S", help="of a change (default: 1)")
    parser.add_argument(
        "--collar", type=float, default=0.25, metavar="S", help="each side of a boundary (default: 0.25)"
    )
    parser.add_argument("--uem", type=Path, help="score only the regions in this UEM file, or folder of them")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.set_defaults(run=run)


def _by_stem(recordings: dict[str, list[Turn]]) -> dict[str, list[Turn]]:
    """Without their folders, if that still tells them apart."""
    stems = {name.rpartition("/")[2]: turns for name, turns in recordings.items()}
    return stems if len(stems) == len(recordings) else recordings


def _regions(path: Path, names: list[str]) -> dict[str, list[Span]]:
    """Of each recording, by its name or else its stem."""
    listed = read_uem(path)
    regions = {name: listed.get(name) or listed.get(name.rpartition("/")[2], []) for name in names}
    if missing := [name for name in names if not regions[name]]:
        raise ValueError(f"{path}: no region for {len(missing)} of {len(names)} recordings, such as {missing[0]}")
    return regions


def run(args: argparse.Namespace) -> int:
    reference, hypothesis = read_turns(args.reference), read_turns(args.hypothesis)
    if not reference:
        raise ValueError(f"{args.reference}: no .rttm files in this folder")
    if len(reference) == len(hypothesis) == 1 and args.reference.is_file() and args.hypothesis.is_file():
        hypothesis = dict(zip(reference, hypothesis.values(), strict=True))
    if hypothesis and not reference.keys() & hypothesis.keys():
        reference, hypothesis = _by_stem(reference), _by_stem(hypothesis)
        if not reference.keys() & hypothesis.keys():
            raise ValueError(f"no recording is on both sides: one has {min(reference)}, the other {min(hypothesis)}")
    if missing := [name for name in reference if name not in hypothesis]:
        complain(
            f"{len(missing)} of {len(reference)} recordings, such as {missing[0]}, have no hypothesis; scored as empty"
        )
    regions = _regions(args.uem, list(reference)) if args.uem else {}
    limits = args.tolerance, args.collar
    scores = (score(turns, hypothesis.get(name, []), *limits, regions.get(name)) for name, turns in reference.items())
    total = sum(scores, Score())
    figures = {name: getattr(total, name) for name in ("changes", "far", "mdr", "f1", "der")}
    print(json.dumps(figures) if args.json else total)
    return 0
