"""Timing side by side. Import it first: it holds the numerical libraries to one thread."""

import os
import subprocess
import sys
import time
from collections.abc import Callable

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

# A command must start as it does for a user, so that limit is lifted for it.
USERS_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.endswith(("_NUM_THREADS", "DONTWRITEBYTECODE"))
}


def race(
    entrants: dict[str, Callable[[], object]], rounds: int = 7, clock: Callable[[], float] = time.process_time
) -> dict[str, float]:
    """Each one's best CPU seconds. They take turns, so that a busy moment of the machine hits them alike."""
    best = dict.fromkeys(entrants, float("inf"))
    for _ in range(rounds):
        for name, run in entrants.items():
            started = clock()
            run()
            best[name] = min(best[name], clock() - started)
    return best


def python(*args: object) -> Callable[[], object]:
    """A whole process, to be raced by the wall clock."""
    command = [sys.executable, *map(str, args)]
    return lambda: subprocess.run(command, input=b"", capture_output=True, check=True, env=USERS_ENVIRONMENT)


def resident() -> float:
    """This process's resident memory in MB, on Linux."""
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
