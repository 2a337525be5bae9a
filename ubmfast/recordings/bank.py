"""Enrolling and identifying speakers from their recordings."""

import os
from functools import reduce
from operator import add

import numpy as np

from ubmfast.audio.opening import Audio
from ubmfast.recordings.whole import voiceprint
from ubmfast.speakers.gallery import Gallery, Match, are_sound, new_name
from ubmfast.speakers.voiceprints import VOICE, Voiceprint


class SpeakerBank(Gallery):
    """A file of voiceprints by name, which holds no audio. With `create`, the first `enroll` makes it."""

    def enroll(self, name: str, *audio: Audio | Voiceprint, sample_rate: int | None = None) -> None:
        """Create or extend a speaker, from files, from arrays with their `sample_rate`, or from voiceprints."""
        name = new_name(name, self._speakers)  # a bad name is refused before any audio is read
        if not audio:
            raise ValueError("enrolling needs some audio")
        voiceprints = [self._voiceprint(source, sample_rate) for source in audio]
        for source, found in zip(audio, voiceprints, strict=True):
            if not found.seconds:
                raise ValueError(f"{source}: " * isinstance(source, str | os.PathLike) + "no speech found")
        self._add(name, reduce(add, voiceprints))

    def identify(
        self, audio: Audio | Voiceprint, sample_rate: int | None = None, threshold: float | None = None
    ) -> Match:
        """Name the speaker of a clip."""
        return self.match(self._voiceprint(audio, sample_rate).vector, threshold)

    def _voiceprint(self, audio: Audio | Voiceprint, sample_rate: int | None) -> Voiceprint:
        found = audio if isinstance(audio, Voiceprint) else voiceprint(audio, sample_rate, model=self.model)
        self.check_model(found.model)
        if found.vector.shape != (VOICE,) or not are_sound(found.vector, np.array(found.seconds)):
            raise ValueError("this voiceprint is not valid")
        return found
