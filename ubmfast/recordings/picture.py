"""Drawing a programme."""

import io
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MultipleLocator

from ubmfast.audio.names import printable
from ubmfast.recordings.trace import Trace
from ubmfast.stream.events import Change, Event, Turn, on_air, speaking_time

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#785ef0", "#8c6d31", "#a6b800", "#882255")
GREYS = ("#707070", "#b8b8b8")
ON_AIR = {
    "speech": "#9db4c8", "speech_over_music": "#785ef0", "music": "#e69f00", "tone": "#d55e00", "other": "#707070",
    "silence": "#e6e6e6",
}  # fmt: skip
MOST_LANES = 20
MOST_POINTS = 1200  # about one for each pixel
LONGEST_LABEL = 28
MANY = 200  # changes, which call for finer lines
SHORT_PAUSE = 1.2  # seconds
QUIETEST = -70  # dBFS
TICK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)  # seconds


class Picture(Figure):
    """A figure that a notebook shows whether or not pyplot is in use."""

    def encoded(self, kind: str) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format=kind)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png")


def _clock(seconds: float, hours: bool = False) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}" if hours or minutes >= 60 else f"{minutes}:{seconds:02d}"


def _lanes(turns: Sequence[Turn]) -> list[tuple[str, list[Turn]]]:
    """A label and the turns of each lane, in order of first appearance. Those who speak least may share the last."""
    seconds = speaking_time(turns)
    own = set(list(seconds)[: MOST_LANES - (len(seconds) > MOST_LANES)])
    lanes: defaultdict[str, list[Turn]] = defaultdict(list)
    for turn in sorted(turn for turn in turns if turn.speaker in own):
        lanes[turn.speaker].append(turn)
    named = [(name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 1]}…", lanes[name]) for name in lanes]
    rest = [turn for turn in turns if turn.speaker not in own]
    return named + [(f"{len(seconds) - len(own)} others", rest)] * bool(rest)


def _draw_lanes(axes: Axes, lanes: list[tuple[str, list[Turn]]], title: str, colours: Sequence[str]) -> None:
    for index, (_, turns) in enumerate(lanes):
        # In a shared lane, the shade flips at each change.
        flips = np.cumsum([0, *(a.speaker != b.speaker for a, b in pairwise(turns))])
        shades = [GREYS[flip % 2] for flip in flips] if flips[-1] else colours[index % len(colours)]
        spans = [(turn.start, turn.duration) for turn in turns]
        axes.broken_barh(spans, (index - 0.38, 0.76), facecolors=shades, edgecolors="face", linewidth=0.3)
        spoken = _clock(sum(turn.duration for turn in turns))
        axes.text(1.006, index, spoken, transform=axes.get_yaxis_transform(), va="center", fontsize=8)
    axes.set_yticks(range(len(lanes)), [printable(label) for label, _ in lanes], parse_math=False)
    axes.set_ylim(max(1, len(lanes)) - 0.4, -0.6)
    axes.set_ylabel(title)


def _draw_score(axes: Axes, curves: Sequence[np.ndarray], changes: Sequence[Change]) -> None:
    times, scores, thresholds = curves
    known = np.flatnonzero(np.isfinite(scores))  # a pause has no score, but a short one should not break the line
    for start, end in pairwise(known):
        if end > start + 1 and times[end] - times[start] < SHORT_PAUSE:
            scores[start:end], thresholds[start:end] = scores[start], thresholds[start]
    axes.plot(times, scores, color="#555555", linewidth=0.8 if len(changes) < MANY else 0.4, label="score")
    axes.plot(times, thresholds, color="#d55e00", linewidth=0.9, label="threshold")
    marks = [change.time for change in changes]
    style = {"transform": axes.get_xaxis_transform(), "markersize": 4 if len(marks) < MANY else 1.5}
    axes.plot(marks, [0.97] * len(marks), "v", color=COLOURS[0], label="change", **style)  # type: ignore[arg-type]
    if np.isfinite(scores).any():  # a few very tall peaks must not flatten the rest
        top = 1.25 * max(np.nanpercentile(scores, 99.5), np.nanpercentile(thresholds, 99.5), 1e-3)
        axes.set_ylim(max(min(0, np.nanmin(scores)), -top / 2), top)
    axes.set_ylabel("Change")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, frameon=False, fontsize=8, borderaxespad=0)


def _draw_content(axes: Axes, events: Sequence[Event], duration: float) -> None:
    """A strip along the top of the level, with each kind's share in the legend."""
    stretches = on_air(events, duration)
    for kind in sorted(stretches, key=list(ON_AIR).index):
        label = f"{kind.replace('_', ' ')} {sum(length for _, length in stretches[kind]) / duration:.0%}"
        axes.broken_barh(stretches[kind], (3, 12), facecolors=ON_AIR[kind], label=label)
    if stretches:
        axes.set_ylim(top=15)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=6, frameon=False, fontsize=8, borderaxespad=0)


def draw(
    duration: float, trace: Trace, events: Sequence[Event], reference: Sequence[Turn] | None, title: str
) -> Picture:
    turns = [event for event in events if isinstance(event, Turn)]
    changes = [event for event in events if isinstance(event, Change)]
    panels: list[tuple[list[tuple[str, list[Turn]]], str, Sequence[str]]] = [(_lanes(turns), "Found", COLOURS)]
    if reference is not None:
        panels.append((_lanes(reference), "Reference", GREYS[:1]))
    heights = [0.8, *(max(0.7, 0.19 * len(lanes)) for lanes, _, _ in panels), 1.2]  # inches
    figure = Picture((11, sum(heights) + 0.15 * len(heights) + 0.7), 120, layout="constrained")
    level, *rows, score = figure.subplots(len(heights), sharex=True, height_ratios=heights)

    times, levels, scores, thresholds = trace.curves(MOST_POINTS)
    level.fill_between(times, QUIETEST, np.maximum(levels, QUIETEST), color="#9db4c8", linewidth=0)
    level.set(ylim=(QUIETEST, 0), yticks=(-60, -30, 0), ylabel="dBFS")
    _draw_content(level, events, duration)
    level.set_title(printable(title), loc="left", fontsize=11, parse_math=False)
    for axes, panel in zip(rows, panels, strict=True):
        _draw_lanes(axes, *panel)
    _draw_score(score, (times, scores, thresholds), changes)

    score.set_xlim(0, max(duration, 1))
    step = next((step for step in TICK_STEPS if duration <= 13 * step), 86400 * (duration // (10 * 86400)))
    score.xaxis.set_major_locator(MultipleLocator(step))
    score.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: _clock(seconds, duration >= 3600)))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.yaxis.label.set_fontsize(9)
        axes.grid(axis="x", color="#e6e6e6")
        axes.set_axisbelow(True)
    figure.align_ylabels()
    return figure
