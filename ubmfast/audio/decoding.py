"""Decoding containers through PyAV, onto a timeline that gaps, damage and changes of format do not bend."""

import itertools
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from ubmfast.audio.names import is_url, shown
from ubmfast.audio.pcm import check_format, filter_bank, tidy
from ubmfast.audio.source import Anchor, AudioError, Item, Notice, Source, parse_timecode, silence
from ubmfast.native import core

NETWORK = "http,https,tcp,tls,crypto,udp,rtp,httpproxy"
TIMEOUTS = 15.0, 5.0  # seconds to open a URL, and to wait for its next packet
JITTER = 0.015  # seconds; timestamps that stray less than this, less than any codec's packet, are rounding
LONGEST_GAP = 600.0  # seconds; a longer leap of the timestamps is a new clock, not lost audio
OWN_CLOCK = {"mpegts", "hls", "rtp"}  # containers whose timestamps mean something outside the file
CAUSES = {
    av.ExitError: "timed out",
    av.PatchWelcomeError: "FFmpeg does not read this variant of its format, such as big-endian WAV",
    av.InvalidDataError: "not a known format, or damaged or cut short",
}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
FEEDS = ("udp", "rtp")
PACKETS = {"max_size": "65536"}  # the WAV reader's own are so small that their overhead dominates

# Options are chosen before the format is known, so some go unused.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


def _address(name: str) -> tuple[str, dict[str, str]]:
    """Each kind of input may open only its own kind, so a local playlist cannot reach the network, nor the reverse."""
    if is_url(name):
        import ssl

        # PyAV's own FFmpeg does not know where this system keeps its certificates.
        trust = {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or ""}
        options = {"protocol_whitelist": NETWORK, "analyzeduration": "1000000", "overrun_nonfatal": "1", **trust}
        scheme, rest = name.split(":", 1)
        return f"{scheme.lower()}:{rest}", options
    if name == "-":
        return "pipe:0", {"protocol_whitelist": "pipe", "analyzeduration": "1000000"}
    status = os.stat(name)
    if stat.S_ISDIR(status.st_mode):
        raise AudioError(f"{name}: this is a folder, not an audio file")
    if stat.S_ISREG(status.st_mode) and not status.st_size:
        raise AudioError(f"{name}: the file is empty")
    return f"file:{name}", {"protocol_whitelist": "file", **PACKETS}


def _open(name: str | BinaryIO) -> InputContainer:
    address, options = _address(name) if isinstance(name, str) else (name, {"protocol_whitelist": "none", **PACKETS})
    timeout = TIMEOUTS if is_url(name) else None
    container: InputContainer = av.open(address, "r", container_options=options, timeout=timeout, **TAGS)
    return container


def _frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame | Notice]:
    damaged = False
    packets = container.demux(stream)
    while True:
        try:
            packet = next(packets, None)
        except av.InvalidDataError:
            yield Notice("corrupt", "the rest of the input is damaged or cut short")
            return
        if packet is None:
            return
        try:
            frames = stream.decode(packet)
        except av.FFmpegError as error:
            if not damaged:  # one notice for a run of them; the next timestamp says how much was lost
                yield Notice("corrupt", f"a packet could not be decoded ({error.strerror})")
            damaged = True
        else:
            damaged = False
            yield from frames


def _origin(container: InputContainer, sample_rate: int) -> Anchor | None:
    """Where timestamp zero lies on the source's own clock, if it has one."""
    tags = {key: value for part in (*container.streams, container) for key, value in part.metadata.items()}
    if tags.get("time_reference", "").isdigit():  # BWF counts samples since midnight
        return Anchor(int(tags["time_reference"]) / sample_rate)
    video = container.streams.video
    if tags.get("timecode", "").replace(";", ":").count(":") == 3 and video and (video[0].guessed_rate or 0) >= 1:
        return parse_timecode(tags["timecode"], float(video[0].guessed_rate or 0))
    return Anchor(0) if container.format.name in OWN_CLOCK else None


