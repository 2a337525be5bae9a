"""Following an HLS playlist. Segments are numbered, so each is fetched once, whatever happens to the connection."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote_to_bytes, urlsplit

import av

from ubmfast.audio.link import Link
from ubmfast.audio.playlists import (
    LARGEST_PLAYLIST,
    MediaPlaylist,
    Resource,
    Segment,
    as_text,
    audio_playlists,
    media_playlist,
)
from ubmfast.audio.source import AudioError
from ubmfast.audio.tape import READ_SIZE, Pieces, Splice, Tape, ticking

LARGEST_SEGMENT = 256 << 20  # bytes
JOIN_BEHIND = 3  # segments before a live playlist's end, where the standard has players start
N_TRIES = 3  # for a segment before it counts as lost, and for a playlist before it counts as new


class Fetched(Protocol):
    url: str
    is_partial: bool

    def read_all(self, most: int) -> bytes: ...
    def close(self) -> None: ...


class Fetcher(Protocol):
    def get(self, url: str, span: range | None = None) -> Fetched: ...


class LocalFile:
    """Fetches the parts of a playlist on disk, and nothing from the network."""

    is_partial = False

    def __init__(self, url: str = "") -> None:
        self.url = url

    def get(self, url: str, span: range | None = None) -> "LocalFile":
        return LocalFile(url)

    def read_all(self, most: int) -> bytes:
        path = os.fsdecode(unquote_to_bytes(urlsplit(self.url).path))
        if not self.url.startswith("file:///"):
            raise AudioError("a playlist on disk may not open the network; give the feed's own address")
        if not os.path.isfile(path) or os.path.getsize(path) > most:
            raise AudioError(f"{path} is missing, or larger than the limit of {most >> 20} MB")
        return Path(path).read_bytes()

    def close(self) -> None:
        pass


def _decrypted(data: bytes, key: bytes, iv: int) -> bytes:
    """AES-128, by FFmpeg's `crypto` protocol, which reads only from an address."""
    with open(os.memfd_create("segment"), "w+b") as file:
        file.write(data)
        file.flush()
        options = {
            "key": key.hex(),
            "iv": f"{iv:032x}",
            "protocol_whitelist": "crypto,file",
            "raw_packet_size": "65536",
        }
        try:
            with av.open(f"crypto:/proc/self/fd/{file.fileno()}", "r", "data", container_options=options) as container:
                return b"".join(map(bytes, container.demux()))
        except av.FFmpegError:
            raise AudioError("a segment cannot be decrypted") from None


def _without_tags(data: bytes) -> tuple[bytes, float | None]:
    """Segments of bare AAC or MP3 give their time in ID3 tags, which a decoder would take for damage in mid-stream."""
    end = 0
    while data.startswith(b"ID3", end) and len(data) >= end + 10:
        end += 10 + sum(byte << 7 * place for place, byte in enumerate(data[end + 9 : end + 5 : -1]))
    stamp = re.search(rb"(?s)com.apple.streaming.transportStreamTimestamp\x00(.{8})", data[:end])
    return data[end:], int.from_bytes(stamp[1]) / 90_000 if stamp else None


