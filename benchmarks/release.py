"""Today's code against the last release, in turns, on each build that this processor runs.

    python benchmarks/release.py [--write] [FOLDER_WHERE_THE_RELEASE_IS_INSTALLED]

With no folder it builds the release from git. Exits with 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import race

# isort: split
import numpy as np
from dataset import RATE, as_stereo, spliced_speech
from report import ARGUMENTS, Target, check_targets, figure, publish, table

import ubmfast
from ubmfast.native import AVAILABLE

RELEASE, SECONDS = "87a053e", 120
# The preset, the rate, and the samples in a push; and the most of the release's time that it may take.
CASES = {
    ("broadcast", 48000, 960): 0.6,
    ("broadcast", RATE, RATE): 0.8,
    ("lite", 48000, 960): 1.03,
    ("paper", RATE, RATE): 1.03,
}
# Two versions of one package cannot share a process. Each worker times what it is asked for, and waits.
WORKER = """
import sys, time, numpy as np, ubmfast
for line in sys.stdin:
    preset, rate, size, path = line.split(maxsplit=3)
    pcm = np.load(path.strip())
    chunks, segmenter = np.split(pcm, len(pcm) // int(size)), ubmfast.Segmenter(int(rate), pcm.shape[1], preset)
    started = time.process_time()
    for chunk in chunks:
        segmenter.push(chunk)
    print(time.process_time() - started, flush=True)
"""


def compare(isa: str, versions: dict[str, Path], work: Path) -> list[tuple[list[str], Target]]:
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1, "cwd": work}
    workers = {
        name: subprocess.Popen(
            [sys.executable, "-c", WORKER], env={**os.environ, "UBMFAST_ISA": isa, "PYTHONPATH": str(path)}, **options
        )
        for name, path in versions.items()
    }
    spent, rows = [0.0], []
    for (preset, rate, size), most in CASES.items():

        def ask(
            worker: subprocess.Popen[str], question: str = f"{preset} {rate} {size} {work / f'{rate}.npy'}"
        ) -> None:
            print(question, file=worker.stdin)
            spent[0] += float(worker.stdout.readline())

        seconds = race({name: lambda each=each: ask(each) for name, each in workers.items()}, 25, lambda: spent[0])
        ratio = seconds["today"] / seconds["release"]
        what = f"`{preset}`, {'48 kHz stereo in 20 ms' if rate > RATE else '16 kHz mono in 1 s'} pushes"
        times = [figure(1e6 * seconds[name] / SECONDS) for name in versions]
        rows.append(([what, isa, *times, figure(ratio)], Target(f"{what}, {isa}", ratio, "at most", most)))
    for worker in workers.values():
        worker.communicate()
    return rows


def main() -> int:
    mono, checkout = spliced_speech()[: SECONDS * RATE], Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        np.save(work / f"{RATE}.npy", mono[:, None])
        np.save(work / "48000.npy", as_stereo(mono))
        release = Path(ARGUMENTS[0]).absolute() if ARGUMENTS else work / "release"
        if not ARGUMENTS:
            source = f"git+{checkout.as_uri()}@{RELEASE}"
            subprocess.run(
                [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", release, source], check=True
            )
        versions = {"today": Path(ubmfast.__file__).parents[1], "release": release}
        rows, targets = zip(
            *(row for isa in AVAILABLE[:-1] or AVAILABLE for row in compare(isa, versions, work)), strict=True
        )
    publish("release", table(["Microseconds for a second of audio", "Build", "Today", "0.1.0", "Ratio"], rows))
    return check_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
