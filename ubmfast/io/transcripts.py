"""Adding speakers to a transcript: the JSON of Whisper and its ports, or subtitles."""

import json
import math
from collections.abc import Iterable
from typing import Any, TypeVar

from ubmfast.io.attribution import Attribution
from ubmfast.io.subtitles import label_subtitles
from ubmfast.stream.events import Turn

# Where Whisper, WhisperX, whisper.cpp and transformers keep their timed text.
LISTS = ("segments", "words", "word_segments", "transcription", "chunks")

Transcript = TypeVar("Transcript", str, dict[str, Any], list[Any])


def _times(item: dict[str, Any]) -> tuple[float, float] | None:
    unit, pair = 1.0, item.get("timestamp", (item.get("start"), item.get("end")))
    if isinstance(item.get("offsets"), dict):
        unit, pair = 1e-3, (item["offsets"].get("from"), item["offsets"].get("to"))
    if not (isinstance(pair, list | tuple) and len(pair) == 2) or any(isinstance(t, str | list | dict) for t in pair):
        raise ValueError(f"{str(pair)[:60]} is not a start and an end; write seconds as numbers, as in 12.5")
    known = [float(time) * unit for time in pair if time is not None and abs(time) < math.inf]
    return (known[0], known[-1]) if known else None


def _label_items(items: list[Any], attribution: Attribution, speaker: str | None = None) -> list[Any]:
    """An item with no times takes the speaker of the one before it, or of the segment that holds it."""
    labelled = []
    for item in items:
        if not isinstance(item, dict):
            raise ValueError(f"{str(item)[:60]!r} is not a segment or a word")
        if times := _times(item):
            speaker = attribution.speaker(*times)
        labelled.append({**item, "speaker": speaker} if speaker else dict(item))
        if isinstance(item.get("words"), list):
            labelled[-1]["words"] = _label_items(item["words"], attribution, speaker)
    return labelled


def attribute(transcript: Transcript, attribution: Attribution) -> Transcript:
    if isinstance(transcript, list):
        return _label_items(transcript, attribution)
    if isinstance(transcript, dict):
        lists = [name for name in LISTS if isinstance(transcript.get(name), list)]
        if not lists:
            raise ValueError(f"this JSON has no timed text: none of {', '.join(LISTS)}")
        return transcript | {name: _label_items(transcript[name], attribution) for name in lists}
    if not transcript.lstrip().startswith(("{", "[")):
        return label_subtitles(transcript, attribution)
    try:
        parsed = json.loads(transcript)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON ({error})") from None
    return json.dumps(attribute(parsed, attribution), ensure_ascii=False) + "\n"


def label(transcript: Transcript, turns: Iterable[Turn]) -> Transcript:
    """A copy of a Whisper result, or of JSON, SRT or WebVTT text, with the speaker of each segment, word and cue."""
    return attribute(transcript, Attribution(turns))
