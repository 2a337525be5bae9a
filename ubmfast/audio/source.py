"""What any input gives: blocks of PCM on an unbroken timeline, with notes of what happened along it."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.pcm import mono_blocks

MOST_ANCHORS = 10_000


class AudioError(ValueError):
    """An input that holds no audio that can be read."""


@dataclass(frozen=True, slots=True)
class Notice:
    """Something happened to the input. `seconds` of silence stand in for what was lost."""

    kind: str  # gap, corrupt, jump, format, disconnected, reconnected or restart
    detail: str
    seconds: float = 0.0
    time: float = 0.0  # in the stream; set by whoever keeps its clock

    def __str__(self) -> str:
        return f"at {self.time:.2f} s: {self.detail}"


@dataclass(frozen=True, slots=True)
class Anchor:
    """The next sample lies at `seconds` on the source's own clock. With a frame rate, that clock is a timecode."""

    seconds: float
    frame_rate: float = 0.0
    drop_frame: bool = False


Item = NDArray[Any] | Notice | Anchor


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
        now = Anchor(anchor.seconds + time - since, anchor.frame_rate, anchor.drop_frame)
        return {"source_time": now.seconds, **({"timecode": format_timecode(now)} if now.frame_rate else {})}


@dataclass(frozen=True)
class Source:
    sample_rate: int
    channels: int
    items: Iterator[Item]  # blocks are (samples, channels)
    endless: bool = False  # a feed, which has no end but a fault

    def blocks(self) -> Iterator[NDArray[Any]]:
        return (item for item in self.items if isinstance(item, np.ndarray))

    def mono(self, sample_rate: int) -> Iterator[NDArray[np.float32]]:
        return mono_blocks(self.blocks(), self.sample_rate, self.channels, sample_rate)


def check_channel(channel: int | None, channels: int) -> None:
    if channel is not None and not 0 <= channel < channels:
        raise ValueError(f"there is no channel {channel}; the input has {channels}, counted from 0")


def silence(seconds: float, sample_rate: int, channels: int) -> Iterator[NDArray[np.int16]]:
    second, n_samples = np.zeros((sample_rate, channels), np.int16), round(seconds * sample_rate)
    for start in range(0, n_samples, sample_rate):
        yield second[: n_samples - start]
