"""Reading the playlists that lead to audio: a station's .m3u or .pls, and those of HLS (RFC 8216)."""

import re
from dataclasses import dataclass, field
from urllib.parse import urljoin

from ubmfast.audio.names import is_url
from ubmfast.audio.source import AudioError

LARGEST_PLAYLIST = 16 << 20  # bytes
VIDEO_CODECS = ("avc", "hvc", "hev", "av01", "vp0", "dvh", "mp4v")


def as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")  # titles come in any encoding, and only addresses are used


def is_playlist(head: bytes) -> bool:
    return bool(re.match(r"(?i)\s*(#EXTM3U|\[playlist\]|(https?|rtsp|rtmp)s?://)", as_text(head[:256])))


def is_hls(text: str) -> bool:
    return "#EXT-X-TARGETDURATION" in text or "#EXT-X-STREAM-INF" in text


def stations(text: str, base: str = "") -> list[str]:
    """The addresses in an .m3u or .pls, which are alternatives for one station. Local files are left out."""
    is_pls = "[playlist]" in text.lower()
    entries = re.findall(
        r"(?im)^[ \t]*File\d+[ \t]*=(.*)" if is_pls else r"(?m)^[ \t]*([^#\s].*)", text.replace("\r", "\n")
    )
    if not (found := [url for entry in entries if is_url(url := urljoin(base, entry.strip()))]):
        raise AudioError("this playlist names no feed; give files themselves, or their folder")
    return found


@dataclass(frozen=True)
class Resource:
    url: str
    span: range | None = None  # of bytes
    key_url: str | None = None
    iv: int = 0


@dataclass(frozen=True)
class Segment:
    number: int
    seconds: float
    media: Resource
    header: Resource | None  # what a fragment of MP4 needs before it
    is_discontinuous: bool


@dataclass
class MediaPlaylist:
    target: float = 0.0  # seconds that a segment lasts at most
    has_ended: bool = False
    segments: list[Segment] = field(default_factory=list)


def _lines(text: str) -> list[tuple[str, str]]:
    """Each tag with its value. An address has the tag ""."""
    lines = filter(None, map(str.strip, text.splitlines()))
    return [line.partition(":")[::2] if line[0] == "#" else ("", line) for line in lines]


def _attributes(value: str) -> dict[str, str]:
    return {key: text.strip('"') for key, text in re.findall(r'([A-Z0-9-]+)=("[^"]*"|[^,]*)', value)}


def audio_playlists(text: str, base: str) -> list[str]:
    """Of a master playlist: each audio rendition, the default first; or else the lightest variant with audio."""
    renditions, variants, described = [], [], None
    for tag, value in _lines(text):
        if tag == "#EXT-X-MEDIA" and (media := _attributes(value)).get("TYPE") == "AUDIO":
            renditions.append(media)
        elif tag == "#EXT-X-STREAM-INF":
            described = _attributes(value)
        elif not tag and described is not None:
            variants.append(described | {"URI": value})
            described = None
    if not variants:
        return []

    def cost(variant: dict[str, str]) -> tuple[bool, bool, int]:
        is_video = [codec.strip().startswith(VIDEO_CODECS) for codec in variant.get("CODECS", "avc,?").split(",")]
        bandwidth = variant.get("BANDWIDTH", "")
        return all(is_video) and "AUDIO" not in variant, any(is_video), int(bandwidth) if bandwidth.isdecimal() else 0

    lightest = min(variants, key=cost)
    group = [media for media in renditions if media.get("GROUP-ID") == lightest.get("AUDIO")]
    group.sort(key=lambda media: media.get("DEFAULT") != "YES")
    return [urljoin(base, media.get("URI", lightest["URI"])) for media in group or [lightest]]


def _span(value: str, start: int) -> range:
    length, _, offset = value.partition("@")
    start = int(offset or start)
    return range(start, start + int(length))


def media_playlist(text: str, base: str) -> MediaPlaylist:
    playlist, number, seconds, is_discontinuous = MediaPlaylist(), 0, 0.0, False
    key: dict[str, str] = {}
    header, span, span_end = None, None, 0

    def resource(name: str, span: range | None) -> Resource:
        key_url = urljoin(base, key["URI"]) if key.get("METHOD") == "AES-128" else None
        return Resource(urljoin(base, name), span, key_url, int(key["IV"], 16) if "IV" in key else number)

    try:
        for tag, value in _lines(text):
            if tag == "#EXT-X-TARGETDURATION":
                playlist.target = float(value)
            elif tag == "#EXT-X-MEDIA-SEQUENCE":
                number = int(value)
            elif tag == "#EXT-X-ENDLIST" or (tag, value) == ("#EXT-X-PLAYLIST-TYPE", "VOD"):
                playlist.has_ended = True
            elif tag == "#EXT-X-KEY":
                key = _attributes(value)
            elif tag == "#EXT-X-MAP":
                found = _attributes(value)
                header = resource(found["URI"], _span(found["BYTERANGE"], 0) if "BYTERANGE" in found else None)
            elif tag == "#EXT-X-BYTERANGE":
                span_end = (span := _span(value, span_end)).stop
            elif tag == "#EXT-X-DISCONTINUITY":
                is_discontinuous = True
            elif tag == "#EXTINF":
                seconds = float(value.partition(",")[0])
            elif not tag:
                playlist.segments.append(Segment(number, seconds, resource(value, span), header, is_discontinuous))
                number, span, is_discontinuous = number + 1, None, False
        if not (is_hls(text) and all(0 <= length < 86_400 for length in (playlist.target, seconds))):
            raise ValueError
    except (ValueError, KeyError):
        raise AudioError("the HLS playlist is damaged") from None
    if key.get("METHOD", "NONE") not in ("NONE", "AES-128"):
        raise AudioError("its samples are encrypted; pipe it in: ffmpeg -i ADDRESS -vn -f wav - | ubmfast segment -")
    return playlist
