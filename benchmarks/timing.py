"""Timing side by side. Import it first: it holds numpy to one thread."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def race(entrants: dict[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each one's best CPU seconds. They take turns, so that a busy moment of the machine hits them alike."""
    best = dict.fromkeys(entrants, float("inf"))
    for _ in range(rounds):
        for name, run in entrants.items():
            started = time.process_time()
            run()
            best[name] = min(best[name], time.process_time() - started)
    return best


def resident() -> float:
    """This process's resident memory in MB, on Linux."""
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def machine() -> str:
    from ubmfast.native import ISA

    info = Path("/proc/cpuinfo")
    names = (
        [line.split(": ")[1] for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    )
    return f"{names[0] if names else platform.machine()}, {ISA} build"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table, as the docs hold them."""
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (heading, ["---"] * len(heading), *rows)) + "\n"
