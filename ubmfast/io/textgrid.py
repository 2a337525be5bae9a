"""Turns as a Praat TextGrid, in its long text form, which ELAN reads too."""

from collections.abc import Iterable, Iterator

from ubmfast.stream.events import Turn


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _intervals(turns: list[Turn], duration: float) -> Iterator[tuple[float, float, str]]:
    """A tier's intervals must cover it whole, and none may overlap."""
    reached = 0.0
    for turn in turns:
        if turn.start > reached:
            yield reached, turn.start, ""
        if turn.end > reached:
            yield max(turn.start, reached), turn.end, turn.speaker
            reached = turn.end
    if reached < duration:
        yield reached, duration, ""


def textgrid_lines(turns: Iterable[Turn], duration: float) -> Iterator[str]:
    """A tier for each speaker, in the order in which they first speak. Praat refuses a grid of no tiers or length."""
    tiers: dict[str, list[Turn]] = {}
    for turn in sorted(turns):
        tiers.setdefault(turn.speaker, []).append(turn)
        duration = max(duration, turn.end)
    tiers, duration = tiers or {"speakers": []}, max(duration, 0.001)
    yield 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
    yield f"xmin = 0\nxmax = {duration:.3f}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for number, (speaker, own) in enumerate(tiers.items(), 1):
        intervals = list(_intervals(own, duration))
        yield f'    item [{number}]:\n        class = "IntervalTier"\n        name = {_quoted(speaker)}\n'
        yield f"        xmin = 0\n        xmax = {duration:.3f}\n        intervals: size = {len(intervals)}\n"
        for index, (start, end, text) in enumerate(intervals, 1):
            yield f"        intervals [{index}]:\n            xmin = {start:.3f}\n            xmax = {end:.3f}\n"
            yield f"            text = {_quoted(text)}\n"
