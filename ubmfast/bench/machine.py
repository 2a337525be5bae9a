"""The machine, and this process's share of it."""

import os
import platform
import re
import resource
import sys
from pathlib import Path


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"^(?:model name|Model|Hardware)\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return found[1] if found else platform.machine()


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def peak_memory() -> int:
    """Bytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
