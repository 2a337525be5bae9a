"""Airtime: adding it up as events come, and reading it back by feed and local day."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from ubmfast.serve.record import Record, Slot

QUARTER = 900
HEARD, SPEAKER = "heard", "speaker"  # the kinds of a slot, besides those of a Content event


class Tally:
    """One feed's airtime since it was last taken. Times are the stream's, and `wall` puts them on the wall clock."""

    def __init__(self, feed: str, wall: Callable[[float], float], content: str | None) -> None:
        self.feed, self._wall = feed, wall
        self.content = content  # what is on air; None if the preset does not say
        self._seconds: defaultdict[Slot, float] = defaultdict(float)
        self._uncounted: deque[tuple[float, float]] = deque()  # audio that arrived, and whose content is not yet sure

    def _add(self, kind: str, start: float, end: float, speaker: str | None = None) -> None:
        start, seconds = self._wall(start), end - start
        while seconds > 0:  # what runs past midnight is shared between the two days
            quarter = int(start // QUARTER) * QUARTER
            part = min(seconds, quarter + QUARTER - start)
            self._seconds[Slot(quarter, self.feed, kind, speaker)] += part
            start, seconds = quarter + QUARTER, seconds - part

    def arrived(self, start: float, end: float) -> None:
        if self._uncounted and self._uncounted[-1][1] == start:
            start, _ = self._uncounted.pop()
        self._uncounted.append((start, end))

    def count(self, until: float) -> None:
        """All that arrived before `until` was of the present content."""
        while self._uncounted and self._uncounted[0][0] < until:
            start, end = self._uncounted.popleft()
            if end > until:
                self._uncounted.appendleft((until, end))
            self._add(HEARD, start, min(end, until))
            if self.content:
                self._add(self.content, start, min(end, until))

    def change(self, time: float, content: str) -> None:
        self.count(time)
        self.content = content

    def turn(self, start: float, end: float, speaker: str | None) -> None:
        if speaker:
            self._add(SPEAKER, start, end, speaker)
        if not self.content:
            self._add("speech", start, end)

    def take(self) -> dict[Slot, float]:
        taken, self._seconds = self._seconds, defaultdict(float)
        return taken


@dataclass(frozen=True)
class Day:
    """One feed's airtime on one day, in seconds, the longest first."""

    day: date
    feed: str
    heard: float  # how much audio arrived
    content: dict[str, float]
    speakers: dict[str, float]


def _longest_first(seconds: dict[str, float]) -> dict[str, float]:
    return {name: round(total, 3) for name, total in sorted(seconds.items(), key=lambda item: -item[1])}


def days(
    record: Record, zone: tzinfo | None, first: date | None, last: date | None, feeds: Collection[str] = ()
) -> Iterator[Day]:
    """The days from `first` to `last`, both included. With no `zone`, they are this machine's."""
    if not (extent := record.extent()):
        return
    earliest, latest = (datetime.fromtimestamp(moment, zone).date() for moment in extent)
    day = max(first or earliest, earliest)
    while day <= min(last or latest, latest):
        start, end = (datetime.combine(day + timedelta(n), time(), zone).timestamp() for n in (0, 1))
        totals: defaultdict[str, tuple[dict[str, float], dict[str, float]]] = defaultdict(lambda: ({}, {}))
        for feed, kind, speaker, seconds in record.airtime(start, end):
            if not feeds or feed in feeds:
                totals[feed][kind == SPEAKER][speaker or kind] = seconds
        for feed, (content, speakers) in sorted(totals.items()):
            if content.keys() - {HEARD, "speech"}:  # the preset tells music apart, so none found means none played
                content = {"speech": 0, "music": 0} | content
            yield Day(day, feed, round(content.pop(HEARD, 0), 3), _longest_first(content), _longest_first(speakers))
        day += timedelta(1)
