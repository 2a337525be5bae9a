"""Who spoke a stretch of a transcript."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable

from ubmfast.stream.events import Turn

REACH = 5.0  # seconds; text further than this from any speech gets no speaker


class Attribution:
    """Turns must not overlap. `n_missed` counts stretches that found no speaker, and `n_kept` those that had a name."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        self.turns = sorted(turns)
        self.speakers = {turn.speaker for turn in self.turns}
        self.starts, self.ends = [turn.start for turn in self.turns], [turn.end for turn in self.turns]
        self.n_missed = self.n_kept = 0

    def speaker(self, start: float, end: float) -> str | None:
        """The one with most overlap; for a stretch in a pause or of no length, the nearest."""
        end = max(start, end)
        first, last = bisect_right(self.ends, start), bisect_left(self.starts, end)
        overlaps: defaultdict[str, float] = defaultdict(float)
        for turn in self.turns[first:last]:
            overlaps[turn.speaker] += min(end, turn.end) - max(start, turn.start)
        if overlaps:
            return max(overlaps, key=overlaps.__getitem__)
        neighbours = self.turns[max(0, first - 1) : first + 1][::-1]  # a word at a boundary opens the later turn
        gaps = [max(turn.start - end, start - turn.end) for turn in neighbours]
        if min(gaps, default=REACH) < REACH:
            return neighbours[gaps.index(min(gaps))].speaker
        self.n_missed += 1
        return None
