"""Adding speakers to SRT and WebVTT cues. All else in the text stays as it is."""

import re
from collections.abc import Iterator

from ubmfast.io.attribution import Attribution
from ubmfast.io.formats import cue_text, one_line

_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[,.](\d{1,9}))?"
TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s|$)")
LIKE_TIMING = re.compile(r"\s*-?\d+:\d+[\d:,.]*\s*[-–—]+>|\s*-?\d+:\S+\s+-->")  # noqa: RUF001
VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s([^>]*)>")
PREFIX = re.compile(r"\[([^]]*)\]: ")
UNNAMED = re.compile(r"SPEAKER_\d+")
NOT_MARKUP = str.maketrans("<>{}[]\\", "‹›()()/")  # noqa: RUF001  # SRT has tags, but no way to escape them


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _cues(lines: list[str]) -> Iterator[tuple[int, float, float]]:
    """The index of each cue's first line of text, and its times."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    timings = [TIMING.match(lines[index]) for index in filled] + [None, None]
    for place, index in enumerate(filled):
        timing = timings[place]
        if not timing and LIKE_TIMING.match(lines[index]):
            found = lines[index].strip()[:60]
            raise ValueError(f"line {index + 1}: {found!r} is not a cue's times, as in 00:01:02,500 --> 00:01:04,000")
        if timing and place + 1 < len(filled) and not timings[place + 1]:
            text = filled[place + 1]
            if text == index + 1 or not timings[place + 2]:  # or the cue is empty, and that line numbers the next
                yield text, _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])


def label_subtitles(text: str, attribution: Attribution) -> str:
    """WebVTT gets a voice tag, and SRT `[Name]: `. A name that this run does not know is kept."""
    is_vtt = text.lstrip().startswith("WEBVTT")
    lines = re.findall(r"[^\r\n]*(?:\r*\n|\r|$)", text)
    cues = list(_cues(lines))
    if not cues and not is_vtt and text.strip():
        raise ValueError("not Whisper JSON, SRT or WebVTT: it has no cues")
    shown = {name: cue_text(name) if is_vtt else one_line(name).translate(NOT_MARKUP) for name in attribution.speakers}
    for index, start, end in cues:
        old = (VOICE if is_vtt else PREFIX).match(lines[index])
        if old and not UNNAMED.fullmatch(old[1]) and old[1] not in shown.values():
            attribution.n_kept += 1
            continue
        if name := attribution.speaker(start, end):
            label = f"<v {shown[name]}>" if is_vtt else f"[{shown[name]}]: "
            lines[index] = label + lines[index][old.end() if old else 0 :]
    return "".join(lines)
