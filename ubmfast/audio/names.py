"""The names of inputs."""

import re
from pathlib import Path


def is_url(audio: object) -> bool:
    return isinstance(audio, str) and bool(re.match(r"(https?|udp|rtp)://", audio, re.IGNORECASE))


def shown(audio: str) -> str:
    """An input's name for messages and results. A URL loses its password and its query, which may hold a token."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", audio) if is_url(audio) else audio


def stem(audio: str) -> str:
    """The name of an input's recording in results."""
    if audio == "-":
        return "stdin"
    path = Path(shown(audio))
    return path.name if audio[:4].lower() in ("udp:", "rtp:") else path.stem
