"""An archive's voice index: one label for a person across its recordings, and where else a voice speaks."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Self

import numpy as np

from ubmfast.archives.hearing import Hearing
from ubmfast.archives.labels import with_labels, with_places
from ubmfast.archives.people import People
from ubmfast.archives.search import Appearance, search
from ubmfast.archives.store import Store, Voice
from ubmfast.audio.opening import Audio
from ubmfast.recordings.batch import Outcome, segment_all
from ubmfast.recordings.inputs import recordings as named_files
from ubmfast.recordings.result import Result
from ubmfast.speakers.gallery import new_name, rttm_field
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.storage.files import PathLike
from ubmfast.stream.events import is_label

Recordings = PathLike | Iterable[PathLike] | Mapping[str, PathLike]


class VoiceIndex:
    """The voices of many recordings, in a file that holds no audio. With no path, it lasts until it is closed.

    A label that has been given out is changed only by `merge` and `rename`. Use an index from one thread; several
    processes may have its file open.
    """

    def __init__(self, path: PathLike | None = None, *, create: bool = False) -> None:
        self.path = None if path is None else Path(path).absolute()
        self._store = Store(self.path, create or path is None)
        self._people: People | None = None  # read when they are first needed
        self._changes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, recording: str) -> bool:
        with self._store.transaction():
            return self._store.has(recording)

    def close(self) -> None:
        self._store.close()

    def segment_all(
        self, recordings: Recordings, executor: Executor | None = None, *, again: bool = False, **options: Any
    ) -> Iterator[tuple[str, Outcome]]:
        """Each recording's id, with its linked result or the error that it met.

        `recordings` is a folder, some files, or files by id. `options` are those of `segment`, and `offline` is
        implied. A file that is in the index, unchanged and with the same options, is not heard unless `again` is set;
        its result then has no curves to plot.
        """
        if isinstance(recordings, str | os.PathLike):
            recordings = [recordings]
        files = recordings if isinstance(recordings, Mapping) else named_files([os.fspath(each) for each in recordings])
        hearing = Hearing(options)
        jobs = {name: hearing.job(file) for name, file in files.items()}
        with self._store.transaction():
            hearing.check(self._store)
            unheard = {name for name, job in jobs.items() if again or job is None or job != self._store.job(name)}
        paths = [file for name, file in files.items() if name in unheard]
        outcomes = segment_all(paths, executor, **options | {"offline": True})

        def outcome(name: str) -> Outcome:
            if name not in unheard:
                return self.result(name)
            _, heard = next(outcomes)
            return self._link(name, heard, hearing, jobs[name]) if isinstance(heard, Result) else heard

        return ((name, outcome(name)) for name in files)

    def link(self, recording: str, result: Result, **options: Any) -> Result:
        """Add a result under an id, and return it with the archive's labels. `options` name the models that made it."""
        return self._link(recording, result, Hearing(options), None)

    def _link(self, recording: str, result: Result, hearing: Hearing, job: str | None) -> Result:
        if any(voiceprint.model != hearing.fingerprint for voiceprint in result.voiceprints.values()):
            raise ValueError("this result was made with another model; give its preset, model or voice_model")
        placed, speakers = with_places(result)
        store, people, self._people = self._store, self._people, None  # if this fails, they are read again
        with store.transaction(writing=True):
            hearing.claim(store)
            if people is None or self._changes != store.outside_changes():
                people, self._changes = People(hearing.space, store.voices()), store.outside_changes()
            voices = earlier = list(store.voices(recording))
            if job is None or job != store.job(recording):
                voices = self._identified(recording, result, speakers, people)
                store.put(recording, job, placed, voices)
                people.add(voices)
                people.add(earlier, -1)  # only now, so that a recording that is heard again finds its labels
        self._people = people
        return with_labels(placed, voices, hearing.fingerprint)

    def _identified(self, recording: str, result: Result, speakers: list[str], people: People) -> list[Voice]:
        """A voice for each speaker, in order of appearance. Those whom a bank has named keep their names."""
        seconds = result.speaking_time
        vectors = np.zeros((len(speakers), people.space.width), np.float32)
        for vector, speaker in zip(vectors, speakers, strict=True):
            if speaker in result.voiceprints:
                vector[:] = result.voiceprints[speaker].vector
        voices = []
        for place, (speaker, person) in enumerate(zip(speakers, people.match(vectors, speakers), strict=True)):
            from_bank = not is_label(speaker)
            label = speaker if from_bank else person or self._store.new_label()
            voices.append(Voice(recording, str(place), label, from_bank, seconds.get(speaker, 0.0), vectors[place]))
        return voices

    def result(self, recording: str) -> Result:
        """A recording's linked result, by its id."""
        with self._store.transaction():
            model = str(self._store.model()[0])
            return with_labels(self._store.result(recording), list(self._store.voices(recording)), model)

    def edition(self, recording: str) -> str:
        """Text that changes when the recording's labels are corrected, so that what was written from them is stale."""
        with self._store.transaction():
            return self._store.edition(recording)

    def find(
        self,
        clip: Audio | Voiceprint,
        sample_rate: int | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        threshold: float | None = None,
        force: bool = False,
        **options: Any,
    ) -> list[Appearance]:
        """Where the voice of a clip speaks, best first. A clip that holds several people is refused, unless forced.

        `threshold` is the least score that is listed. `options` name the models, if their files have moved.
        """
        with self._store.transaction():
            if (hearing := Hearing.of(self._store, options)) is None:
                return []
        voiceprint = hearing.voiceprint(clip, sample_rate, start, end, alone=not force)
        with self._store.transaction():
            return search(self._store, hearing.space, voiceprint.vector, threshold)

    def find_speaker(self, speaker: str, *, threshold: float | None = None, **options: Any) -> list[Appearance]:
        """Where a label or a name speaks, and where that voice may speak under other labels, best first."""
        with self._store.transaction():
            speaker = self._known(speaker)
            vectors = [voice.vector for voice in self._store.voices() if voice.speaker == speaker]
            if not any(vector.any() for vector in vectors) or (hearing := Hearing.of(self._store, options)) is None:
                raise ValueError(f"{self.path}: no voiceprint of {speaker} is kept")
            return search(self._store, hearing.space, np.sum(vectors, axis=0, dtype=np.float64), threshold, speaker)

    def speakers(self) -> list[tuple[str, float, int]]:
        """Each label or name with its seconds and its number of recordings, the longest first."""
        with self._store.transaction():
            return self._store.speakers()

    def _known(self, speaker: str) -> str:
        """As it is stored, given that or its form in RTTM."""
        for known, _, _ in self._store.speakers():
            if rttm_field(known) == rttm_field(speaker):
                return known
        raise ValueError(f"{self.path}: there is no speaker {speaker!r}")

    def merge(self, gone: str, kept: str) -> None:
        """Two speakers were one person, who is from now on `kept`."""
        with self._store.transaction(writing=True):
            if (gone := self._known(gone)) == (kept := self._known(kept)):
                raise ValueError("merging needs two different speakers")
            self._store.relabel(gone, kept)
        self._people = None

    def rename(self, old: str, new: str) -> None:
        with self._store.transaction(writing=True):
            old = self._known(old)
            others = [speaker for speaker, _, _ in self._store.speakers() if speaker != old]
            if (new := new_name(new, others)) in others:
                raise ValueError(f"{self.path}: there is already a speaker {new!r}; merge the two if they are one")
            self._store.relabel(old, new)
        self._people = None

    def forget(self, speaker: str) -> None:
        """Erase a speaker's voiceprints and any name. Their turns stay, under a label, and are never found again."""
        with self._store.transaction(writing=True):
            self._store.erase(self._known(speaker))
        self._people = None
