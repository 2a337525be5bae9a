"""Who has the floor, given when each channel of a call starts and stops speaking."""

from bisect import insort
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from ubmfast.stream.events import Change, Event, Overlap, Speech, Turn, speaker_label


class Edge(NamedTuple):
    time: float
    starts: bool
    channel: int


class Floor:
    """Whoever began first keeps the floor until they pause; anyone who speaks meanwhile is an `Overlap`.

    An edge is judged by those up to `min_pause` after it. Each event's `decided_at` is the time of its edge.
    """

    def __init__(self, min_pause: float, min_speech: float, longest_turn: float) -> None:
        self.min_pause, self.min_speech, self.longest_turn = min_pause, min_speech, longest_turn
        self.edges: list[Edge] = []  # not yet judged, in order
        self.others: dict[int, float] = {}  # since when each channel has been speaking over the holder
        self.holder: int | None = None  # of the open turn
        self.last_holder: int | None = None
        self.turn_start, self.speaking = 0.0, False

    def state(self) -> list[Any]:
        return [[*self.edges], [*self.others.items()], self.holder, self.last_holder, self.turn_start, self.speaking]

    def restore(self, state: list[Any]) -> None:
        edges, others, self.holder, self.last_holder, self.turn_start, self.speaking = state
        self.edges, self.others = [Edge(*edge) for edge in edges], dict(others)

    def add(self, edge: Edge) -> None:
        insort(self.edges, edge)

    def decide(self, until: float) -> Iterator[Event]:
        """The events before a time. All edges up to `min_pause` after it must have been added."""
        while self.edges and self.edges[0].time < until:
            edge = self.edges.pop(0)
            yield from self._cut_long_turn(edge.time)
            if edge.starts:
                yield from self._start(edge.channel, edge.time)
            elif edge.channel == self.holder:
                yield from self._pause(edge.time)
            else:
                yield from self._end_overlap(edge.channel, edge.time)
        yield from self._cut_long_turn(until)

    def _upcoming(self, until: float) -> list[Edge]:
        return list(takewhile(lambda edge: edge.time < until, self.edges))

    def _start(self, channel: int, time: float) -> Iterator[Event]:
        if self.holder is None:
            if not self.speaking:
                yield Speech(time, True, time)
            if self.last_holder not in (None, channel):
                yield Change(time, 1.0, speaker_label(channel), time)
            self.holder = self.last_holder = channel
            self.turn_start, self.speaking = time, True
        elif channel != self.holder:
            self.others[channel] = time

    def _pause(self, time: float) -> Iterator[Event]:
        assert self.holder is not None
        # The tail of an "mm-hm" does not take the floor.
        ending = {edge.channel for edge in self._upcoming(time + self.min_speech) if not edge.starts}
        successor = next((channel for channel in self.others if channel not in ending), None)
        next_to_start = next((edge.channel for edge in self._upcoming(time + self.min_pause) if edge.starts), None)
        if successor is None and next_to_start == self.holder:
            return
        if time > self.turn_start:
            yield Turn(self.turn_start, time, speaker_label(self.holder), time)
        self.holder = None
        if successor is not None:
            yield from self._end_overlap(successor, time)
            yield from self._start(successor, time)
        elif next_to_start is None:
            for channel in list(self.others):
                yield from self._end_overlap(channel, time)
            self.speaking = False
            yield Speech(time, False, time)

    def _end_overlap(self, channel: int, time: float) -> Iterator[Event]:
        start = self.others.pop(channel, time)
        if time - start >= self.min_speech:
            yield Overlap(start, time, speaker_label(channel), time)

    def _cut_long_turn(self, until: float) -> Iterator[Event]:
        while self.holder is not None and (cut := self.turn_start + self.longest_turn) < until:
            yield Turn(self.turn_start, cut, speaker_label(self.holder), cut)
            self.turn_start = cut
            for channel in list(self.others):
                yield from self._end_overlap(channel, cut)
                self.others[channel] = cut
