"""Links to addresses on the network, and to what a station's .m3u, .pls or .sdp file names."""

import io
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ubmfast.audio import datagrams
from ubmfast.audio.files import seekable_link
from ubmfast.audio.hls import Follower
from ubmfast.audio.link import PATIENCE, Link
from ubmfast.audio.names import is_url, scheme, shown
from ubmfast.audio.playlists import LARGEST_PLAYLIST, as_text, is_hls, is_playlist, stations
from ubmfast.audio.source import AudioError
from ubmfast.audio.tape import Pieces, Tape, ticking
from ubmfast.audio.web import Browser, Download
from ubmfast.storage.files import check_size

# The schemes that FFmpeg connects to itself, each with the protocols that it may use for that.
PROTOCOLS = {"rtsp": "tcp,udp,rtp", "rtsps": "tls,tcp,udp,rtp", "rtmp": "rtmp,tcp", "rtmps": "rtmps,tls,tcp"}
SCHEMES = ("http", "https", "udp", "rtp", *PROTOCOLS)
OPENING = 1 << 16  # bytes by which a recording is known again
DEEPEST = 4  # playlists that name playlists


def check_scheme(url: str) -> None:
    if is_url(url) and scheme(url) not in SCHEMES:
        way = "ffmpeg -f data -i ADDRESS -map 0 -c copy -f data - | ubmfast segment -"
        raise ValueError(f"{shown(url)}: this protocol is not built in; pipe it in: {way}")


def _by_ffmpeg(url: str) -> Link:
    # PyAV's own FFmpeg does not know where this system keeps its certificates.
    trust = {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or ""}
    options = {"protocol_whitelist": PROTOCOLS[scheme(url)], **trust}
    if scheme(url).startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"  # which passes firewalls, and loses nothing
    return Link(scheme(url) + url[url.index(":") :], options, is_live=True)


def _described(text: str) -> Link:
    description = io.BytesIO(text.strip().encode() + b"\n")
    options = {"protocol_whitelist": "udp,rtp", "buffer_size": str(datagrams.BUFFER)}
    return Link(description, options, "sdp", is_live=True, is_datagrams=True)


def _is_description(text: str) -> bool:
    return bool(re.match(r"\s*(SDP:\s*)?v=0\s", text))  # ffmpeg prints "SDP:" before one


def _read_on(download: Download, head: bytes, size: int) -> bytes:
    while len(head) < size and (data := download.read()):
        head += data
    return head


class Dialler:
    """Connects to one feed, again and again. It remembers what keeps a later connection from repeating an earlier."""

    def __init__(self, name: str, nap: float = 0.0) -> None:
        check_scheme(name)
        self.name, self._nap = name, nap
        self.is_bare_rtp = False
        self._browser = Browser()
        self._follower = Follower(self._browser)
        self._streamed = "", bytearray()  # the address of the last HTTP stream, and how it began
        self._waiting: tuple[Download, bytes] | None = None  # a new connection to it, and what has been read of that

    @contextmanager
    def connect(self, track: int | None) -> Iterator[Link]:
        with ExitStack() as stack:
            if self._waiting:
                (download, head), self._waiting = self._waiting, None
                yield self._stream(self._streamed[0], download, head, stack)
            elif is_url(self.name):
                yield self._link(self.name, track, stack, 0)
            else:
                check_size(self.name)
                yield self._listed(as_text(Path(self.name).read_bytes()), "", track, stack, 0)

    def _link(self, url: str, track: int | None, stack: ExitStack, depth: int) -> Link:
        check_scheme(url)
        if scheme(url) in PROTOCOLS:
            return _by_ffmpeg(url)
        if scheme(url) in ("udp", "rtp"):
            return self._datagrams(url)
        download = self._browser.get(url)
        with ExitStack() as unless_streamed:
            unless_streamed.callback(download.close)
            head = _read_on(download, b"", 64)
            if not is_playlist(head) and not _is_description(as_text(head)):
                unless_streamed.pop_all()
                return self._stream(url, download, head, stack)
            text = as_text(download.read_all(LARGEST_PLAYLIST, head))
        if is_hls(text):
            return self._follower.link(url, text, download.url, track)
        return self._listed(text, download.url, track, stack, depth)

    def _listed(self, text: str, base: str, track: int | None, stack: ExitStack, depth: int) -> Link:
        if _is_description(text):
            return _described(text[text.index("v=0") :])
        if is_hls(text):
            raise AudioError("this is an HLS playlist; give its address, or name it .m3u8 if its segments are on disk")
        if depth == DEEPEST:
            raise AudioError("its playlists only name more playlists")
        *others, last = stations(text, base)[:8]
        for url in others:
            try:
                return self._link(url, track, stack, depth + 1)
            except ValueError:
                continue
        return self._link(last, track, stack, depth + 1)

    def _datagrams(self, url: str) -> Link:
        if self.is_bare_rtp:
            self.is_bare_rtp = False  # it is judged anew after an outage
            return Link(f"rtp{url[3:]}", {"protocol_whitelist": "rtp,udp"}, is_live=True, is_datagrams=True)
        link = Link("", is_live=True, is_datagrams=True)
        link.source = Tape(datagrams.receive(url, self._nap, lambda cause: setattr(link, "complaint", cause)))
        return link

    def _stream(self, url: str, download: Download, head: bytes, stack: ExitStack) -> Link:
        if head[4:8] == b"ftyp" and not download.is_station and b"moov" not in (head := _read_on(download, head, 4096)):
            # This MP4 has its index last, and not every server can start in the middle.
            file = cast(BinaryIO, stack.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
            with closing(download):
                while head:
                    file.write(head)
                    head = download.read()
            file.seek(0)
            return seekable_link(file)
        self._streamed = url, (opening := bytearray())

        def pieces(data: bytes) -> Pieces:
            with closing(download):
                while data:
                    opening.extend(data[: OPENING - len(opening)])
                    yield data
                    data = download.read()

        may_end = not download.has_length and not download.is_station
        tape = Tape(ticking(pieces(head)))
        return Link(tape, {"probesize": str(1 << 20)}, is_live=not download.has_length, may_end=may_end)

    def was_recording(self) -> bool:
        """Whether the HTTP stream that has just ended, with no length given, starts from the same bytes again."""
        url, opening = self._streamed
        with ExitStack() as stack:
            try:
                download, head = stack.enter_context(closing(self._browser.get(url, None, PATIENCE))), b""
                while len(head) < len(opening) and opening.startswith(head) and (data := download.read()):
                    head += data
            except AudioError:
                return False
            if head.startswith(opening):
                return True
            self._waiting = download, head
            stack.pop_all()
        return False
