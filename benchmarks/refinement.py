"""Table 1 of the adaptation paper: FAR and MDR after pre-segmentation, and after refinement.

python benchmarks/refinement.py
"""

from dataclasses import replace

from accuracy import evaluate
from dataset import DEV_SETS, dev_set
from plots import save_plot
from report import publish, table

import ubmfast

SETTINGS = {
    "`paper`": ubmfast.PRESETS["paper"],
    "`paper`, alpha2 0.3": replace(ubmfast.PRESETS["paper"], alpha2=0.3),
    "`lite`": ubmfast.PRESETS["lite"],
}


def main() -> None:
    sets, rows = {name: dev_set(name) for name in DEV_SETS}, []
    curves = {"the paper, on Hub-4": ([33.8, 19.23], [10.83, 13.65])}
    for name, settings in SETTINGS.items():
        totals = []
        for stage, preset in [("pre-segmentation", replace(settings, beta=None)), ("refinement", settings)]:
            scores = [evaluate(programmes, preset=preset) for programmes in sets.values()]
            totals.append(sum(scores, ubmfast.Score()))
            rows.append([name, stage, *(f"{score.far:.1f} / {score.mdr:.1f}" for score in (*scores, totals[-1]))])
        curves[name.replace("`", "")] = ([total.far for total in totals], [total.mdr for total in totals])
    publish("refinement", table(["FAR / MDR, %", "After", *sets, "all"], rows))
    title = "refinement moves each from right to left"
    save_plot("refinement", {title: curves}, "false alarms, %", "missed changes, %", xlim=(0, 100), ylim=(0, 100))


if __name__ == "__main__":
    main()
