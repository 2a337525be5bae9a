"""Choosing a programme and a track by what they are, whichever came first down the wire."""

from dataclasses import dataclass
from typing import NamedTuple

import av
from av.container import InputContainer

from ubmfast.audio.source import AudioError, Selection


@dataclass(frozen=True)
class Programme:
    number: int | None  # None for a container that has no programmes
    name: str
    tracks: list[av.AudioStream]  # in the order of the programme's own table
    streams: list[av.stream.Stream]

    def __str__(self) -> str:
        return f"{self.number} ({self.name})" if self.name else str(self.number)


class Choice(NamedTuple):
    programme: int
    track: int  # within it
    was_alone: bool  # a lone programme may be renumbered, as when a spare encoder takes over


def programmes(container: InputContainer) -> list[Programme]:
    """Lowest number first."""
    listed = [(p.id, p.metadata.get("service_name", "").strip(), list(p.streams)) for p in container.programs]
    if container.format.name != "mpegts" or not listed:
        return [Programme(None, "", list(container.streams.audio), list(container.streams))]
    return [
        Programme(number, name, [stream for stream in streams if isinstance(stream, av.AudioStream)], streams)
        for number, name, streams in sorted(listed, key=lambda entry: entry[0])
    ]


def find_programme(found: list[Programme], wanted: int | str) -> Programme | None:
    """By its number, or else by its name in any case."""
    matches = [each for each in found if str(each.number) == str(wanted).strip()] or [
        each for each in found if each.name and each.name.casefold() == str(wanted).strip().casefold()
    ]
    if len(matches) > 1:
        raise ValueError(f"several programmes are called {wanted}; choose by number from {listing(matches)}")
    return matches[0] if matches else None


def listing(found: list[Programme]) -> str:
    return ", ".join(map(str, found))


def choose(found: list[Programme], selection: Selection, known: Choice | None) -> tuple[Programme, int]:
    """The programme, and the track within it. An earlier choice holds, so that the station never changes."""
    track = selection.track or 0
    if selection.program is not None:
        if found[0].number is None:
            raise ValueError(f"there is no programme {selection.program}; only MPEG-TS has programmes")
        programme = find_programme(found, selection.program)
        if not programme and known and not any(each.name for each in found):  # names come later than audio
            programme = find_programme(found, known.programme)
        if not programme:
            raise ValueError(f"there is no programme {selection.program}; it has {listing(found)}")
        found = [programme]
    elif known:
        if programme := find_programme(found, known.programme):
            found, track = [programme], known.track
        elif len(found) > 1 or not known.was_alone:
            raise ValueError(f"programme {known.programme} is gone; there are {listing(found)}")
    tracks = [(each, index) for each in found for index in range(len(each.tracks))]
    if not tracks:
        raise AudioError("there is no audio track")
    if not 0 <= track < len(tracks):
        raise ValueError(f"there is no audio track {track}; it has {len(tracks)}, counted from 0")
    return tracks[track]
