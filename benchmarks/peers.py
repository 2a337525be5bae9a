"""ubmfast beside its peers: one thread, one run, the same input, and outputs that are checked against each other.

    pip install ".[peers]"
    python benchmarks/peers.py [--write] [mfcc | mixtures | divergence | encoder | segmenters | estimator]...

Exits with 1 if a target is missed.
"""

import importlib
import os
import re
import sys
from functools import partial
from types import ModuleType

from timing import race

# isort: split
import numpy as np
import torch
from contests import Contest
from contests.features import divergence, mfcc
from contests.mixtures import estimator, mixtures
from contests.segmenters import encoder, segmenters
from dataset import spliced_speech
from report import ARGUMENTS, MACHINE, Target, check_targets, figure, publish, table

import ubmfast
from ubmfast.native import AVAILABLE, ISA

IN_MANUAL = re.compile(r"MFCC, 10|(likelihood|iteration), 256 x|40 x 16|the same|whole|(samples`|iterations), 64")
GROUPS = {group.__name__: group for group in (mfcc, mixtures, divergence, encoder, segmenters, estimator)}


def load_build(isa: str) -> ModuleType:
    """A further copy of the package, on another instruction set."""
    own = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "ubmfast"}
    os.environ["UBMFAST_ISA"] = isa
    for name in ("ubmfast.interop.sklearn", "ubmfast"):
        build = importlib.import_module(name)
    os.environ["UBMFAST_ISA"] = ISA
    sys.modules.update(own)
    return build


def run(contest: Contest, builds: dict[str, ModuleType]) -> tuple[list[str], list[str], Target]:
    """The contest's rows in the two tables, and its lead against its target."""
    ours = {isa: contest.ours(build) for isa, build in builds.items()}
    for name, peer in contest.peers.items():
        theirs = peer()
        for call in ours.values():
            contest.check(name, call(), theirs)
    peaks = {f"{isa} peak": partial(build.native.core.multiply_adds, 10**6) for isa, build in builds.items()}
    seconds = race({**ours, **contest.peers, **peaks})

    def speed(name: str) -> str:
        return figure(contest.amount / seconds[name])

    def share(isa: str) -> float:
        return contest.multiply_adds / seconds[isa] / (peaks[f"{isa} peak"]()[0] / seconds[f"{isa} peak"])

    ranked = sorted(contest.peers, key=seconds.__getitem__)
    lead = seconds[ranked[0]] / seconds[ISA] if ranked else 0
    peers = ", ".join(f"{name} {speed(name)}" for name in ranked)
    beside = [contest.path, speed(ISA) + contest.unit, peers, f"{lead:.1f}x"] if ranked else []
    cells = [speed(isa) + f" ({share(isa):.0%})" * bool(contest.multiply_adds) for isa in builds]
    print(*beside[:1], *beside[3:], *cells, file=sys.stderr)
    return beside, [contest.path, *cells], Target(contest.path, lead, "at least", contest.target)


def main() -> int:
    torch.set_num_threads(1)
    builds = {isa: ubmfast if isa == ISA else load_build(isa) for isa in AVAILABLE}
    speech = np.float32(spliced_speech()) / 32768
    outcomes = [run(contest, builds) for name in ARGUMENTS or GROUPS for contest in GROUPS[name](speech)]
    beside, by_build, targets = zip(*outcomes, strict=True)
    heading = ["Path", "ubmfast", "Peers, fastest first", "Lead"]
    print(table(heading, filter(None, beside)))
    publish("peers", f"On {MACHINE}.\n\n" + table(heading, (row for row in beside if row and IN_MANUAL.search(row[0]))))
    calls = {isa: partial(build.native.core.multiply_adds, 10**7) for isa, build in builds.items()}
    peaks = [figure(calls[isa]()[0] / seconds / 1e9) for isa, seconds in race(calls).items()]
    print(table(["Path", *builds], [["The core's peak, G multiply-adds/s", *peaks], *by_build]))
    return check_targets([target for target in targets if target.limit])


if __name__ == "__main__":
    sys.exit(main())
