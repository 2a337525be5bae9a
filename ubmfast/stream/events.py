"""What a stream reports. Times are seconds from its start, and no event is ever taken back.

`decided_at` is the stream time up to which audio was needed to decide the event.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from ubmfast.native import core

CHANGE, SPEECH_START, SPEECH_END, TURN, CONTENT, OVERLAP = range(6)  # the kinds of event in ubmfast.h
ContentKind = Literal["silence", "speech", "speech_over_music", "music", "tone", "other"]  # in the order that it has
CONTENT_KINDS: tuple[ContentKind, ...] = get_args(ContentKind)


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


@dataclass(frozen=True, order=True, slots=True)
class Content:
    """What is on air from `time` until the next such event. Singing is music, and "tone" is a steady one."""

    time: float
    kind: ContentKind
    decided_at: float


Event = Change | Speech | Turn | Overlap | Content


def speaker_label(index: int) -> str:
    return f"SPEAKER_{index:02d}"


def is_label(speaker: str) -> bool:
    """Whether it is a numbered label, and not someone's name."""
    return speaker.startswith("SPEAKER_") and speaker[8:].isdecimal()


def key_of(speaker: str) -> int:
    """The number by which the core knows a label or a name."""
    return int(speaker[8:]) if is_label(speaker) else core.key_of(speaker)


def shown(speaker: int | str) -> str:
    return speaker if isinstance(speaker, str) else speaker_label(speaker)


def event_of(
    kind: int, start: float, end: float, speaker: int | str, confidence: float, content: int, decided_at: float
) -> Event:
    """An event from the fields that the core gives."""
    if kind == TURN:
        return Turn(start, end, shown(speaker), decided_at)
    if kind == CHANGE:
        return Change(start, confidence, shown(speaker), decided_at)
    if kind == OVERLAP:
        return Overlap(start, end, shown(speaker), decided_at)
    if kind == CONTENT:
        return Content(start, CONTENT_KINDS[content], decided_at)
    return Speech(start, kind == SPEECH_START, decided_at)


def speaking_time(turns: Iterable[Turn]) -> dict[str, float]:
    """The seconds of each speaker, the longest first."""
    seconds: defaultdict[str, float] = defaultdict(float)
    for turn in turns:
        seconds[turn.speaker] += turn.duration
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))


def on_air(events: Iterable[object], duration: float) -> dict[ContentKind, list[tuple[float, float]]]:
    """The start and the length of each stretch of each kind of content."""
    changes = [event for event in events if isinstance(event, Content)]
    stretches: dict[ContentKind, list[tuple[float, float]]] = {}
    for change, end in zip(changes, [*(later.time for later in changes[1:]), duration], strict=False):
        stretches.setdefault(change.kind, []).append((change.time, end - change.time))
    return stretches


def shares(events: Iterable[object], duration: float) -> dict[ContentKind, float]:
    """The share of the time that each kind of content has. Empty if no event says what is on air."""
    found = on_air(events, duration)
    return {kind: sum(length for _, length in found.get(kind, ())) / duration for kind in CONTENT_KINDS if found}
