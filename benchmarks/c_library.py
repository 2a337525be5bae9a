"""What the C library costs, through its example. Linux only.

    python benchmarks/c_library.py [--write]

Exits with 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from dataset import RATE, as_stereo, spliced_speech
from report import Target, publish_targets

SECONDS = 600


def build(folder: Path, options: Sequence[object] = ()) -> Path:
    """Returns the folder that holds the libraries."""
    for command in (
        ["setup", folder, Path(__file__).parents[1], "-Dpython=false", *options],
        ["compile", "-C", folder],
    ):
        subprocess.run(["meson", *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return folder / "src" / "library"


def cost(command: Sequence[object], samples: Path | str) -> tuple[float, float]:
    """The wall and the CPU seconds of one run."""
    with open(samples, "rb") as source:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdin=source, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


def peak_memory(command: Sequence[object], samples: Path) -> float:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(samples.read_bytes())
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def main() -> int:
    mono = spliced_speech()[: SECONDS * RATE]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        library, listen = build(work / "build") / "libubmfast.so", work / "build" / "ubmfast-listen"
        mono.tofile(work / "mono")
        as_stereo(mono).tofile(work / "stereo")
        ready = np.median([cost([listen, 48000, 2], os.devnull)[0] for _ in range(51)])
        targets = [
            Target("The shared library with its models, MB", library.stat().st_size / 1e6, "under", 3),
            Target("`ubmfast-listen 48000 2` on no input, start to exit, ms", 1000 * ready, "under", 10),
            Target(
                "Its peak memory over ten minutes of audio, MB",
                peak_memory([listen, 48000, 2], work / "stereo"),
                "under",
                6,
            ),
        ]
        for name, layout in {"48 kHz stereo": (48000, 2), "16 kHz mono": (RATE, 1)}.items():
            seconds = min(cost([listen, *layout], work / name.split()[-1])[1] for _ in range(7))
            targets.append(Target(f"Times real time on {name}, reading included", SECONDS / seconds, "at least", 2500))
    return publish_targets("library", targets)


if __name__ == "__main__":
    sys.exit(main())
