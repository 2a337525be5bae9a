"""Timed text with a speaker, written as SRT, WebVTT or dialogue. Users' text stays text in each."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple
from unicodedata import east_asian_width

NOT_MARKUP = str.maketrans("<>{}[]\\", "‹›()()/")  # noqa: RUF001  # SRT has tags, but no way to escape them
LIKE_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|\{\\[^{}]*\}|-->")


class Cue(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None = None


def one_line(text: str) -> str:
    return re.sub(r"[^\S ]", " ", text)


def vtt_text(text: str) -> str:
    return html.escape(one_line(text), quote=False)


def srt_name(name: str) -> str:
    return one_line(name).translate(NOT_MARKUP)


def is_unspaced(letter: str) -> bool:
    """Whether it is of a script that puts no spaces between words: Chinese, Japanese, Thai, Lao or Burmese."""
    if not letter or "\uac00" <= letter <= "\ud7a3":  # Korean is wide too, but has spaces
        return False
    return east_asian_width(letter) in "WF" or "\u0e00" <= letter <= "\u0eff" or "\u1000" <= letter <= "\u109f"


def joined(texts: Iterable[str]) -> str:
    """Texts as one line, with spaces between them where their script has any."""
    parts: list[str] = []
    for text in filter(None, (" ".join(text.split()) for text in texts)):
        parts += [text] if not parts or (is_unspaced(parts[-1][-1]) and is_unspaced(text[0])) else [" ", text]
    return "".join(parts)


def clock(seconds: float, decimal_mark: str = ".") -> str:
    whole, milliseconds = divmod(round(max(0, seconds) * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{decimal_mark}{milliseconds:03d}"


def _lines(text: str) -> list[str]:
    """A blank line would end the cue."""
    return [line.strip() for line in text.splitlines() if line.strip()]


def srt_lines(cues: Iterable[Cue]) -> Iterator[str]:
    for number, cue in enumerate(cues, 1):
        text = LIKE_MARKUP.sub(lambda found: found[0].translate(NOT_MARKUP), "\n".join(_lines(cue.text)))
        label = f"[{srt_name(cue.speaker)}]: " if cue.speaker else ""
        yield f"{number}\n{clock(cue.start, ',')} --> {clock(cue.end, ',')}\n{label}{text}\n\n"


def vtt_lines(cues: Iterable[Cue]) -> Iterator[str]:
    yield "WEBVTT\n"
    for cue in cues:
        text = "\n".join(map(vtt_text, _lines(cue.text)))
        label = f"<v {vtt_text(cue.speaker)}>" if cue.speaker else ""
        yield f"\n{clock(cue.start)} --> {clock(cue.end)}\n{label}{text}\n"


def dialogue_lines(cues: Iterable[Cue]) -> Iterator[str]:
    """A paragraph each time that the speaker changes."""
    for index, (speaker, group) in enumerate(groupby(cues, lambda cue: cue.speaker)):
        said = list(group)
        heading = f"[{clock(said[0].start)[:-4]}] {one_line(speaker or 'unknown')}:"
        yield "\n" * bool(index) + f"{heading} {joined(cue.text for cue in said)}\n"
