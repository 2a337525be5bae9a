"""What a stream reports. Times are seconds from its start, and no event is ever taken back.

`decided_at` is the stream time up to which audio was needed to decide the event.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True, slots=True)
class Change:
    """A new voice took over. `speaker` is a first guess; the turn that follows settles it."""

    time: float
    confidence: float
    speaker: str
    decided_at: float


@dataclass(frozen=True, order=True, slots=True)
class Speech:
    """Speech started or stopped."""

    time: float
    active: bool
    decided_at: float


@dataclass(frozen=True, order=True, slots=True)
class Turn:
    """A closed stretch of one voice. Turns do not overlap."""

    start: float
    end: float
    speaker: str
    decided_at: float = 0.0

    @property
    def duration(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, order=True, slots=True)
class Overlap:
    """A second voice, heard during someone else's turn."""

    start: float
    end: float
    speaker: str
    decided_at: float = 0.0

    @property
    def duration(self) -> float:
        return self.end - self.start


Event = Change | Speech | Turn | Overlap


def speaker_label(index: int) -> str:
    return f"SPEAKER_{index:02d}"


def is_label(speaker: str) -> bool:
    """Whether it is a numbered label, and not someone's name."""
    return speaker.startswith("SPEAKER_") and speaker[8:].isdecimal()


def speaking_time(turns: Iterable[Turn]) -> dict[str, float]:
    """The seconds of each speaker, the longest first."""
    seconds: defaultdict[str, float] = defaultdict(float)
    for turn in turns:
        seconds[turn.speaker] += turn.duration
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))
