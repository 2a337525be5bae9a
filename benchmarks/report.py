"""Printing figures, and with --write putting them in the manual, between marks such as `<!-- peers -->`."""

import operator
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ubmfast.bench.machine import cpu_name
from ubmfast.native import ISA

DOCS = Path(__file__).parents[1] / "docs"
WRITE = "--write" in sys.argv
ARGUMENTS = [argument for argument in sys.argv[1:] if argument != "--write"]
MACHINE = f"{cpu_name()}, {ISA} build"
SIDES = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (heading, ["---"] * len(heading), *rows)) + "\n"


def publish(mark: str, text: str) -> None:
    print(text, flush=True)
    block = re.compile(rf"(?<=<!-- {mark} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    if WRITE:
        (page,) = (page for page in DOCS.glob("*.md") if block.search(page.read_text()))
        page.write_text(block.sub(lambda _: f"\n{text.strip()}\n\n", page.read_text(), count=1))


def figure(value: float) -> str:
    """Three digits, and never an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:.{2 if abs(rounded) < 10 else 1}f}"


class Target(NamedTuple):
    what: str
    found: float
    side: str
    limit: float

    @property
    def holds(self) -> bool:
        return bool(SIDES[self.side](self.found, self.limit))


def check_targets(targets: Sequence[Target]) -> int:
    """Prints each against its target, which the manual does not show. Returns the exit status: 1 if any is missed."""
    for target in targets:
        verdict = "holds" if target.holds else "MISSED"
        print(f"{verdict}: {target.what}: {figure(target.found)}, {target.side} {target.limit:,}", flush=True)
    return int(not all(target.holds for target in targets))


def publish_targets(mark: str, targets: Sequence[Target]) -> int:
    publish(mark, table(["", "Measured"], ([target.what, figure(target.found)] for target in targets)))
    return check_targets(targets)
