"""The adaptation paper's claim of 20% of one core, checked at real-time pace, and what each preset stores.

    python benchmarks/load.py [SECONDS]

The share is the whole process's CPU time over wall time, so it counts waking up and cold caches too.
Exits with 1 if a preset takes more than the paper's share.
"""

import sys
import time

from timing import machine, table

# isort: split
import numpy as np
from numpy.typing import NDArray

import ubmfast
from ubmfast.audio.opening import open_audio
from ubmfast.cli.demo import BULLETIN
from ubmfast.models.files import describe

PAPER_SHARE = 0.2  # on a 1.8 GHz Pentium 4
CHUNK = 320  # 20 ms


def paced_share(segmenter: ubmfast.Segmenter | None, chunks: NDArray[np.float32]) -> float:
    wall, cpu = time.monotonic(), time.process_time()
    for index, chunk in enumerate(chunks, 1):
        time.sleep(max(0, wall + index * CHUNK / 16000 - time.monotonic()))
        if segmenter:
            segmenter.push(chunk)
    return (time.process_time() - cpu) / (time.monotonic() - wall)


def main() -> int:
    with open_audio(BULLETIN) as source:
        chunks = np.resize(np.concatenate(list(source.mono(16000))), (50 * int((sys.argv[1:] or [30])[0]), CHUNK))
    rows, worst = [["the loop alone", f"{paced_share(None, chunks):.3%}", "", ""]], 0.0
    for preset in ubmfast.PRESETS:
        segmenter = ubmfast.Segmenter(preset=preset)
        worst = max(worst, share := paced_share(segmenter, chunks))
        model = sum(array.nbytes for array in describe(segmenter.model)[2].values())
        state = sum(array.nbytes for stage in segmenter._stream.stages.values() for array in stage.arrays.values())
        rows.append([f"`{preset}`", f"{share:.3%}", f"{model / 1000:.0f} kB", f"{state / 1000:.0f} kB"])
    print(f"{machine()}. The paper took {PAPER_SHARE:.0%}.\n")
    print(table(["Preset", "Share of one core", "Model", "State of a stream"], rows))
    return int(worst > PAPER_SHARE)


if __name__ == "__main__":
    sys.exit(main())
