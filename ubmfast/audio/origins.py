"""What a container says about where its timestamps start, on a player's clock and on the source's own."""

import math
import re

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from ubmfast.audio.clocks import Anchor, parse_timecode
from ubmfast.audio.lengths import reader
from ubmfast.audio.link import Link
from ubmfast.audio.timeline import Timing

MPEG_PERIOD = 2**33 / 90_000  # seconds, about 26.5 hours
INDEXED = ("mov", "matroska", "mxf", "avi", "asf")
LONGEST = 86_400.0  # seconds for which an index is believed


def _start(stream: Stream) -> float | None:
    if stream.start_time is None or stream.disposition & Disposition.attached_pic:
        return None
    return float(stream.start_time * stream.time_base) if stream.type in ("audio", "video") else None


def _frame_rate(container: InputContainer, link: Link, is_drop_frame: bool) -> float:
    if video := container.streams.video:
        return float(video[0].guessed_rate or 0)
    # FFmpeg gives an MXF timecode but not its rate, which is the field 1502 of the header (SMPTE 377).
    header = reader(link.file)(0, 1 << 18) if link.file and container.format.name == "mxf" else b""
    base = re.search(rb"(?s)\x15\x02\x00\x02(\x00.)", header)
    return int.from_bytes(base[1]) / (1.001 if is_drop_frame else 1) if base else 0.0


def _origin(container: InputContainer, link: Link, track: av.AudioStream) -> Anchor | None:
    if container.format.name == "mpegts":
        return Anchor(0, period=MPEG_PERIOD)
    if link.clock is not None:
        return Anchor(link.clock, period=MPEG_PERIOD)
    if link.segment and container.format.name.startswith("mov"):
        return Anchor(0)
    tags = {key: value for part in (*container.streams, container) for key, value in part.metadata.items()}
    # BWF counts samples since midnight. A copy in another format keeps the tag, but perhaps not the sample rate.
    if container.format.name == "wav" and tags.get("time_reference", "").isdecimal():
        return Anchor(float(int(tags["time_reference"]) * track.time_base))
    timecode = tags.get("timecode", "")
    if re.fullmatch(r"(\d+[:;]){3}\d+", timecode) and (rate := _frame_rate(container, link, ";" in timecode)) >= 1:
        first = parse_timecode(timecode, rate)
        shown_at = next((_start(stream) for stream in container.streams.video), None) or 0.0
        return Anchor(first.seconds - shown_at, first.frame_rate, first.drop_frame)
    return None


def timing(container: InputContainer, link: Link, track: av.AudioStream | None, streams: list[Stream]) -> Timing:
    """For a track, if one is there yet, among the `streams` that play with it."""
    name = container.format.name
    starts = [start for stream in streams if stream is not track and (start := _start(stream)) is not None]
    is_indexed = name.startswith(INDEXED) and not link.is_live and container.duration
    end = ((container.start_time or 0) + (container.duration or 0)) / av.time_base
    period = MPEG_PERIOD if name in ("mpegts", "mpeg") else math.inf
    return Timing(
        _origin(container, link, track) if track else None,
        min(starts, key=lambda start: math.remainder(start - starts[0], period), default=None),
        min(end, LONGEST) if is_indexed else None,
        period,
        name == "mpegts" or bool(link.segment and name.startswith("mov")),
    )
