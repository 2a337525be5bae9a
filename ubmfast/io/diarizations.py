"""Speaker turns, in any of the forms in which diarizers hand them out."""

import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ubmfast.io.rttm import read_rttm
from ubmfast.speakers.gallery import rttm_field
from ubmfast.storage.files import PathLike
from ubmfast.stream.events import Turn

FORMS = "a Result, its turns, an RTTM file, a pyannote Annotation, or a table with start, end and speaker"


def _turn(row: Any) -> Turn:
    try:
        if isinstance(row, Mapping):
            row = row["start"], row["end"], row["speaker"]
        start, end, speaker = (row.start, row.end, row.speaker) if hasattr(row, "speaker") else row
        turn = Turn(float(start), float(end), str(speaker))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError(f"{str(row)[:60]!r} is not a turn; give {FORMS}") from None
    if not (math.isfinite(turn.duration) and turn.duration >= 0):
        raise ValueError(f"a turn of {turn.speaker} runs from {turn.start} to {turn.end}")
    return turn


def are_several(diarizations: Any) -> bool:
    """Whether it is a list of whole diarizations, and not a list of turns."""

    def is_whole(each: Any) -> bool:
        if isinstance(each, list | tuple):
            return all(isinstance(turn, Turn) for turn in each)
        marks = "turns", "itertracks", "exclusive_speaker_diarization", "columns", "__fspath__"
        return isinstance(each, str) or any(hasattr(each, mark) for mark in marks)

    return isinstance(diarizations, list | tuple) and bool(diarizations) and all(map(is_whole, diarizations))


def as_turns(diarization: Any) -> list[Turn]:
    """The turns of one recording. No other package is imported: its types are known by their attributes."""
    if isinstance(diarization, str | os.PathLike):
        diarization = read_rttm(diarization)
    if isinstance(diarization, Mapping):  # turns by recording, as `read_rttm` gives them
        if len(diarization) > 1:
            raise ValueError(f"give the turns of one recording, and not of {len(diarization)}")
        diarization = next(iter(diarization.values()), [])
    # pyannote 4 makes the exclusive annotation for this very use.
    diarization = getattr(diarization, "exclusive_speaker_diarization", diarization)
    if hasattr(diarization, "itertracks"):
        rows = [(span.start, span.end, speaker) for span, _, speaker in diarization.itertracks(yield_label=True)]
    elif hasattr(diarization, "columns"):
        rows = diarization.to_dict("records")
    else:
        rows = getattr(diarization, "turns", diarization)
    if not isinstance(rows, Iterable):
        raise TypeError(f"turns must be {FORMS}, not {type(diarization).__name__}")
    return [_turn(row) for row in rows]


def turns_of(
    recordings: Mapping[str, list[Turn]], file: PathLike, recording: str | None = None, hint: str = ""
) -> list[Turn]:
    """The turns of the `recording` with that id. By default it is the only one, or the one named after the `file`."""
    if recording is not None:
        matches = [name for name in recordings if name == rttm_field(recording)]
    elif len(recordings) <= 1:
        return next(iter(recordings.values()), [])
    else:
        # An id may hold folders, and whisper.cpp calls the transcript of news.wav news.wav.json.
        path = Path(file).absolute().with_suffix("")
        paths = tuple(rttm_field(each.as_posix()) for each in (path, path.with_suffix("")))
        matches = [name for name in recordings if any(each.endswith(f"/{name}") for each in paths)]
        stems = {each.rpartition("/")[2] for each in paths}
        matches = matches or [name for name in recordings if name.rpartition("/")[2] in stems]
    if len(matches) != 1:
        some = ", ".join(list(matches or recordings)[:3])
        raise ValueError(f"{file}: the RTTM has {len(recordings)} ids, such as {some}, and no single one fits{hint}")
    return recordings[matches[0]]
