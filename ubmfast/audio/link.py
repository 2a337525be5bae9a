"""One connection to an input, and opening it with FFmpeg."""

import warnings
from dataclasses import dataclass, field
from typing import BinaryIO

import av
from av.container import InputContainer

from ubmfast.audio.source import AudioError
from ubmfast.audio.tape import READ_SIZE, Tape

PATIENCE = 5.0  # seconds without audio that count as an outage
CAUSES = {
    av.ExitError: "timed out",
    av.PatchWelcomeError: "FFmpeg does not read this variant of its format, such as big-endian WAV",
    av.InvalidDataError: "not a known format, or damaged or cut short",
    av.EOFError: "not a known format, or damaged or cut short",
}
OPTIONS = {
    "protocol_whitelist": "none",  # an input opens others only if its link says which kinds
    "correct_ts_overflow": "0",  # it would make the times before a wrap negative, and it handles only the first wrap
}
SHORT_PROBE = {"analyzeduration": "500000", "fpsprobesize": "0"}  # nothing is heard until a probe ends

# Options are chosen before the format is known, so some go unused.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


class TimedOutError(AudioError):
    pass


def explained(error: av.FFmpegError) -> AudioError:
    """Without FFmpeg's own message, which holds the whole address."""
    return (TimedOutError if isinstance(error, av.ExitError) else AudioError)(CAUSES.get(type(error), error.strerror))


@dataclass
class Link:
    source: Tape | BinaryIO | str  # the last is an address that FFmpeg opens itself
    options: dict[str, str] = field(default_factory=dict)
    format: str | None = None
    file: BinaryIO | None = None  # the same bytes, if they can be read in any order
    is_live: bool = False  # it comes in real time, and has no end but a fault
    may_end: bool = False  # it is taken for live, but may turn out to be a recording
    is_datagrams: bool = False  # nobody answers: one waits for a sender
    segment: float = 0.0  # seconds of audio that come at a time, for HLS
    rendition: int | None = None  # the track that was chosen by choosing a playlist
    clock: float | None = None  # the source's time at the start of the tape's present part, if it is known apart
    duration: float | None = None  # seconds, if the container says
    complaint: str = ""  # why what arrives cannot be used

    @property
    def patience(self) -> float:
        return PATIENCE + 1.5 * self.segment

    def open(self, format_name: str | None = None, **options: str) -> InputContainer:
        is_ours = isinstance(self.source, Tape)
        timeout = (PATIENCE * (1 if self.is_datagrams else 3), PATIENCE) if self.is_live and not is_ours else None
        options = OPTIONS | (SHORT_PROBE if is_ours or self.is_live else {}) | self.options | options
        try:
            return av.open(self.source, "r", format_name or self.format, None, options, READ_SIZE, timeout)
        except av.FFmpegError as error:
            raise explained(error) from None
