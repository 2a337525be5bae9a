"""Figure 3 of the segmentation paper: pre-segmentation with no frame categorisation, with K-Means and with the UBM.

    python benchmarks/categorisation.py

Only the choice of frames differs. The divergence and the peak picking are the core's, as in the `paper` preset.
"""

from dataclasses import replace
from itertools import pairwise

from report import publish, table

# isort: split
import numpy as np
from dataset import DEV_SETS, Programme, dev_set
from numpy.typing import NDArray
from plots import save_plot

import ubmfast
from ubmfast.native import core
from ubmfast.stream.presets import packed

Frames = NDArray[np.float32]

UBM, PAPER = ubmfast.shipped_model("ubm"), ubmfast.PRESETS["paper"]
STEP, WINDOW = 20, 120  # frames
# The sweep goes from every peak, through the printed thresholds, to the tallest peaks alone.
STRICTNESS = (0, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.4, 2)
GROUPS = {"spliced sets": DEV_SETS[:3], "real sets": DEV_SETS[3:]}


def largest_cluster(frames: Frames) -> Frames:
    """Three clusters by K-Means. It cannot say which is the speaker's, as the paper objects, so take the largest."""
    centres = frames[np.random.default_rng(0).choice(len(frames), 3, replace=False)]
    for _ in range(10):
        nearest = ((frames[:, None] - centres) ** 2).sum(2).argmin(1)
        centres = np.array([frames[nearest == k].mean(0) if (nearest == k).any() else centres[k] for k in range(3)])
    return frames[nearest == np.bincount(nearest).argmax()]


METHODS = {
    "no categorisation": lambda frames: frames,
    "K-Means": largest_cluster,
    "UBM": lambda frames: frames[np.argsort(-UBM.log_likelihood(frames))[: WINDOW // 3]],
}


def presegment(programme: Programme, reliable: list[Frames], strictness: float) -> ubmfast.Score:
    settings = replace(PAPER, alpha1=PAPER.alpha1 * strictness**0.5, alpha2=PAPER.alpha2 * strictness)
    peaks = core.Peaks(packed(settings), WINDOW, np.float32(UBM.covariance))
    cuts = [(index - 1) / 2 for index, frames in enumerate(reliable) if peaks.push(frames)]
    turns = [ubmfast.Turn(start, end, str(start)) for start, end in pairwise([0, *cuts, len(reliable) / 2 + 3])]
    return ubmfast.score(programme.turns, turns)


def sweep(programmes: list[Programme], method: str) -> list[ubmfast.Score]:
    totals = [ubmfast.Score()] * len(STRICTNESS)
    for programme in programmes:
        frames = ubmfast.mfcc(programme.samples)
        reliable = [
            METHODS[method](frames[start : start + WINDOW]) for start in range(0, len(frames) - WINDOW + 1, STEP)
        ]
        totals = [
            total + presegment(programme, reliable, level) for total, level in zip(totals, STRICTNESS, strict=True)
        ]
    return totals


def main() -> None:
    rows, panels = [], {}
    for group, names in GROUPS.items():
        programmes = [programme for name in names for programme in dev_set(name)]
        curves = {method: sweep(programmes, method) for method in METHODS}
        panels[group] = {
            method: ([s.far for s in scores], [s.mdr for s in scores]) for method, scores in curves.items()
        }
        panels[group]["the paper's UBM, on Hub-4"] = ([33.8], [10.83])
        for method, scores in curves.items():
            printed, best = scores[STRICTNESS.index(1)], max(scores, key=lambda score: score.f1)
            rows.append([group, method, *(f"{s.far:.1f}% / {s.mdr:.1f}% / {s.f1:.2f}" for s in (printed, best))])
    publish(
        "categorisation",
        table(["Sets", "Frames", "FAR / MDR / F1 at the printed thresholds", "At the best thresholds"], rows),
    )
    save_plot("categorisation", panels, "false alarms, %", "missed changes, %", xlim=(0, 100), ylim=(0, 100))


if __name__ == "__main__":
    main()
