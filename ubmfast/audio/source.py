"""What any input gives: blocks of PCM on an unbroken timeline, with notes of what happened along it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.clocks import Anchor
from ubmfast.audio.pcm import mono_blocks

OUTAGES = ("disconnected", "no_audio")  # the kinds of notice after which no audio comes for now


class AudioError(ValueError):
    """An input that holds no audio that can be read."""


@dataclass(frozen=True, slots=True)
class Notice:
    """Something happened to the input. `seconds` of silence stand in for what was lost, if its length is known."""

    kind: str  # gap, corrupt, jump, format, channels, program, disconnected, no_audio, reconnected or restart
    detail: str
    seconds: float = 0.0
    time: float = 0.0  # in the stream; set by whoever keeps its clock

    def __str__(self) -> str:
        return f"at {self.time:.2f} s: {self.detail}"


@dataclass(frozen=True, slots=True)
class Selection:
    """Which audio of an input to hear. A programme goes by its number or name; tracks and channels count from 0."""

    program: int | str | None = None
    track: int | None = None
    channel: int | None = None


class Layout(NamedTuple):
    sample_rate: int
    channels: int


class Filler(np.ndarray[Any, np.dtype[np.int16]]):
    """A block of silence that stands in for audio that never came."""


Item = NDArray[Any] | Notice | Anchor
Delivery = Layout | Item  # a live input gives its layout before its first block


@dataclass(frozen=True)
class Source:
    sample_rate: int
    channels: int
    items: Iterator[Item]  # blocks are (samples, channels)

    def blocks(self) -> Iterator[NDArray[Any]]:
        return (item for item in self.items if isinstance(item, np.ndarray))

    def mono(self, sample_rate: int) -> Iterator[NDArray[np.float32]]:
        return mono_blocks(self.blocks(), self.sample_rate, self.channels, sample_rate)


def check_channel(channel: int | None, channels: int) -> None:
    if channel is not None and not 0 <= channel < channels:
        raise ValueError(f"there is no channel {channel}; the input has {channels}, counted from 0")


def silence(seconds: float, sample_rate: int, channels: int) -> Iterator[Filler]:
    second, n_samples = np.zeros((sample_rate, channels), np.int16).view(Filler), round(seconds * sample_rate)
    for start in range(0, n_samples, sample_rate):
        yield second if n_samples - start >= sample_rate else second[: n_samples - start].view(Filler)
