"""Adding speakers to a transcript: the results of Whisper and its ports, or subtitles."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from ubmfast.io.attribution import Attribution
from ubmfast.io.captions import captions
from ubmfast.io.cues import dialogue_lines, srt_lines, vtt_lines
from ubmfast.io.diarizations import are_several, as_turns
from ubmfast.io.segments import LISTS, Item, as_mapping, label_items, times
from ubmfast.io.splitting import split_segments
from ubmfast.io.subtitles import Subtitles, is_vtt
from ubmfast.storage.files import PathLike, check_size, read_text

TextFormat = Literal["json", "srt", "vtt", "txt"]
CUE_WRITERS = {"srt": srt_lines, "vtt": vtt_lines, "txt": dialogue_lines}
TEXT_FORMATS = ("json", *CUE_WRITERS)
NO_TIMES = f"this transcript has no timed text ({', '.join(LISTS)}); transcribe it again with timestamps"


def read_transcript(path: PathLike) -> str:
    """UTF-8, but for whisper.cpp's JSON: there a token may hold part of a character, which becomes U+FFFD."""
    check_size(path)
    data = Path(path).read_bytes()
    is_whisper_cpp = b'"transcription"' in data and b'"systeminfo"' in data
    return data.decode("utf-8-sig", "replace") if is_whisper_cpp else read_text(path)


def format_of(text: str) -> TextFormat:
    return "json" if text.lstrip().startswith(("{", "[")) else "vtt" if is_vtt(text) else "srt"


def _lists(result: Item) -> list[str]:
    return [name for name in LISTS if isinstance(result.get(name), list | tuple | Iterator)]


def _is_batch(items: list[Any]) -> bool:
    """Whether they are whole results. Segments may hold `words` too, but have times of their own."""
    fields = [as_mapping(item) or {} for item in items]
    return not any(map(times, fields)) and any(map(_lists, fields))


def _label_result(result: Item, attribution: Attribution, split: bool) -> Item:
    labelled = {name: label_items(result[name], attribution) for name in _lists(result)}
    items = [item for found in labelled.values() for item in found]
    if not labelled or (items and not any(times(item) or "speaker" in item or item.get("words") for item in items)):
        raise ValueError(NO_TIMES)
    if split and (name := next(iter(labelled))) not in ("words", "word_segments"):
        labelled[name] = split_segments(labelled[name], labelled.get("words", []), attribution)
    # WhisperX's vectors go by the old labels, which may now mean other people.
    return {name: value for name, value in result.items() if name != "speaker_embeddings"} | labelled


def _label_data(transcript: Any, attribution: Attribution, split: bool) -> Item | list[Item]:
    if (result := as_mapping(transcript)) is not None:
        return _label_result(result, attribution, split)
    if isinstance(transcript, bytes) or not isinstance(transcript, Iterable):
        raise TypeError(f"a transcript is text, a path, a result or its segments, not {type(transcript).__name__}")
    items = list(transcript)
    if len(items) == 2 and isinstance(items[0], Iterator | list):  # faster-whisper's pair of segments and information
        items = list(items[0]) if hasattr(items[1], "language") else items
    if _is_batch(items):
        return [_label_result(as_mapping(each) or {}, attribution, split) for each in items]
    segments: list[Item] = _label_result({"segments": items}, attribution, split)["segments"]
    return segments


def _longest_stretches(labelled: Item | list[Item]) -> list[Item]:
    if isinstance(labelled, dict):
        return next((labelled[name] for name in _lists(labelled) if labelled[name]), [])
    if not _is_batch(labelled):
        return labelled
    if len(labelled) > 1:
        raise ValueError(f"subtitles and dialogue hold one transcript, and this is a batch of {len(labelled)}")
    return _longest_stretches(labelled[0])


def _json(data: Any) -> str:
    def as_number(value: Any) -> Any:  # numpy's numbers and torch's tensors
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(data, ensure_ascii=False, default=as_number) + "\n"


def attribute(transcript: Any, attribution: Attribution, format: str | None = None, split: bool | None = None) -> Any:
    """`label`, with an attribution whose counts the caller can read afterwards."""
    if format not in (None, *TEXT_FORMATS):
        raise ValueError(f"no transcript format {format!r}; choose from {', '.join(TEXT_FORMATS)}")
    if isinstance(transcript, str):
        transcript = transcript.removeprefix("\ufeff")
        given = format_of(transcript)
        format = format or given
        if given != "json":
            subtitles = Subtitles(transcript, attribution)
            if format == given:
                return subtitles.labelled()
            if format == "json":
                segments = [{k: v for k, v in cue._asdict().items() if v is not None} for cue in subtitles.cues()]
                return _json({"segments": segments})
            return "".join(CUE_WRITERS[format](cue for cue in subtitles.cues() if cue.text))
        try:
            transcript = json.loads(transcript, strict=False)  # whisper.cpp does not escape tabs or line breaks
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"not valid JSON ({error})") from None
    labelled = _label_data(transcript, attribution, format in CUE_WRITERS if split is None else split)
    if format in CUE_WRITERS:
        return "".join(CUE_WRITERS[format](captions(_longest_stretches(labelled))))
    return _json(labelled) if format else labelled


def label(transcript: Any, turns: Any, *, format: TextFormat | None = None, split: bool | None = None) -> Any:
    """A copy of a transcript with the speaker of each segment, word and cue.

    `transcript` is a result of Whisper, WhisperX, whisper.cpp, faster-whisper or transformers, its segments, or a batch
    of results; these come back as dicts and lists. JSON, SRT or WebVTT, as text or as a `Path`, comes back as text.

    `turns` is a `Result` or its turns, an RTTM file, a pyannote `Annotation` or WhisperX's table. For a batch of
    different recordings, give a list with one of these for each.

    `format` asks for text in that format; "txt" is dialogue. `split` cuts each segment where the speaker of its words
    changes. It is on by default only where segments become cues or dialogue, which can name just one speaker.
    """
    if are_several(turns):
        if isinstance(transcript, str | os.PathLike | Mapping) or len(transcript := list(transcript)) != len(turns):
            raise ValueError(f"the turns of {len(turns)} recordings need a batch of as many transcripts")
        return [label(*pair, format=format, split=split) for pair in zip(transcript, turns, strict=True)]
    if isinstance(transcript, os.PathLike):
        transcript = read_transcript(transcript)
    return attribute(transcript, Attribution(as_turns(turns)), format, split)
