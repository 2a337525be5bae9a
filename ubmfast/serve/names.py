"""Naming, renaming, merging and forgetting: in the bank, on every running feed, and in the record."""

import time
from contextlib import closing

import numpy as np

from ubmfast.recordings.whole import voiceprints
from ubmfast.serve.alarms import RATE, iso
from ubmfast.serve.box import Box
from ubmfast.serve.hearing import states
from ubmfast.serve.record import UNKNOWN, Fields, Record, Renaming
from ubmfast.serve.recorder import Progress
from ubmfast.serve.station import Station
from ubmfast.speakers import gallery
from ubmfast.speakers.voiceprints import Voiceprint, fingerprint_of
from ubmfast.stream.events import is_label


class Missing(ValueError):
    """There is no such feed, voice or speaker."""


class Unlike(ValueError):
    """The voice does not sound like the speaker whom it would extend."""


class Names:
    """Each change returns the name as the bank spells it."""

    def __init__(self, box: Box) -> None:
        self._box, self._bank = box, box.bank

    def listing(self) -> Fields:
        voices = []
        for feed, station in self._box.stations.items():
            with station.lock:
                if station.hearing.bank is None or not (segmenter := station.feed.segmenter):
                    continue
                heard = segmenter.voiceprints
                if station.speaker and (now := segmenter.voiceprint_of(station.speaker)):
                    heard[station.speaker] = now
                playable = {*station.clips.pcm, station.speaker}
            voices += [
                {"feed": feed, "label": label, "seconds": round(voiceprint.seconds, 1), "clip": label in playable}
                for label, voiceprint in heard.items()
                if is_label(label)
            ]
        with self._box.lock:
            speakers = [{"name": name, "seconds": round(heard.seconds, 1)} for name, heard in self._bank.items()]
        return {"speakers": speakers, "voices": voices}

    def clip(self, feed: str, label: str) -> bytes:
        if not (is_label(label) and (pcm := self._station(feed).clip(label))):
            raise Missing(f"no clip of {label!r} is held")
        return pcm

    def name(self, feed: str, label: str, name: str, force: bool = False) -> str:
        with self._box.lock:
            station, name = self._station(feed), gallery.new_name(name, self._bank)
            if station.hearing.bank is None:
                raise ValueError(
                    f"the preset {station.hearing.preset} does not know voices again, so it takes no names"
                )
            with station.lock:
                segmenter = station.feed.segmenter
                voiceprint = segmenter.voiceprint_of(label) if segmenter and is_label(label) else None
            if voiceprint:
                self._enroll(name, [*self._for_other_models(voiceprint, station.clip(label)), voiceprint], force)
            else:  # the feed no longer has the voice, but its past can still go to someone who is known
                with closing(Record(self._box.config.data)) as record:
                    if not (is_label(label) and record.knows(label, feed)):
                        raise Missing(f"{feed} has no unnamed voice {label!r}")
                if name not in self._bank:
                    raise ValueError(f"{feed} no longer remembers this voice, so it can only be given a known name")
            return self._spread("name", Renaming(label, name, feed))

    def rename(self, name: str, new_name: str) -> str:
        with self._box.lock:
            name, new_name = self._known(name), gallery.new_name(new_name, {})
            if new_name in self._bank:
                raise ValueError(f"there is already a speaker {new_name!r}; merge the two if they are one person")
            self._bank.rename(name, new_name)
            return self._spread("rename", Renaming(name, new_name, None))

    def merge(self, name: str, into: str) -> str:
        with self._box.lock:
            name, into = self._known(name), self._known(into)
            self._bank.merge(name, into)
            return self._spread("merge", Renaming(name, into, None))

    def forget(self, name: str) -> str:
        with self._box.lock:
            name = self._known(name)
            self._bank.forget(name)
            self._spread("forget", Renaming(name, UNKNOWN, None))
            running = {station.hearing.path for station in self._box.stations.values() if station.feed.segmenter}
            for path in set(states(self._box.config.data).glob("*.state")) - running:
                path.unlink()  # of a feed that was removed, so it would never be saved again without the name
            with closing(Record(self._box.config.data)) as record:
                record.sync(empty_log=True)
            return name

    def _enroll(self, name: str, heard: list[Voiceprint], force: bool) -> None:
        try:
            self._bank.enroll(name, *heard, force=force)
        except ValueError as error:
            if "force=True" in str(error):  # the bank's own words are for the command line
                raise Unlike(f"this voice does not sound like {name} as heard so far") from None
            raise

    def _for_other_models(self, own: Voiceprint, pcm: bytes | None) -> list[Voiceprint]:
        """A feed's voiceprint is of its own model. Feeds with other models learn the voice from its clip."""
        found: dict[str, Voiceprint] = {}
        hearings = [station.hearing for station in self._box.stations.values() if station.hearing.bank is not None]
        for voice_model in [hearing.voice_model for hearing in hearings] if pcm else ():
            if (model := fingerprint_of(voice_model or self._bank.model)) not in (own.model, *found):
                found[model] = voiceprints(np.frombuffer(pcm or b"", "<i2"), RATE, self._bank.model, voice_model)[-1]
        return [heard for heard in found.values() if heard.seconds >= gallery.LEAST_SECONDS and heard.vector.any()]

    def _station(self, feed: str) -> Station:
        if not (station := self._box.stations.get(feed)):
            raise Missing(f"there is no feed {feed!r}")
        return station

    def _known(self, name: str) -> str:
        if name not in self._bank:
            raise Missing(f"there is no speaker {name!r}")
        return gallery.new_name(name, {})

    def _spread(self, action: str, renaming: Renaming) -> str:
        stations, recorder = list(self._box.stations.values()), self._box.recorder
        concerned = [station for station in stations if renaming.feed in (None, station.config.name)]
        for station in stations:
            with station.lock:
                if station in concerned and station.hearing.bank is not None and station.feed.segmenter:
                    station.clips.pcm.pop(renaming.old, None)
                    if renaming.new != UNKNOWN:
                        station.feed.segmenter.rename(renaming.old, renaming.new)
                station.refresh()  # on another feed, the same person may be speaking now
        # Only now, when no feed can send another event with the old name.
        recorder.add(renaming)
        recorder.add(Progress(renaming.feed, [{"type": "naming", "action": action, "wall_time": iso(time.time())}]))
        recorder.flush()
        self._box.save(concerned)
        return renaming.new
