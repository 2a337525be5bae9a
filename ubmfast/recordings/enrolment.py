"""The ways in which people give a bank their audio, each as clips of one named person."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ubmfast.audio.folders import find_audio
from ubmfast.audio.names import shown
from ubmfast.audio.opening import Audio
from ubmfast.io.attribution import undisturbed
from ubmfast.io.diarizations import as_turns, turns_of
from ubmfast.io.rttm import read_turns
from ubmfast.recordings.excerpts import RATE, excerpts, time_range
from ubmfast.recordings.inputs import recordings
from ubmfast.speakers.gallery import rttm_field
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.stream.events import Turn, is_label


class Clip(NamedTuple):
    name: str
    audio: Audio | Voiceprint
    sample_rate: int | None
    origin: str  # for messages


def origin_of(audio: object) -> str:
    return shown(os.fspath(audio)) if isinstance(audio, str | os.PathLike) else "the audio"


def _is_folder(audio: object) -> bool:
    return isinstance(audio, str | os.PathLike) and audio != "-" and os.path.isdir(audio)


def of_one_person(
    name: str, sources: Iterable[Any], sample_rate: int | None, start: float | None, end: float | None
) -> Iterator[Clip]:
    sources = [each for source in sources for each in (find_audio(source) if _is_folder(source) else [source])]
    if (start, end) == (None, None):
        yield from (Clip(name, source, sample_rate, origin_of(source)) for source in sources)
    elif len(sources) > 1 or isinstance(sources[0], Voiceprint):
        raise ValueError("a time range is for one recording")
    else:
        yield Clip(name, time_range(sources[0], sample_rate, start, end), RATE, origin_of(sources[0]))


def of_folder(folder: Any) -> Iterator[Clip]:
    """Each folder in it, and each file that lies directly in it, is named after a person."""
    for path in find_audio(folder):
        first, *deeper = path.relative_to(folder).parts
        yield Clip(first if deeper else path.stem, path, None, origin_of(path))


def _with_turns(audio: Any, turns: Any) -> Iterator[tuple[Any, list[Turn]]]:
    stored = read_turns(Path(turns)) if isinstance(turns, str | os.PathLike) else None
    if not _is_folder(audio):
        is_named = stored is not None and isinstance(audio, str | os.PathLike)
        yield audio, turns_of(stored or {}, audio) if is_named else as_turns(turns)
    elif stored is None:
        raise ValueError("the turns of a folder of recordings must be an RTTM file, or a folder of them")
    else:
        sources = {rttm_field(name): Path(path) for name, path in recordings([os.fspath(audio)]).items()}
        if missing := stored.keys() - sources.keys():
            raise ValueError(f"{audio}: has no recording {min(missing)}, of which {turns} has turns")
        yield from ((sources[name], found) for name, found in stored.items())


def of_turns(
    audio: Any, sample_rate: int | None, turns: Any, names: Mapping[str, str] | None, known: Iterable[str]
) -> Iterator[Clip]:
    """What each speaker says while nobody else speaks: those in `names`, under these, or else all who have a name."""
    spelt = {rttm_field(name): name for name in known}  # RTTM writes Anna Lee as Anna_Lee
    chosen = None if names is None else {rttm_field(speaker): name for speaker, name in names.items()}

    def name_of(speaker: str) -> str | None:
        if chosen is not None:
            return chosen.get(rttm_field(speaker))
        return None if is_label(speaker) or speaker in ("unknown", "<NA>") else spelt.get(speaker, speaker)

    for source, found in _with_turns(audio, turns):
        if wanted := [turn for turn in undisturbed(found) if name_of(turn.speaker)]:
            for speaker, samples in excerpts(source, sample_rate, wanted).items():
                yield Clip(str(name_of(speaker)), samples, RATE, f"{origin_of(source)}, the turns of {speaker}")