class Follower:
    """One media playlist. It remembers its place from one connection to the next."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._last: Segment | None = None  # given out, or given up
        self._missed: float | None = 0.0  # seconds since the last segment given out
        self._n_failures = self._n_behind = 0
        self._key = "", b""
        self._was_live = False

    def _fetch(self, resource: Resource) -> bytes:
        with closing(self._fetcher.get(resource.url, resource.span)) as download:
            data = download.read_all(LARGEST_SEGMENT)
        if resource.span and not download.is_partial:
            data = data[resource.span.start : resource.span.stop]
        if resource.key_url:
            if resource.key_url != self._key[0]:
                self._key = resource.key_url, self._fetch(Resource(resource.key_url))
            data = _decrypted(data, self._key[1], resource.iv)
        return data

    def _unheard(self, playlist: MediaPlaylist) -> list[Segment]:
        segments, last = playlist.segments, self._last
        if not last or not segments:
            return segments if playlist.has_ended else segments[-JOIN_BEHIND:]
        # A cache may serve an old playlist now and then. One that stays behind is from an encoder that restarted.
        self._n_behind = self._n_behind + 1 if segments[-1].number < last.number else 0
        if self._n_behind >= N_TRIES:
            self._missed = None
            return segments[-JOIN_BEHIND:]
        if segments[0].number > last.number + 1:
            self._missed = None
        return [segment for segment in segments if segment.number > last.number]

    def _read(self, segment: Segment, is_first: bool) -> Iterator[bytes | Splice]:
        is_new = is_first or self._missed != 0 or segment.is_discontinuous
        is_new = is_new or not self._last or segment.header != self._last.header
        try:
            data, clock = _without_tags(self._fetch(segment.media))
            data = (self._fetch(segment.header) if segment.header and is_new else b"") + data
        except AudioError:
            self._n_failures += 1
            if self._n_failures >= N_TRIES and self._last:
                self._last, self._n_failures = segment, 0
                self._missed = None if self._missed is None else self._missed + segment.seconds
            raise
        if is_new:
            yield Splice(self._missed, clock)
        self._last, self._missed, self._n_failures = segment, 0.0, 0
        for start in range(0, len(data), READ_SIZE):
            yield data[start : start + READ_SIZE]

    def _read_recorded(self, segment: Segment, is_first: bool) -> Iterator[bytes | Splice]:
        """A recording gets no second connection, so it tries again here. It may do without one segment at a time."""
        may_skip = not is_first and self._missed == 0
        for n_left in reversed(range(N_TRIES)):
            try:
                yield from self._read(segment, is_first)
                return
            except AudioError:
                if not (n_left or may_skip):
                    raise

    def _load(self, url: str) -> MediaPlaylist:
        with closing(self._fetcher.get(url)) as download:
            return media_playlist(as_text(download.read_all(LARGEST_PLAYLIST)), download.url)

    def link(self, url: str, text: str, base: str, track: int | None) -> Link:
        """A connection by the playlist at `url`, a master playlist or not. It says `text`, and came from `base`."""
        choices = audio_playlists(text, base)
        if len(choices) > 1 and not 0 <= (track or 0) < len(choices):
            raise ValueError(f"there is no audio track {track}; it has {len(choices)}, counted from 0")
        rendition = (track or 0) if len(choices) > 1 else None
        url = choices[rendition or 0] if choices else url
        playlist = self._load(url) if choices else media_playlist(text, base)
        if is_local := isinstance(self._fetcher, LocalFile):
            playlist.has_ended = True
        self._was_live |= not playlist.has_ended  # an encoder ends its playlist when it stops, and may start again
        pieces = self._pieces(url, playlist)
        tape = Tape(pieces if is_local else ticking(pieces))
        return Link(tape, is_live=self._was_live, segment=max(1.0, playlist.target), rendition=rendition)

    def _pieces(self, url: str, playlist: MediaPlaylist) -> Pieces:
        """The bytes of the segments not yet given out, starting with those of `playlist`, which is from `url`."""
        is_first = True
        while True:
            loaded_at, unheard = time.monotonic(), self._unheard(playlist)
            for segment in unheard:
                yield from (self._read if self._was_live else self._read_recorded)(segment, is_first)
                is_first = False
            if playlist.has_ended:
                if self._missed != 0 and not self._was_live:
                    raise AudioError("its last segment cannot be fetched")
                return
            pause = max(0.25, unheard[-1].seconds if unheard else playlist.target / 2)
            while (left := loaded_at + pause - time.monotonic()) > 0:
                time.sleep(min(left, 1.0))
                yield None
            playlist = self._load(url)
