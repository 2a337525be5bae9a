"""What a stream reports. Times are seconds from its start, and no event is ever taken back.

`decided_at` is the stream time up to which audio was needed to decide the event.
"""

from dataclasses import dataclass, field

from ubmfast.audio.source import Notice, SourceClock
from ubmfast.speakers.voiceprints import Voiceprint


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


Event = Change | Speech | Turn


def speaker_label(index: int) -> str:
    return f"SPEAKER_{index:02d}"


@dataclass(frozen=True, slots=True)
class Result:
    """All events of a recording, in the order decided."""

    events: tuple[Event, ...]
    duration: float
    voiceprints: dict[str, Voiceprint] = field(default_factory=dict, compare=False, repr=False)  # by speaker
    notices: tuple[Notice, ...] = ()  # of gaps and damage in the input
    clock: SourceClock = field(default_factory=SourceClock, compare=False, repr=False)

    @property
    def turns(self) -> tuple[Turn, ...]:
        return tuple(event for event in self.events if isinstance(event, Turn))

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(event for event in self.events if isinstance(event, Change))
