"""Changing what a result's speakers are called: from its own labels to places, and from those to an archive's."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ubmfast.archives.store import Voice
from ubmfast.recordings.result import Result
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.stream.events import Change, Event, Overlap, Turn


def _renamed(result: Result, names: Mapping[str, str]) -> Iterator[Event]:
    before = ""  # the last turn's speaker, under the old name
    for event in result.events:
        if not isinstance(event, Change | Turn | Overlap):
            yield event
            continue
        was_merged = event.speaker != before and names[event.speaker] == names.get(before)
        if not (isinstance(event, Change) and was_merged):
            yield replace(event, speaker=names[event.speaker])
        before = event.speaker if isinstance(event, Turn) else before


def with_places(result: Result) -> tuple[Result, list[str]]:
    """The result with "0", "1" and so on for its speakers, and what these were called."""
    speakers = list(dict.fromkeys(each.speaker for each in result.events if isinstance(each, Change | Turn | Overlap)))
    places = {speaker: str(place) for place, speaker in enumerate(speakers)}
    return replace(result, events=tuple(_renamed(result, places))), speakers


def with_labels(placed: Result, voices: list[Voice], model: str) -> Result:
    voiceprints: dict[str, Voiceprint] = {}
    for voice in voices:
        if len(voice.vector):
            heard = Voiceprint(voice.vector.astype(np.float64), voice.seconds, model)
            voiceprints[voice.speaker] = heard + voiceprints[voice.speaker] if voice.speaker in voiceprints else heard
    events = _renamed(placed, {voice.place: voice.speaker for voice in voices})
    return replace(placed, events=tuple(events), voiceprints=voiceprints)
