"""The models and options with which an archive is heard. Only voiceprints of one model can be compared."""

import hashlib
import os
from dataclasses import replace
from functools import cached_property
from typing import Any

from ubmfast.archives.store import Store
from ubmfast.audio.opening import Audio
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import fingerprint, shipped_for
from ubmfast.recordings.excerpts import RATE, time_range
from ubmfast.recordings.whole import voiceprints
from ubmfast.speakers.voiceprints import Voiceprint, fingerprint_of
from ubmfast.storage.files import PathLike
from ubmfast.stream.configuration import configure
from ubmfast.stream.presets import PreciseSettings, voice_model_of
from ubmfast.voices.voice_model import VoiceModel

CONFIGURED = ("preset", "model", "latency", "speakers", "voice_model", "overlap", "overlap_model")


def _place(model: object) -> str | None:
    """Where a model can be found again, from any folder."""
    model = model.path if isinstance(model, VoiceModel) else model
    if not isinstance(model, str | os.PathLike):
        return None
    return os.path.abspath(model) if os.path.exists(model) else os.fspath(model)


class Hearing:
    """`options` are those of `segment`."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = {name: value for name, value in options.items() if value is not None and value is not False}
        self.settings, encoder, self.bank = configure(**{name: options.get(name) for name in CONFIGURED})
        if not isinstance(encoder, Encoder):
            raise ValueError("only the broadcast and precise presets tell speakers apart, so only they can link them")
        self.encoder, self.voice_model = encoder, voice_model_of(self.settings)
        self.space, self.fingerprint = (self.voice_model or encoder).space, fingerprint_of(self.voice_model or encoder)

    @classmethod
    def of(cls, store: Store, options: dict[str, Any]) -> "Hearing | None":
        """As the store's voices were heard, but for any `options`; None if it has none yet."""
        model, stored = store.model()
        if model is None:
            return None
        given = {name: value for name, value in options.items() if value is not None}
        hearing = cls({"model": shipped_for(model), **stored, **given})
        hearing.check(store)
        return hearing

    def check(self, store: Store) -> None:
        model, stored = store.model()
        if model not in (None, self.fingerprint):
            used = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in stored.items())
            raise ValueError(
                f"{store.path}: its voices are of another model ({used}); use that, or link afresh elsewhere"
            )

    def claim(self, store: Store) -> None:
        """Check the store, and have it remember where the models now are."""
        self.check(store)
        places = {name: place for name in ("model", "voice_model") if (place := _place(self.options.get(name)))}
        chosen = self.fingerprint, {"preset": "precise" if self.voice_model else "broadcast", **places}
        if store.model() != chosen:
            store.set_model(*chosen)

    @cached_property
    def _digest(self) -> str:
        """Of all that a result depends on, besides its recording. Where a model's file lies does not count."""
        settings = self.settings
        settings = replace(settings, voice_model=None) if isinstance(settings, PreciseSettings) else settings
        others = sorted(
            (name, str(value)) for name, value in self.options.items() if name not in (*CONFIGURED, "offline")
        )
        text = repr((settings, self.fingerprint, fingerprint(self.encoder), others))
        return hashlib.sha256(text.encode() + (b"" if self.bank is None else self.bank.packed())).hexdigest()[:16]

    def job(self, file: PathLike) -> str | None:
        """Text that changes with the file and with the options; None for an input that has no date, such as a URL."""
        if not os.path.isfile(file) or file == "-":
            return None
        status = os.stat(file)
        return f"{status.st_size} {status.st_mtime_ns} {self._digest}"

    def voiceprint(
        self, clip: Audio | Voiceprint, sample_rate: int | None, start: float | None, end: float | None, alone: bool
    ) -> Voiceprint:
        if not isinstance(clip, Voiceprint):
            if (start, end) != (None, None):
                clip, sample_rate = time_range(clip, sample_rate, start, end), RATE
            clip = voiceprints(clip, sample_rate, self.encoder, self.voice_model, alone)[-1]
        if clip.model != self.fingerprint:
            raise ValueError("this voiceprint is of another model than the archive's")
        if not clip.vector.any():
            raise ValueError("no speech found in the clip")
        return clip
