"""The segments and words of Whisper and its ports: their times, their text, and adding speakers to them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from ubmfast.io.attribution import Attribution
from ubmfast.io.cues import is_unspaced

# Where Whisper, WhisperX, whisper.cpp and transformers keep their timed text, the longest stretches first.
LISTS = ("segments", "transcription", "chunks", "words", "word_segments")
PARTS = ("words", "tokens", "chars")  # of a segment
SPECIAL_TOKEN = re.compile(r"\[_\w+\]|<\|.*\|>")

Item = dict[str, Any]  # a segment, a word or a token


def as_mapping(value: Any) -> Item | None:
    """A shallow copy of the fields of a mapping, a dataclass, a named tuple or a pydantic model."""
    if isinstance(value, dict | Mapping):
        return dict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    for method in ("_asdict", "model_dump"):
        if hasattr(value, method):
            return dict(getattr(value, method)())
    return None


def times(item: Item) -> tuple[float, float] | None:
    """Seconds, if it has a start or an end."""
    unit, pair = 1, item.get("timestamp", (item.get("start"), item.get("end")))
    if isinstance(item.get("offsets"), dict):
        unit, pair = 1000, (item["offsets"].get("from"), item["offsets"].get("to"))
    try:
        start, end = pair
        known = [float(time) / unit for time in (start, end) if time is not None and math.isfinite(float(time))]
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{str(pair)[:60]} is not a start and an end; write seconds as numbers, as in 12.5") from None
    return (known[0], known[-1]) if known else None


def text_of(item: Item) -> str:
    text = str(item.get("text") or item.get("word") or item.get("char") or "")
    return "" if SPECIAL_TOKEN.fullmatch(text) else text


def parts_of(segment: Item) -> list[str]:
    """Which of `PARTS` it has as items. Whisper's own `tokens` are bare numbers."""
    lists = (name for name in PARTS if isinstance(segment.get(name), list | tuple) and segment[name])
    return [name for name in lists if name == "words" or isinstance(segment[name][0], Mapping)]


def _with_speaker(item: Item, speaker: str | None) -> Item:
    if speaker:
        item["speaker"] = speaker
    else:
        item.pop("speaker", None)  # one from an earlier run would mean someone else now
    return item


def _whole_words(tokens: Iterable[Item]) -> list[list[Item]]:
    """whisper.cpp's tokens, grouped into words. Punctuation and special tokens join the word before them."""
    words: list[list[Item]] = []
    has_text = False
    for token in tokens:
        first = text_of(token)[:1]
        if not words or (has_text and (first.isspace() or (first.isalpha() and is_unspaced(first)))):
            words.append([])
        words[-1].append(token)
        has_text = has_text or bool(first)
    return words


def _label_tokens(tokens: list[Item], attribution: Attribution, speaker: str | None) -> list[Item]:
    labelled = []
    for word in _whole_words(tokens):
        # Punctuation is timed across the pause that follows it, which would pull the word to the next speaker.
        spoken = (token for token in word if any(map(str.isalnum, text_of(token))))
        if known := list(filter(None, map(times, spoken))):
            speaker = attribution.speaker(known[0][0], known[-1][1], speaker)
        labelled += [_with_speaker(dict(token), speaker) for token in word]
    return labelled


def label_items(items: Iterable[Any], attribution: Attribution, speaker: str | None = None) -> list[Item]:
    """Copies with a speaker. An item with no times takes that of the one before it, or of the segment that holds it."""
    labelled = []
    for given in items:
        if (item := as_mapping(given)) is None:
            raise ValueError(f"{str(given)[:60]!r} is not a segment or a word")
        if span := times(item):
            # Where two speak at once, a word goes on with its sentence, but a whole segment is the newcomer's.
            is_word = len(text_of(item).split()) == 1
            speaker = attribution.speaker(*span, speaker if is_word else None)
        for name in parts_of(item):
            item[name] = (_label_tokens if name == "tokens" else label_items)(item[name], attribution, speaker)
        labelled.append(_with_speaker(item, speaker))
    return labelled
