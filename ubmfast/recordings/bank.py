"""Enrolling and identifying speakers from their recordings."""

import os
from dataclasses import replace
from itertools import chain

import numpy as np

from ubmfast.audio.opening import Audio
from ubmfast.recordings.whole import voiceprints
from ubmfast.speakers.gallery import Gallery, Match, new_name
from ubmfast.speakers.storing import are_sound
from ubmfast.speakers.voiceprints import Voiceprint


class SpeakerBank(Gallery):
    """A file of voiceprints by name, which holds no audio. With `create`, the first `enroll` makes it."""

    def enroll(self, name: str, *audio: Audio | Voiceprint, sample_rate: int | None = None) -> None:
        """Create or extend a speaker, from files, from arrays with their `sample_rate`, or from voiceprints."""
        name = new_name(name, self)  # a bad name is refused before any audio is read
        if not audio:
            raise ValueError("enrolling needs some audio")
        found = [self._voiceprints(source, sample_rate) for source in audio]
        for source, heard in zip(audio, found, strict=True):
            if not (heard[-1].seconds and heard[-1].vector.any()):
                raise ValueError(f"{source}: " * isinstance(source, str | os.PathLike) + "no speech found")
        self._add(name, *chain(*found))

    def identify(
        self, audio: Audio | Voiceprint, sample_rate: int | None = None, threshold: float | None = None
    ) -> Match:
        """Name the speaker of a clip."""
        heard = self._voiceprints(audio, sample_rate)[-1]
        return self.match(heard.vector, threshold, model=heard.model)

    def _voiceprints(self, audio: Audio | Voiceprint, sample_rate: int | None) -> list[Voiceprint]:
        """The voice model's comes last."""
        if not isinstance(audio, Voiceprint):
            return voiceprints(audio, sample_rate, self.model, self.voice_model)
        model = self.check_model(audio.model)
        if audio.vector.shape != (self._models[model].space.width,) or not are_sound(
            audio.vector, np.array(audio.seconds)
        ):
            raise ValueError("this voiceprint is not valid")
        return [replace(audio, model=model)]
