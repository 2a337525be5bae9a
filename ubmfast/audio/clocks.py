"""A source's own clock: timestamps and timecodes."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field, replace

MOST_ANCHORS = 10_000


@dataclass(frozen=True, slots=True)
class Anchor:
    """The next sample lies at `seconds` on the source's own clock. With a frame rate, that clock is a timecode."""

    seconds: float
    frame_rate: float = 0.0
    drop_frame: bool = False
    period: float = math.inf  # seconds after which the clock wraps to zero


def _dropped(frame_rate: float, drop_frame: bool) -> int:
    """Frame numbers skipped at each minute but every tenth."""
    return round(frame_rate) // 15 * drop_frame


def parse_timecode(text: str, frame_rate: float) -> Anchor:
    hours, minutes, seconds, frames = map(int, text.replace(";", ":").split(":"))
    minutes += 60 * hours
    skipped = _dropped(frame_rate, ";" in text) * (minutes - minutes // 10)
    return Anchor(
        ((60 * minutes + seconds) * round(frame_rate) + frames - skipped) / frame_rate, frame_rate, ";" in text
    )


def format_timecode(at: Anchor) -> str:
    frames, base, drop = (
        int(at.seconds * at.frame_rate + 1e-6),
        round(at.frame_rate),
        _dropped(at.frame_rate, at.drop_frame),
    )
    tens, rest = divmod(frames, 600 * base - 9 * drop)
    seconds, frame = divmod(frames + drop * (9 * tens + max(0, rest - drop) // (60 * base - drop)), base)
    return f"{seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{';' if drop else ':'}{frame:02d}"


@dataclass
class SourceClock:
    """Maps stream time to the source's own timestamps, across their jumps."""

    anchors: list[tuple[float, Anchor]] = field(default_factory=list)

    def add(self, time: float, anchor: Anchor) -> None:
        self.anchors.append((time, anchor))
        del self.anchors[:-MOST_ANCHORS]

    def stamp(self, time: float) -> dict[str, float | str]:
        """`source_time`, and `timecode` if there is one; nothing if the source has no clock."""
        index = bisect_right(self.anchors, time, key=lambda pair: pair[0])
        if not index:
            return {}
        since, anchor = self.anchors[index - 1]
        now = replace(anchor, seconds=anchor.seconds + time - since)
        if now.period < math.inf:
            now = replace(now, seconds=now.seconds % now.period)
        return {"source_time": now.seconds, **({"timecode": format_timecode(now)} if now.frame_rate else {})}
