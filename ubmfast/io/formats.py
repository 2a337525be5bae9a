"""The output formats. Most turn events into lines as they come, so a live stream can be written too."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from ubmfast.audio.names import printable
from ubmfast.audio.source import Notice
from ubmfast.io.cues import Cue, one_line, srt_lines, srt_name, vtt_lines
from ubmfast.io.textgrid import textgrid_lines
from ubmfast.speakers.gallery import rttm_field
from ubmfast.stream.events import CONTENT_KINDS, Event, Overlap, Turn, shares, speaking_time

SCHEMA_VERSION = 1

Records = Iterable[Event | Notice]
Stamp = Callable[[float], Mapping[str, float | str]]  # other clocks' readings at a stream time


def _plain(text: str) -> str:
    return printable(one_line(text))


def _turns(events: Records, kinds: tuple[type[Turn | Overlap], ...] = (Turn, Overlap)) -> Iterator[Turn]:
    """Times are rounded once, here, so that onset plus duration is exactly the next turn's onset."""
    for event in events:
        if isinstance(event, kinds) and round(event.end, 3) > round(event.start, 3):
            yield Turn(round(event.start, 3), round(event.end, 3), _plain(event.speaker))


def as_json(event: Event | Notice, stamp: Stamp | None = None) -> dict[str, Any]:
    """The object of an event's JSON line."""
    found = {field.name: getattr(event, field.name) for field in fields(event)}
    found |= stamp(found["start"] if "start" in found else found["time"]) if stamp else {}
    rounded = {name: round(value, 6) if isinstance(value, float) else value for name, value in found.items()}
    return {"type": type(event).__name__.lower(), **rounded}


def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def table_row(*cells: str, delimiter: str = ",") -> str:
    """A line of CSV, in which users' text stays text."""
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(_cell(_plain(cell)) for cell in cells)
    return line.getvalue()


def _rttm(recording: str, events: Records, *_: object) -> Iterator[str]:
    for turn in _turns(events):
        times = f"{turn.start:.3f} {turn.duration:.3f}"
        yield f"SPEAKER {rttm_field(recording)} 1 {times} <NA> <NA> {rttm_field(turn.speaker)} <NA> <NA>\n"


def _jsonl(recording: str, events: Records, stamp: Stamp | None = None, *_: object) -> Iterator[str]:
    yield json.dumps({"type": "header", "schema": SCHEMA_VERSION, "recording": printable(recording)}) + "\n"
    for event in events:
        yield json.dumps(as_json(event, stamp)) + "\n"


def _json(recording: str, events: Records, stamp: Stamp | None = None, duration: float | None = None) -> Iterator[str]:
    lists: dict[str, list[dict[str, Any]]] = {"turns": [], "events": [], "notices": []}
    for event in events:
        found = as_json(event, stamp)
        lists[{"turn": "turns", "notice": "notices"}.get(found["type"], "events")].append(found)
    heading = {"schema": SCHEMA_VERSION, "recording": printable(recording), "duration": duration}
    yield from json.dumps(heading | lists, indent=1).replace("\n   ", " ").replace("\n  }", " }").splitlines(True)
    yield "\n"


def _csv(recording: str, events: Records, *_: object) -> Iterator[str]:
    yield "recording,start,end,speaker\n"
    for turn in _turns(events):
        yield table_row(recording, f"{turn.start:.3f}", f"{turn.end:.3f}", turn.speaker)


def _vtt(recording: str, events: Records, *_: object) -> Iterator[str]:
    return vtt_lines(Cue(turn.start, turn.end, turn.speaker, turn.speaker) for turn in _turns(events, (Turn,)))


def _srt(recording: str, events: Records, *_: object) -> Iterator[str]:
    return srt_lines(Cue(turn.start, turn.end, srt_name(turn.speaker)) for turn in _turns(events, (Turn,)))


def _textgrid(recording: str, events: Records, stamp: object = None, duration: float | None = None) -> Iterator[str]:
    return textgrid_lines(_turns(events), round(duration or 0, 3))


def _audacity(recording: str, events: Records, *_: object) -> Iterator[str]:
    for turn in _turns(events):
        yield f"{turn.start:.3f}\t{turn.end:.3f}\t{turn.speaker}\n"


def _summary(recording: str, events: Records, _: object = None, duration: float | None = None) -> Iterator[str]:
    """Each line ends with the whole recording's shares of content, so one with no speaker has a line too."""
    yield table_row("recording", "speaker", "seconds", "share", *CONTENT_KINDS, delimiter="\t")
    events = list(events)
    seconds, content = speaking_time(_turns(events, (Turn,))), shares(events, duration) if duration else {}
    heard = [f"{content[kind]:.1%}" if content else "" for kind in CONTENT_KINDS]
    total = sum(seconds.values())
    for speaker, spoken in seconds.items():
        yield table_row(recording, speaker, f"{spoken:.1f}", f"{spoken / total:.1%}", *heard, delimiter="\t")
    if content and not seconds:
        yield table_row(recording, "", "0.0", "0.0%", *heard, delimiter="\t")


@dataclass(frozen=True)
class Format:
    suffix: str
    lines: Callable[..., Iterator[str]]  # of the recording's name, its events and, optionally, a Stamp and its duration
    names_recording: bool  # whether several recordings can share a file
    heading_lines: int = 0  # that only the first of them writes
    needs_end: bool = False  # whether it can be written only once all events are known
    whole_line: str = ".*"  # matches a line that was not cut short


FORMATS = {
    "rttm": Format(".rttm", _rttm, True, whole_line=r"\s*([;#].*|(\S+\s+){8}(<NA>|[\d.]+)(\s+<NA>)?)\s*"),
    "jsonl": Format(".jsonl", _jsonl, True, whole_line=r".*\}\s*"),
    "csv": Format(".csv", _csv, True, heading_lines=1, whole_line=r"(.*,){3}.+"),
    "vtt": Format(".vtt", _vtt, False, heading_lines=1),
    "srt": Format(".srt", _srt, False),
    "audacity": Format(".txt", _audacity, False, whole_line=r".*\t.*\t.+"),
    "json": Format(".json", _json, False, needs_end=True),
    "textgrid": Format(".TextGrid", _textgrid, False, needs_end=True),
    "summary": Format(".tsv", _summary, True, heading_lines=1, needs_end=True),
}
