"""What a feed has reported so far, so that an outage or a restart neither repeats an event nor leaves one open.

A feed that must close its turn finishes a copy of its segmenter. The segmenter itself goes on, and decides that
stretch again; these records then cut away what was said already.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ubmfast.stream.events import Change, Event, Speech, Turn, is_label

SHORTEST_REMAINDER = 0.4  # seconds; less of a turn that was closed is only its sound dying away


@dataclass
class Reported:
    """Each field can be stored as JSON."""

    until: float = 0.0  # everything before this was closed
    turn_start: float | None = None  # of the turn that is open, while there is speech
    speaker: str | None = None  # of that turn, or else of the last
    may_lack_change: bool = False  # the segmenter's last speaker may not be the one that was reported
    n_labels: int = 0
    on_air: str | None = None  # the kind of the last event that has one

    def _count(self, speaker: str) -> None:
        if is_label(speaker):
            self.n_labels = max(self.n_labels, int(speaker.rpartition("_")[2]) + 1)

    def start_speech(self, time: float, decided_at: float) -> Iterator[Event]:
        if self.turn_start is None:
            self.turn_start = time
            yield Speech(time, True, decided_at)

    def stop_speech(self, time: float, decided_at: float) -> Iterator[Event]:
        if self.turn_start is not None:
            time, self.turn_start = max(time, self.turn_start), None
            yield Speech(time, False, decided_at)

    def _turn(self, turn: Turn, is_cut: bool) -> Iterator[Event]:
        if is_cut and turn.duration < SHORTEST_REMAINDER and self.turn_start is None:
            return
        yield from self.start_speech(turn.start, turn.decided_at)
        if self.may_lack_change and self.speaker not in (None, turn.speaker):
            yield Change(turn.start, 0.0, turn.speaker, turn.decided_at)
        self.turn_start, self.speaker, self.may_lack_change = turn.end, turn.speaker, False
        yield turn

    def news(self, events: Iterable[Event]) -> Iterator[Event]:
        """Those of a segmenter's events that have not been reported, which then count as reported."""
        event: Any
        for event in events:
            if hasattr(event, "speaker"):
                self._count(event.speaker)
            if isinstance(event, Speech):
                if not event.active:
                    yield from self.stop_speech(event.time, event.decided_at)
                elif event.time >= self.until:
                    yield from self.start_speech(event.time, event.decided_at)
            elif hasattr(event, "end"):
                if event.end > self.until:
                    rest = replace(event, start=max(event.start, self.until))
                    yield from self._turn(rest, event.start < self.until) if isinstance(event, Turn) else [rest]
            elif isinstance(event, Change):
                if event.time >= self.until:
                    yield from self.start_speech(event.time, event.decided_at)
                    self.turn_start, self.speaker, self.may_lack_change = event.time, event.speaker, False
                    yield event
            elif event.kind != self.on_air:  # it holds until the next, so a late one is still news
                self.on_air = event.kind
                yield replace(event, time=max(event.time, self.until))

    def close_at(self, time: float) -> None:
        self.until, self.may_lack_change = time, True

    def close_blindly(self, speaker: str | None, decided_until: float, now: float) -> Iterator[Event]:
        """Close the open turn of a run that was killed at `now`. Had it ended before `decided_until`, that was said."""
        if self.turn_start is not None:
            if speaker and decided_until > self.turn_start:
                yield from self.news([Turn(self.turn_start, decided_until, speaker, now)])
            yield from self.stop_speech(self.turn_start, now)
        self.close_at(now)