class _Conformer:
    """Frames of one format as interleaved blocks in the stream's format."""

    def __init__(self, frame: av.AudioFrame, rate: int, channels: int, channel: int | None) -> None:
        self.n_in, self.channels, self.channel = frame.layout.nb_channels, channels, channel
        if channel is not None and not 0 <= channel < self.n_in:
            raise ValueError(f"there is no channel {channel}; the input has {self.n_in}, counted from 0")
        self.packer = av.AudioResampler(
            "s16" if frame.format.packed.name == "s16" else "flt", frame.layout, frame.sample_rate
        )
        own = check_format(frame.sample_rate, self.n_in if channel is None else 1)
        self.converter = None if own == (rate, channels) else core.Converter(own[1], filter_bank(own[0], rate))

    def _spread(self, mono: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(mono[:, None], self.channels, 1)

    def blocks(self, frame: av.AudioFrame) -> Iterator[NDArray[Any]]:
        for packed in self.packer.resample(frame):
            block = packed.to_ndarray().reshape(-1, self.n_in)
            block = block if self.channel is None else block[:, self.channel : self.channel + 1]
            yield self._spread(self.converter.convert(tidy(block))) if self.converter else block

    def tail(self) -> Iterator[NDArray[Any]]:
        if self.converter:
            yield self._spread(self.converter.finish())


def _timeline(
    frames: Iterator[av.AudioFrame | Notice], origin: Anchor | None, rate: int, channels: int, channel: int | None
) -> Iterator[Item]:
    conformer, current = None, None
    expected: float | None = None  # the timestamp that follows the audio so far
    for frame in frames:
        if isinstance(frame, Notice):
            yield frame
            continue
        if (found := (frame.sample_rate, frame.layout.name, frame.format.name)) != current:
            if conformer:
                yield from conformer.tail()
                yield Notice("format", f"the audio is now {frame.sample_rate} Hz, {frame.layout.name}")
            conformer, current = _Conformer(frame, rate, channels, channel), found
        assert conformer
        if (time := frame.time) is not None:
            leap = None if expected is None else time - expected
            if leap is not None and JITTER < leap <= LONGEST_GAP:
                yield Notice("gap", f"{leap:.2f} s of audio are missing", leap)
                yield from silence(leap, rate, channels)
                expected = time
            elif leap is None or not -10 * JITTER <= leap <= JITTER:
                if leap is not None:
                    yield Notice("jump", f"the timestamps jump by {leap:+.2f} s")
                if origin:
                    yield Anchor(origin.seconds + time, origin.frame_rate, origin.drop_frame)
                expected = time
        if expected is not None:
            expected += frame.samples / frame.sample_rate
        yield from conformer.blocks(frame)
    if conformer:
        yield from conformer.tail()


@contextmanager
def decode(
    file: str | BinaryIO, track: int | None = None, channel: int | None = None, layout: tuple[int, int] | None = None
) -> Iterator[Source]:
    """Blocks come at the first frame's rate and channels, or at those of `layout`."""
    name = file if isinstance(file, str) else "the open file"
    try:
        with _open(file) as container:
            tracks = container.streams.audio
            if not tracks:
                raise AudioError(f"{shown(name)}: there is no audio track")
            if not 0 <= (track or 0) < len(tracks):
                raise ValueError(
                    f"{shown(name)}: there is no audio track {track}; it has {len(tracks)}, counted from 0"
                )
            if tracks[track or 0].codec_context is None:
                raise AudioError(f"{shown(name)}: there is no decoder for its audio")
            frames, opening = _frames(container, tracks[track or 0]), []
            for first in frames:
                opening.append(first)
                if isinstance(first, av.AudioFrame):
                    break
            else:
                raise AudioError(f"{shown(name)}: the audio track holds no samples that can be decoded")
            rate, channels = layout or check_format(
                first.sample_rate, first.layout.nb_channels if channel is None else 1
            )
            items = _timeline(
                itertools.chain(opening, frames), _origin(container, first.sample_rate), rate, channels, channel
            )
            yield Source(
                rate, channels, items, is_url(name) and (name.lower().startswith(FEEDS) or not container.duration)
            )
    except av.FFmpegError as error:
        cause = CAUSES.get(type(error), error.strerror)
        raise AudioError(f"{shown(name)}: cannot be read as audio ({cause})") from None
