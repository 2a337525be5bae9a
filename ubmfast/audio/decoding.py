"""Decoding containers through PyAV."""

import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from ubmfast.audio.names import is_url, shown
from ubmfast.audio.pcm import check_format
from ubmfast.audio.source import Anchor, AudioError, Notice, Source, parse_timecode
from ubmfast.audio.timeline import timeline

NETWORK = "http,https,tcp,tls,crypto,udp,rtp,httpproxy"
TIMEOUTS = 15.0, 5.0  # seconds to open a URL, and to wait for its next packet
FILE_BLOCK = 1 << 17  # samples gathered from a file, as a call for each packet would cost more than decoding it
OWN_CLOCK = {"mpegts", "hls", "rtp"}  # containers whose timestamps mean something outside the file
CAUSES = {
    av.ExitError: "timed out",
    av.PatchWelcomeError: "FFmpeg does not read this variant of its format, such as big-endian WAV",
    av.InvalidDataError: "not a known format, or damaged or cut short",
}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
FEEDS = ("udp", "rtp")
PACKETS = {"max_size": "32768"}  # the WAV reader's own are so small that their overhead dominates
# It searches the samples for a hidden codec, at 30 ms a megabyte. Other containers need their long probes.
WAV_PROBE = {"probesize": "32768"}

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
    probe = WAV_PROBE if name.lower().endswith((".wav", ".bwf", ".rf64", ".w64")) else {}
    return f"file:{name}", {"protocol_whitelist": "file", **PACKETS, **probe}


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


@contextmanager
def decode(
    file: str | BinaryIO, track: int | None = None, channel: int | None = None, layout: tuple[int, int] | None = None
) -> Iterator[Source]:
    """Blocks come at the first frame's rate and channels, or at those of `layout`."""
    name = file if isinstance(file, str) else "the open file"
    try:
        with _open(file) as container:
            tracks = container.streams.audio
            if container.format.name == "adp" or (not tracks and name.lower().endswith(".raw")):  # FFmpeg's guesses
                raise AudioError(f"{shown(name)}: this looks like bare PCM; give --raw, --rate and --channels")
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
            origin, at_hand = _origin(container, first.sample_rate), not isinstance(file, str) or os.path.isfile(file)
            items = timeline(chain(opening, frames), origin, (rate, channels), channel, FILE_BLOCK * at_hand)
            endless = is_url(name) and (name.lower().startswith(FEEDS) or not container.duration)
            yield Source(rate, channels, items, endless)
    except av.FFmpegError as error:
        cause = CAUSES.get(type(error), error.strerror)
        raise AudioError(f"{shown(name)}: cannot be read as audio ({cause})") from None
