"""How fast each preset runs on one core, beside blocked float32 scipy.fft making the MFCCs alone.

    python benchmarks/speed.py [--write]

Exits with 1 if a target is missed.
"""

import sys
from functools import partial

from timing import race

# isort: split
import numpy as np
from baseline import scipy_mfcc
from dataset import RATE, as_stereo, spliced_speech
from numpy.typing import NDArray
from report import Target, check_targets, figure, publish, table

import ubmfast

SECONDS = 600
# Times real time on 16 kHz mono; time against the baseline; times real time on 48 kHz stereo.
TARGETS = {"broadcast": (2500, 10, 1500), "lite": (25_000, 1, 4000), "paper": (25_000, 1, 4000)}


def stream(preset: str, rate: int, chunks: list[NDArray[np.int16]]) -> None:
    segmenter = ubmfast.Segmenter(rate, chunks[0].shape[1], preset)
    for chunk in chunks:
        segmenter.push(chunk)
    segmenter.finish()


def main() -> int:
    mono = spliced_speech()[: SECONDS * RATE]
    feeds = {"mono": (RATE, np.split(mono[:, None], SECONDS)), "live": (48000, np.split(as_stereo(mono), SECONDS * 50))}
    entrants = {f"{name} {preset}": partial(stream, preset, *feeds[name]) for preset in TARGETS for name in feeds}
    seconds = race({"baseline": partial(scipy_mfcc, np.float32(mono), ubmfast.FrontEnd()), **entrants})
    targets, rows = [], []
    for preset, (least, most, least_live) in TARGETS.items():
        own, live = seconds[f"mono {preset}"], seconds[f"live {preset}"]
        rows.append([f"`{preset}`", figure(SECONDS / own), figure(SECONDS / live)])
        targets += [
            Target(f"`{preset}`, 16 kHz mono in 1 s pushes, times real time", SECONDS / own, "at least", least),
            Target("Its time over the baseline's", own / seconds["baseline"], "at most", most),
            Target("On 48 kHz stereo in 20 ms pushes, times real time", SECONDS / live, "at least", least_live),
        ]
    publish("throughput", table(["Times real time", "16 kHz mono, 1 s pushes", "48 kHz stereo, 20 ms pushes"], rows))
    return check_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
