"""What a whole recording gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ubmfast.audio.clocks import SourceClock
from ubmfast.audio.source import Notice
from ubmfast.recordings.trace import Trace
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.stream.events import Change, ContentKind, Event, Overlap, Turn, shares, speaking_time

if TYPE_CHECKING:
    from ubmfast.recordings.picture import Picture


@dataclass(frozen=True, slots=True)
class Result:
    """All events of a recording, in the order decided."""

    events: tuple[Event, ...]
    duration: float
    voiceprints: dict[str, Voiceprint] = field(default_factory=dict, compare=False, repr=False)  # by speaker
    notices: tuple[Notice, ...] = ()  # of gaps and damage in the input
    clock: SourceClock = field(default_factory=SourceClock, compare=False, repr=False)
    trace: Trace = field(default_factory=Trace, compare=False, repr=False)

    @property
    def turns(self) -> tuple[Turn, ...]:
        return tuple(event for event in self.events if isinstance(event, Turn))

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(event for event in self.events if isinstance(event, Change))

    @property
    def overlaps(self) -> tuple[Overlap, ...]:
        """Second voices, if they were asked for."""
        return tuple(event for event in self.events if isinstance(event, Overlap))

    @property
    def speaking_time(self) -> dict[str, float]:
        """The seconds of each speaker, the longest first."""
        return speaking_time(self.turns)

    @property
    def shares(self) -> dict[ContentKind, float]:
        """The share of the time that is speech, music and so on. Empty for a preset that does not tell them apart."""
        return shares(self.events, self.duration)

    def plot(self, reference: Sequence[Turn] | None = None, title: str = "") -> "Picture":
        """A matplotlib figure of the level, what is on air, the speakers, the reference and the change score."""
        from ubmfast.recordings.picture import draw  # matplotlib is an extra

        return draw(self.duration, self.trace, self.events, reference, title)

    def _repr_png_(self) -> bytes | None:
        return self.plot()._repr_png_() if find_spec("matplotlib") else None
