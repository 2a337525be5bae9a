"""The names of inputs."""

import re
from pathlib import Path

URL = r"[A-Za-z][A-Za-z0-9+.-]+://"
FEED_FILES = (".m3u", ".pls", ".sdp")  # small files that say where a feed is


def is_url(audio: object) -> bool:
    return isinstance(audio, str) and bool(re.match(URL, audio))


def scheme(url: str) -> str:
    return url.partition(":")[0].lower() if is_url(url) else ""


def is_feed_file(name: str) -> bool:
    return not is_url(name) and name.lower().endswith(FEED_FILES)


def without_credentials(audio: str) -> str:
    """A URL less its password, its query and RTMP's stream key."""
    if not is_url(audio):
        return audio
    start, _, rest = audio.partition("://")
    # People paste passwords unescaped, so one may hold a / or a ? that seems to end the host's name.
    is_well_formed = re.match(r"([^/?#]*@)?(\[[^/@]*\]|[^/?#:@]*)(:\d*)?([/?#]|$)", rest)
    rest = re.sub(r"^[^/?#]*@" if is_well_formed else r"(?s)^.*@", "", rest)
    rest = re.sub(r"(?s)[?#;].*", "", rest)
    if start.lower().startswith("rtmp"):
        rest = "/".join(rest.split(" ")[0].split("/")[:-1][:2]) or rest.split(" ")[0]
    return f"{start}://{rest}"


def shown(audio: str) -> str:
    """An input's name for messages and results. A URL loses its folders too, where many services put a token."""
    return re.sub(rf"(?s)^({URL}[^/]*)/.+/", r"\1/.../", without_credentials(audio))


def without_secrets(text: str) -> str:
    """Any text, with each URL in it as `shown` gives it."""
    return re.sub(rf"{URL}\S*[^\s:,'\")]", lambda url: shown(url[0]), text)


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code & 0xFF:02x}" if code < 0x100 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def printable(text: str) -> str:
    """With escapes for control codes, marks that turn text round, and a file name's bytes that are not UTF-8."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]", _escape, text)


def stem(audio: str) -> str:
    """The name of an input's recording in results."""
    if audio == "-":
        return "stdin"
    path = Path(shown(audio))
    return path.name if is_url(audio) and len(path.parts) == 2 else path.stem
