"""What an appliance must budget for: load, start-up, memory, and the slowest pushes. Linux only.

    python benchmarks/appliance.py [--write]

Exits with 1 if a target is missed.
"""

import json
import subprocess
import sys
import time

from timing import USERS_ENVIRONMENT, python

# isort: split
import numpy as np
from report import Target, publish, publish_targets

from ubmfast.bench.feed import make_feed

COMMAND = ["-m", "ubmfast", "segment", "-", "--raw", "s16le", "--rate", "16000", "--status", "0"]


def start_up() -> float:
    """Seconds for the whole process on an empty input, which bounds the time until it is ready."""
    started = time.perf_counter()
    python(*COMMAND)()
    return time.perf_counter() - started


def peak_memory() -> float:
    speech = np.concatenate(make_feed(16000, 1, 1).chunks)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *COMMAND], env=USERS_ENVIRONMENT, **pipes) as process:
        for _ in range(3600 * 16000 // len(speech)):
            process.stdin.write(speech.tobytes())
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def main() -> int:
    publish("bench", f"```text\n{python('-m', 'ubmfast', 'bench')().stdout.decode()}```")
    report = json.loads(python("-m", "ubmfast", "bench", "--json", "--seconds", 20)().stdout)
    load, costs = max(costs["load"] for costs in report["presets"].values()), report["presets"]["broadcast"]
    starts = [start_up() for _ in range(11)]
    targets = [
        Target("The highest load of any preset at real-time pace, % of a core", 100 * load, "under", 20),
        Target("`segment - --raw s16le --rate 16000`, start to exit, s", np.median(starts), "under", 0.25),
        Target("Its peak memory over an hour of audio, MB", peak_memory(), "under", 60),
        Target("Each further 48 kHz stereo stream in a process, MB", costs["stream_bytes"] / 1e6, "under", 1),
        Target("A push of 20 ms of that, 99.9th percentile, ms", 1000 * costs["push_seconds"]["99.9"], "under", 1),
    ]
    return publish_targets("appliance", targets)


if __name__ == "__main__":
    sys.exit(main())
