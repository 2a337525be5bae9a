"""Line plots, saved here or, with --write, in the manual."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from report import DOCS, WRITE

Curves = Mapping[str, tuple[Sequence[float], Sequence[float]]]


def save_plot(name: str, panels: Mapping[str, Curves], x_label: str, y_label: str, **limits: object) -> None:
    figure = Figure(figsize=(2.5 + 3.4 * len(panels), 4), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for (label, (x, y)), marker in zip(curves.items(), "os^vDP*", strict=False):
            axes.plot(
                x, y, marker=marker, markersize=4 if len(x) > 1 else 9, label=label, linestyle="-" if len(x) > 1 else ""
            )
        axes.set(title=title, xlabel=x_label, **limits)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(y_label)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig((DOCS / "figures" if WRITE else Path()) / f"{name}.png", dpi=90, metadata={"Software": None})
