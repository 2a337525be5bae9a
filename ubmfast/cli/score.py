"""`ubmfast score`"""

import argparse
import json
from pathlib import Path

from ubmfast.cli.messages import complain
from ubmfast.io.rttm import read_rttm
from ubmfast.scoring import Score, score
from ubmfast.stream.events import Turn


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("score", help="score RTTM files against references: FAR, MDR, F1 and DER")
    parser.add_argument("reference", type=Path, help="an RTTM file, or a folder of them")
    parser.add_argument("hypothesis", type=Path, help="the same; a missing recording counts as empty")
    parser.add_argument("--tolerance", type=float, default=1.0, metavar="S", help="of a change (default: 1)")
    parser.add_argument(
        "--collar", type=float, default=0.25, metavar="S", help="each side of a boundary (default: 0.25)"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.set_defaults(run=run)


def _recordings(path: Path) -> dict[str, list[Turn]]:
    """Turns by recording. In a folder, a file of one recording goes by the file's name; otherwise its id counts."""
    if not path.is_dir():
        return read_rttm(path) or {path.stem: []}
    recordings: dict[str, list[Turn]] = {}
    for file in sorted(path.glob("[!.]*.[rR][tT][tT][mM]")):
        found = read_rttm(file)
        for name, turns in found.items() if len(found) > 1 else [(file.stem, next(iter(found.values()), []))]:
            if recordings.setdefault(name, turns) is not turns:
                raise ValueError(f"{file}: the recording {name} is also in another file of this folder")
    return recordings


def run(args: argparse.Namespace) -> int:
    reference, hypothesis = _recordings(args.reference), _recordings(args.hypothesis)
    if not reference:
        raise ValueError(f"{args.reference}: no .rttm files in this folder")
    if len(reference) == len(hypothesis) == 1 and args.reference.is_file() and args.hypothesis.is_file():
        hypothesis = dict(zip(reference, hypothesis.values(), strict=True))
    if missing := [name for name in reference if name not in hypothesis]:
        complain(
            f"{len(missing)} of {len(reference)} recordings, such as {missing[0]}, have no hypothesis; scored as empty"
        )
    scores = (score(turns, hypothesis.get(name, []), args.tolerance, args.collar) for name, turns in reference.items())
    total = sum(scores, Score())
    figures = {name: getattr(total, name) for name in ("changes", "far", "mdr", "f1", "der")}
    print(json.dumps(figures) if args.json else total)
    return 0
