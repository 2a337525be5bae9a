"""The output formats. Each turns events into lines as they come, so a live stream can be written too."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass

from ubmfast.audio.source import Notice
from ubmfast.speakers.gallery import rttm_field
from ubmfast.stream.events import Event, Overlap, Turn, speaking_time

SCHEMA_VERSION = 1

Records = Iterable[Event | Notice]
Stamp = Callable[[float], Mapping[str, float | str]]  # other clocks' readings at a stream time


def _turns(events: Records) -> Iterator[Turn]:
    """Times are rounded once, here, so that onset plus duration is exactly the next turn's onset."""
    for event in events:
        if isinstance(event, Turn) and round(event.end, 3) > round(event.start, 3):
            yield Turn(round(event.start, 3), round(event.end, 3), event.speaker)


def one_line(text: str) -> str:
    return re.sub(r"[^\S ]", " ", text)


def cue_text(text: str) -> str:
    """Text that stays text in a WebVTT cue."""
    return html.escape(one_line(text), quote=False)


def _rttm(recording: str, events: Records, stamp: Stamp | None = None) -> Iterator[str]:
    for turn in _turns(events):
        times = f"{turn.start:.3f} {turn.duration:.3f}"
        yield f"SPEAKER {rttm_field(recording)} 1 {times} <NA> <NA> {rttm_field(turn.speaker)} <NA> <NA>\n"


def _jsonl(recording: str, events: Records, stamp: Stamp | None = None) -> Iterator[str]:
    yield json.dumps({"type": "header", "schema": SCHEMA_VERSION, "recording": recording}) + "\n"
    for event in events:
        time = event.start if isinstance(event, Turn | Overlap) else event.time
        fields = asdict(event) | dict(stamp(time) if stamp else {})
        fields = {name: round(value, 6) if isinstance(value, float) else value for name, value in fields.items()}
        yield json.dumps({"type": type(event).__name__.lower(), **fields}) + "\n"


def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _row(delimiter: str, *cells: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(_cell(one_line(cell)) for cell in cells)
    return line.getvalue()


def _csv(recording: str, events: Records, stamp: Stamp | None = None) -> Iterator[str]:
    yield "recording,start,end,speaker\n"
    for turn in _turns(events):
        yield _row(",", recording, f"{turn.start:.3f}", f"{turn.end:.3f}", turn.speaker)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"


def _vtt(recording: str, events: Records, stamp: Stamp | None = None) -> Iterator[str]:
    yield "WEBVTT\n"
    for turn in _turns(events):
        name = cue_text(turn.speaker)
        yield f"\n{_clock(turn.start)} --> {_clock(turn.end)}\n<v {name}>{name}\n"


def _audacity(recording: str, events: Records, stamp: Stamp | None = None) -> Iterator[str]:
    for turn in _turns(events):
        yield f"{turn.start:.3f}\t{turn.end:.3f}\t{one_line(turn.speaker)}\n"


def _summary(recording: str, events: Records, stamp: Stamp | None = None) -> Iterator[str]:
    yield "recording\tspeaker\tseconds\tshare\n"
    seconds = speaking_time(_turns(events))
    total = sum(seconds.values())
    for speaker, spoken in seconds.items():
        yield _row("\t", recording, speaker, f"{spoken:.1f}", f"{spoken / total:.1%}")


@dataclass(frozen=True)
class Format:
    suffix: str
    lines: Callable[..., Iterator[str]]  # of the recording's name, its events and, optionally, a Stamp
    names_recording: bool  # whether several recordings can share a file
    heading_lines: int = 0  # that only the first of them writes


FORMATS = {
    "rttm": Format(".rttm", _rttm, True),
    "jsonl": Format(".jsonl", _jsonl, True),
    "csv": Format(".csv", _csv, True, heading_lines=1),
    "vtt": Format(".vtt", _vtt, False, heading_lines=1),
    "audacity": Format(".txt", _audacity, False),
    "summary": Format(".tsv", _summary, True, heading_lines=1),
}
