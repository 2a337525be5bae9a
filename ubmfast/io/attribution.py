"""Who spoke a stretch of a transcript."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ubmfast.stream.events import Turn

REACH = 5.0  # seconds; text further than this from any speech gets no speaker
SHARED = 1.0  # seconds of a second speaker that make a stretch worth splitting


class _Span(NamedTuple):
    start: float
    end: float
    speakers: tuple[str, ...]  # all who speak throughout it, the latest to begin first


def _spans(turns: Iterable[Turn]) -> Iterator[_Span]:
    """Turns, which may overlap, as spans that do not."""
    edges = [edge for turn in turns for edge in ((turn.start, 1, turn.speaker), (turn.end, -1, turn.speaker))]
    open_turns, since = Counter[str](), 0.0
    for time, step, speaker in sorted(edges):
        if open_turns and time > since:
            yield _Span(since, time, tuple(reversed(open_turns)))
        open_turns[speaker] += step
        if not open_turns[speaker]:
            del open_turns[speaker]
        since = time


def undisturbed(turns: Iterable[Turn]) -> list[Turn]:
    """The parts of turns in which nobody else speaks."""
    spans = _spans(turn for turn in turns if turn.duration > 0)
    return [Turn(span.start, span.end, span.speakers[0]) for span in spans if len(span.speakers) == 1]


class Attribution:
    """Looks speakers up by time, and counts what a user should be told about."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        self._spans = list(_spans(turn for turn in turns if turn.duration > 0))
        self._starts, self._ends = [span.start for span in self._spans], [span.end for span in self._spans]
        self.speakers = {speaker for span in self._spans for speaker in span.speakers}
        self.n_missed = 0  # stretches that found no speaker
        self.n_kept = 0  # cues that already had a name
        self.n_unsplit = 0  # stretches that hold several speakers, and have no words' times to split them by

    def _seconds(self, start: float, end: float) -> dict[str, float]:
        seconds: defaultdict[str, float] = defaultdict(float)
        for span in self._spans[bisect_right(self._ends, start) : bisect_left(self._starts, end)]:
            for speaker in span.speakers:
                seconds[speaker] += min(end, span.end) - max(start, span.start)
        return seconds

    def speaker(self, start: float, end: float, previous: str | None = None) -> str | None:
        """The one with most overlap; for a stretch in a pause or of no length, the nearest.

        Where two speak at once throughout, the `previous` speaker is taken to go on.
        """
        end = max(start, end)
        if seconds := self._seconds(start, end):
            return max(seconds, key=lambda speaker: (round(seconds[speaker], 6), speaker == previous))
        after = bisect_right(self._ends, start)
        neighbours = self._spans[max(0, after - 1) : after + 1][::-1]  # a word at a boundary opens the later turn
        gaps = [max(span.start - end, start - span.end) for span in neighbours]
        if min(gaps, default=REACH) < REACH:
            return neighbours[gaps.index(min(gaps))].speakers[0]
        self.n_missed += 1
        return None

    def note_unsplit(self, start: float, end: float) -> None:
        """Count a stretch that must stay whole, if it holds several speakers."""
        self.n_unsplit += sum(seconds >= SHARED for seconds in self._seconds(start, end).values()) > 1
