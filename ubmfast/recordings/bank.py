"""Enrolling and identifying speakers from their recordings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ubmfast.audio.opening import Audio
from ubmfast.recordings import enrolment
from ubmfast.recordings.enrolment import Clip
from ubmfast.recordings.whole import voiceprints
from ubmfast.speakers.gallery import LEAST_SECONDS, Gallery, Match, new_name
from ubmfast.speakers.guards import SeveralPeople, misfits
from ubmfast.speakers.storing import are_sound
from ubmfast.speakers.voiceprints import Voiceprint

MOST_FAULTS = 10  # that a refusal lists

Heard = list[tuple[str, list[Voiceprint]]]  # each clip's origin, and its voiceprint by each model


class SpeakerBank(Gallery):
    """A file of voiceprints by name, which holds no audio. With `create`, the first `enroll` makes it."""

    def enroll(
        self,
        name: str,
        *audio: Audio | Voiceprint,
        sample_rate: int | None = None,
        start: float | None = None,
        end: float | None = None,
        force: bool = False,
    ) -> None:
        """Create or extend a speaker, from files, folders, arrays with their `sample_rate`, or voiceprints.

        `start` and `end` choose seconds of one recording. Unless forced, nothing is enrolled if some of the audio holds
        several people, or does not sound like the rest or like the speaker so far.
        """
        name = new_name(name, self)  # a bad name is refused before any audio is read
        if not audio:
            raise ValueError("enrolling needs some audio")
        self._enroll(enrolment.of_one_person(name, audio, sample_rate, start, end), force, tolerant=False)

    def enroll_all(
        self,
        audio: Audio,
        turns: Any = None,
        *,
        names: Mapping[str, str] | None = None,
        spellings: Iterable[str] = (),
        sample_rate: int | None = None,
        force: bool = False,
    ) -> list[str]:
        """Enrol several people as `enroll` does, and return the names of those who said enough.

        Give a recording with its `turns`, in any form that `label` takes, or a folder of recordings with their RTTMs.
        All speakers with a name are enrolled, or only those that `names` maps to one. Without turns, `audio` is a
        folder that holds a file or a folder for each person, named after them. RTTM writes a space as `_`; a name
        that is in the bank or in `spellings` gets its spaces back.
        """
        if turns is None and names is not None:
            raise ValueError("choosing a speaker of a recording needs its turns")
        known = [*spellings, *self]
        clips = (
            enrolment.of_folder(audio) if turns is None else enrolment.of_turns(audio, sample_rate, turns, names, known)
        )
        if enrolled := self._enroll(clips, force, tolerant=True):
            return enrolled
        who = " or ".join(names) if names else "any named speaker"
        raise ValueError(f"{enrolment.origin_of(audio)}: found no speech of {who}, or under a second")

    def identify(
        self, audio: Audio | Voiceprint, sample_rate: int | None = None, threshold: float | None = None
    ) -> Match:
        """Name the speaker of a clip."""
        heard = self._voiceprints(audio, sample_rate)[-1]
        return self.match(heard.vector, threshold, model=heard.model)

    def _enroll(self, clips: Iterable[Clip], force: bool, tolerant: bool) -> list[str]:
        """Everyone, or nobody. If `tolerant`, clips without speech and people with too little are passed over."""
        people, faults = defaultdict[str, Heard](list), []
        for name, audio, sample_rate, origin in clips:
            name = new_name(name, self)
            try:
                heard = self._voiceprints(audio, sample_rate, alone=not force)
            except SeveralPeople as error:
                faults.append(f"{origin}: {error}")
                continue
            if heard[-1].seconds and heard[-1].vector.any():
                people[name].append((origin, heard))
            elif not tolerant:
                raise ValueError(f"{origin}: no speech found")
        if not force:
            self.refresh()
            faults += [fault for name, found in people.items() for fault in self._misfits(name, found)]
        if faults:
            n_more = len(faults) - MOST_FAULTS
            listed = "; ".join(faults[:MOST_FAULTS]) + f"; and {n_more} more" * (n_more > 0)
            raise ValueError(f"{listed}. Nothing was enrolled; if the audio is right, use --force (force=True)")
        added = {
            name: [voice for _, heard in found for voice in heard]
            for name, found in people.items()
            if not tolerant or sum(heard[-1].seconds for _, heard in found) >= LEAST_SECONDS
        }
        if added:
            self._add_all(added)
        return list(added)

    def _misfits(self, name: str, found: Heard) -> Iterator[str]:
        """By the best model that has heard the person before, or else by the best that heard the clips."""
        known = self._people.get(name, {})
        models = [voice.model for _, heard in found for voice in heard]
        model = next((model for model in reversed(models) if model in known), models[-1])
        clips = [(origin, voice) for origin, heard in found for voice in heard if voice.model == model]
        return misfits(self._models[model], name, known.get(model), clips)

    def _voiceprints(self, audio: Audio | Voiceprint, sample_rate: int | None, alone: bool = False) -> list[Voiceprint]:
        """The voice model's comes last."""
        if not isinstance(audio, Voiceprint):
            return voiceprints(audio, sample_rate, self.model, self.voice_model, alone)
        model = self.check_model(audio.model)
        has_shape = audio.vector.shape == (self._models[model].space.width,)
        if not (has_shape and are_sound(audio.vector, np.array(audio.seconds))):
            raise ValueError("this voiceprint is not valid")
        return [replace(audio, model=model)]
