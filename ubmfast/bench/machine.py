"""The machine, and this process's share of it."""

import os
import platform
import re
import resource
from pathlib import Path


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"^(?:model name|Model|Hardware)\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return found[1] if found else platform.machine()


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def peak_memory() -> int:
    """Bytes. On Linux, getrusage would count the peak of whatever started this process too."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
