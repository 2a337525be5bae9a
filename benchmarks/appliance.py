"""What an appliance must budget for: start-up, memory, and the slowest pushes. Linux only.

    python benchmarks/appliance.py

Exits with 1 if a target is missed.
"""

import os
import subprocess
import sys
import time

from timing import machine, resident, table

# isort: split
import numpy as np
from numpy.typing import NDArray

import ubmfast
from ubmfast.audio.opening import open_audio
from ubmfast.cli.demo import BULLETIN

COMMAND = [sys.executable, "-m", "ubmfast", "segment", "-", "--raw", "s16le", "--rate", "16000", "--status", "0"]
# The command must start as it does for a user, so the other benchmarks' limit on numpy's threads is lifted.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}


def start_up() -> float:
    """Seconds for the whole process on an empty input, which bounds the time until it is ready."""
    started = time.perf_counter()
    subprocess.run(COMMAND, input=b"", capture_output=True, check=True, env=ENVIRONMENT)
    return time.perf_counter() - started


def peak_memory(pcm: NDArray[np.int16]) -> float:
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=ENVIRONMENT) as process:
        assert process.stdin
        for _ in range(60):
            process.stdin.write(pcm.tobytes())
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def memory_per_stream(pcm: NDArray[np.int16]) -> float:
    streams, before = [], 0.0
    for index in range(101):
        streams.append(ubmfast.Segmenter(48000, 2))
        streams[-1].push(pcm)
        before = before if index else resident()
    return (resident() - before) / 100


def push_times(pcm: NDArray[np.int16]) -> NDArray[np.float64]:
    segmenter, times = ubmfast.Segmenter(48000, 2), []
    for chunk in list(pcm.reshape(-1, 960, 2)) * 30:
        started = time.perf_counter()
        segmenter.push(chunk)
        times.append(time.perf_counter() - started)
    return 1000 * np.array(times)


def main() -> int:
    with open_audio(BULLETIN) as source:
        mono = (np.concatenate(list(source.mono(16000)))[: 60 * 16000] * 16000).astype(np.int16)
    stereo = np.repeat(mono, 6).reshape(-1, 2)
    rows = [
        ("`segment - --raw s16le --rate 16000`, start to exit, s", np.median([start_up() for _ in range(11)]), 0.25),
        ("Its peak memory over an hour of audio, MB", peak_memory(mono), 60),
        ("Each further 48 kHz stereo stream in a process, MB", memory_per_stream(stereo), 1),
        ("A push of 20 ms of 48 kHz stereo, 99.9th percentile, ms", np.percentile(push_times(stereo), 99.9), 1),
    ]
    print(f"{machine()}.\n")
    print(table(["", "Measured", "Target"], ([what, f"{found:.2f}", f"under {limit}"] for what, found, limit in rows)))
    return any(found >= limit for _, found, limit in rows)


if __name__ == "__main__":
    sys.exit(main())
