"""The server's TOML file. Every mistake in it is reported with its key."""

import ipaddress
import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ubmfast.storage.files import read_text
from ubmfast.stream.presets import PRESETS

LISTEN = "127.0.0.1:8470"
SHORTEST_TOKEN = 16
FEED_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"  # it goes into addresses and file names

# What each key takes: a type, or the lowest and highest of a number.
TOP: dict[str, Any] = {
    "listen": str,
    "token": str,
    "data": Path,
    "speakers": Path,
    "timezone": str,
    "keep_days": (0.001, 36500.0),
    "keep_airtime_days": (1.0, 36500.0),
    "defaults": dict,
    "feeds": dict,
}
SHARED: dict[str, Any] = {
    "preset": str,
    "model": Path,
    "voice_model": str,
    "latency": (1.0, 10.0),
    "dead_air": (0.0, 86400.0),
    "silence_level": (-96.0, -10.0),
    "tone": (0.0, 86400.0),
    "feed_lost": (0.0, 86400.0),
}
FEED: dict[str, Any] = {
    "url": str,
    "title": str,
    "program": int | str,
    "track": (0, 255),
    "channel": (0, 63),
    "raw": str,
    "rate": (1000, 768_000),
    "channels": (1, 64),
    **SHARED,
}
WANTED = {str: "text in quotes", Path: "a path in quotes", dict: "a table", int | str: "a number, or a name in quotes"}


@dataclass(frozen=True)
class FeedConfig:
    name: str
    url: str
    title: str | None = None
    program: int | str | None = None
    track: int | None = None
    channel: int | None = None
    raw: str | None = None
    rate: int | None = None
    channels: int | None = None
    preset: str | None = None
    model: Path | None = None
    voice_model: str | None = None
    latency: float | None = None
    dead_air: float = 10.0
    silence_level: float = -50.0
    tone: float = 10.0
    feed_lost: float = 5.0


@dataclass(frozen=True)
class Config:
    data: Path
    listen: tuple[str, int]
    feeds: dict[str, FeedConfig] = field(default_factory=dict)
    token: str | None = field(default=None, repr=False)
    speakers: Path | None = None
    timezone: ZoneInfo | None = None  # None: this machine's
    keep_days: float = 30.0
    keep_airtime_days: float = 400.0

    @property
    def bank(self) -> Path:
        return self.speakers or self.data / "speakers.bank"


@contextmanager
def blaming(key: str | Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
    except OSError as error:
        raise ValueError(f"{key}: {error.filename}: {error.strerror}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def address(text: str, token: str | None) -> tuple[str, int]:
    with blaming("listen"):
        match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([^:/\s]+)):([0-9]{1,5})", text)
        if not match or int(match[3]) > 65535:
            raise ValueError(f'give a host and a port, such as "{LISTEN}" or "[::1]:8470", not {text!r}')
        host = (match[1] or match[2]).lower()
        if not token and not is_loopback(host):
            raise ValueError(f"other machines could reach {host}, so set a token; `openssl rand -hex 16` makes one")
        return "127.0.0.1" if host == "localhost" else host, int(match[3])


def _value(value: Any, rule: Any, folder: Path) -> Any:
    """The value is never repeated in a message, as it may be a secret."""
    if isinstance(rule, tuple):
        lowest, highest = rule
        whole = isinstance(lowest, int)
        if (
            type(value) not in ((int,) if whole else (int, float))
            or math.isnan(value)
            or not lowest <= value <= highest
        ):
            raise ValueError(f"must be a {'whole ' * whole}number from {lowest:g} to {highest:g}, without quotes")
        return value
    if isinstance(value, bool) or not isinstance(value, str if rule is Path else rule):
        raise ValueError(f"must be {WANTED[rule]}")
    if isinstance(value, str) and not (value := value.strip()):
        raise ValueError("is empty")
    return folder / Path(value).expanduser() if rule is Path else value


def _table(table: Any, rules: Mapping[str, Any], prefix: str, folder: Path) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError(f"{prefix[:-1]}: must be a table, under the line [{prefix[:-1]}]; give each feed its own")
    checked = {}
    for key, value in table.items():
        with blaming(prefix + key):
            if key in rules:
                checked[key] = _value(value, rules[key], folder)
            elif key in TOP:
                raise ValueError("belongs at the top of the file, before the first [table]")
            elif key in FEED:
                raise ValueError("belongs under [feeds.NAME]" + " or [defaults]" * (key in SHARED))
            else:
                close = get_close_matches(key.lower(), rules, 1)
                raise ValueError(
                    "no such key; " + (f"did you mean {close[0]}?" if close else f"use {', '.join(rules)}")
                )
    if "voice_model" in checked and (folder / checked["voice_model"]).exists():  # or else it is a name on the hub
        checked["voice_model"] = str(folder / checked["voice_model"])
    if checked.get("preset", "lite") not in PRESETS:
        raise ValueError(f"{prefix}preset: choose from {', '.join(PRESETS)}")
    return checked


def _feed(name: str, table: Any, defaults: Mapping[str, Any], folder: Path) -> FeedConfig:
    key = f"feeds.{name}"
    if not re.fullmatch(FEED_NAME, name):
        raise ValueError(
            f"feeds.{name!r}: a feed's name takes up to 64 of A-Z, a-z, 0-9, _ . -; `title` takes any text"
        )
    values = {**defaults, **_table(table, FEED, f"{key}.", folder)}
    if "url" not in values:
        raise ValueError(f"{key}.url: is missing")
    if "://" not in values["url"] and values["url"] != "-":
        values["url"] = str(folder / Path(values["url"]).expanduser())
    if "raw" in values and "rate" not in values:
        raise ValueError(f"{key}.rate: is missing, and raw PCM needs it")
    for other in ("program", "track") if "raw" in values else ("rate", "channels"):
        if other in values:
            raise ValueError(f"{key}.{other}: is {'not' if 'raw' in values else 'only'} for raw PCM")
    return FeedConfig(name, **values)


def read(path: Path, listen: str | None = None) -> Config:
    """Relative paths in the file start from its own folder."""
    text, folder = read_text(path), path.absolute().parent
    with blaming(path):
        try:
            top = _table(tomllib.loads(text), TOP, "", folder)
        except tomllib.TOMLDecodeError as error:
            is_pasted = re.search(r"[\xa0\u201c\u201d]", text)
            hint = "; retype its curly quotes or no-break spaces" * bool(is_pasted)
            raise ValueError(f"not valid TOML: {error}{hint}") from None
        if "data" not in top:
            raise ValueError("data: is missing; name the folder that is to hold the record")
        if "token" in top and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", top["token"]):
            raise ValueError(f"token: needs at least {SHORTEST_TOKEN} ASCII characters, and no spaces")
        top["listen"] = address(listen or top.get("listen", LISTEN), top.get("token"))
        if "timezone" in top:
            try:
                top["timezone"] = ZoneInfo(top["timezone"])
            except (KeyError, ValueError, OSError):
                raise ValueError('timezone: no such zone; give a name such as "Europe/London"') from None
        defaults = _table(top.pop("defaults", {}), SHARED, "defaults.", folder)
        top["feeds"] = {name: _feed(name, table, defaults, folder) for name, table in top.get("feeds", {}).items()}
        return Config(**top)
