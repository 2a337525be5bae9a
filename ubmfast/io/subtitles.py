"""Reading SRT and WebVTT cues, and adding speakers to them. All else in the text stays as it is."""

import html
import re
from collections.abc import Iterator

from ubmfast.io.attribution import Attribution
from ubmfast.io.cues import Cue, srt_name, vtt_text

_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[,.](\d{1,9}))?"
TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s|$)")
LIKE_TIMING = re.compile(r"\s*-?\d+:\d+[\d:,.]*\s*[-–—]+>|\s*-?\d+:\S+\s+-->")  # noqa: RUF001
NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
# A voice tag; a prefix as WhisperX writes it, in WebVTT too; and whisper.cpp's prefix.
LABEL = re.compile(r"[ \t]*(?:<v(?:\.[^\s>]*)?\s([^>]*)>|\[([^]]*)\]: |\((speaker [\d?])\) ?)")
UNNAMED = re.compile(r"SPEAKER_\d+|Speaker[\d?]|speaker [\d?]")
SRT_TAG = re.compile(r"</?(?:[biu]|font)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)
VTT_TAG = re.compile(r"<[^<>]*>")


def is_vtt(text: str) -> bool:
    return text.lstrip().startswith("WEBVTT")


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _filled(lines: list[str], vtt: bool) -> Iterator[int]:
    """The indices of the lines that are neither blank nor part of a WebVTT comment, style or region."""
    skipping, opens_block = False, True
    for index, line in enumerate(lines):
        if opens_block:
            skipping = vtt and bool(NOT_A_CUE.match(line))
        opens_block = not line.strip()
        if not (skipping or opens_block):
            yield index


def _cues(lines: list[str], vtt: bool) -> Iterator[tuple[list[int], float, float]]:
    """The indices of each cue's lines of text, and its times. Empty cues are left out."""
    blocks: list[tuple[int, re.Match[str], list[int]]] = []
    for index in _filled(lines, vtt):
        if timing := TIMING.match(lines[index]):
            blocks.append((index, timing, []))
        elif LIKE_TIMING.match(lines[index]):
            found = lines[index].strip()[:60]
            raise ValueError(f"line {index + 1}: {found!r} is not a cue's times, as in 00:01:02,500 --> 00:01:04,000")
        elif blocks:
            blocks[-1][2].append(index)
    if not blocks and not vtt and any(map(str.strip, lines)):
        raise ValueError("not Whisper JSON, SRT or WebVTT: it has no cues")
    for place, (index, timing, text) in enumerate(blocks, 1):
        if text and place < len(blocks):  # the last line may be the next cue's number or identifier
            follows_text = text[-1] > index + 1
            if follows_text and (not lines[text[-1] - 1].strip() or lines[text[-1]].strip() == str(place + 1)):
                text.pop()
        if text:
            yield text, _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])


class Subtitles:
    """A name that this run does not know may be a person's correction, so it is kept. Other labels are replaced."""

    def __init__(self, text: str, attribution: Attribution) -> None:
        self.vtt, self.attribution = is_vtt(text), attribution
        self.lines: list[str] = re.findall(r"[^\r\n]*(?:\r*\n|\r|$)", text)
        self.shown = {name: (vtt_text if self.vtt else srt_name)(name) for name in attribution.speakers}
        self.known = {*self.shown, *self.shown.values()}

    def _unlabelled(self, line: str) -> str:
        while (old := LABEL.match(line)) and (UNNAMED.fullmatch(name := old[old.lastindex or 0]) or name in self.known):
            line = line[old.end() :]
        return line

    def _attributed(self) -> Iterator[tuple[dict[int, str], float, float, str | None]]:
        """Each cue's lines by index, less their old labels; its times; and its speaker, unless it keeps a name."""
        for indices, start, end in _cues(self.lines, self.vtt):
            text = {index: self._unlabelled(self.lines[index]) for index in indices}
            if LABEL.match(text[indices[0]]):
                self.attribution.n_kept += 1
                yield text, start, end, None
            else:
                self.attribution.note_unsplit(start, end)
                yield text, start, end, self.attribution.speaker(start, end)

    def labelled(self) -> str:
        """WebVTT gets a voice tag, and SRT `[Name]: `."""
        lines = self.lines.copy()
        for text, _, _, speaker in self._attributed():
            for index, line in text.items():
                lines[index] = line
            if speaker:
                first, name = min(text), self.shown[speaker]
                lines[first] = (f"<v {name}>" if self.vtt else f"[{name}]: ") + text[first]
        return "".join(lines)

    def cues(self) -> Iterator[Cue]:
        """As plain text, without styling or placement."""
        for lines, start, end, speaker in self._attributed():
            text = "\n".join(line.strip() for line in lines.values())
            if kept := LABEL.match(text):
                speaker, text = self._plain(kept[kept.lastindex or 0]), text[kept.end() :]
            yield Cue(start, end, self._plain(text).strip(), speaker)

    def _plain(self, text: str) -> str:
        return html.unescape(VTT_TAG.sub("", text)) if self.vtt else SRT_TAG.sub("", text)
