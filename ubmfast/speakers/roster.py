"""Who has spoken in a stream: their voiceprints, and the names that a bank gives them."""

from collections.abc import Callable, Container

import numpy as np
from numpy.typing import NDArray

from ubmfast.speakers.voiceprints import VOICE, Voiceprint, lengths

REMEMBERED = 256  # speakers; twice as many as the core tells apart
PAST_SECONDS = 6.0  # the most say that a label's earlier turns have in naming a new one

Namer = Callable[[NDArray[np.float64]], str | None]


class Roster:
    """`voices`, as an event of the core carries them, are the turn's own sum and the sum that its label rests on."""

    def __init__(self, model: str, namer: Namer | None) -> None:
        self.model, self.namer = model, namer
        self.voiceprints: dict[str, Voiceprint] = {}  # by the label or name shown, least recent first
        self.shown_as: dict[str, str] = {}  # each label's latest name
        self.run_name: str | None = None

    def _name(self, label: str, voices: bytes) -> str:
        if not self.namer:
            return label
        vector = np.frombuffer(voices, np.float32)[VOICE:].astype(np.float64)
        if past := self.voiceprints.get(self.shown_as.get(label, label)):
            vector += past.vector * min(1, PAST_SECONDS / float(lengths(past.vector)))
        return self.namer(vector) or label

    def keep_names(self, names: Container[str]) -> None:
        """Drop every other name, with its voiceprint, so that one forgotten by the bank is not saved again."""

        def is_kept(name: str) -> bool:
            return name in names or name.startswith("SPEAKER_")

        self.voiceprints = {name: heard for name, heard in self.voiceprints.items() if is_kept(name)}
        self.shown_as = {label: name for label, name in self.shown_as.items() if is_kept(name)}
        self.run_name = self.run_name if self.run_name and is_kept(self.run_name) else None

    def change(self, label: str, voices: bytes) -> str:
        """The first guess at a new run's speaker."""
        self.run_name = None
        return self._name(label, voices)

    def turn(self, label: str, voices: bytes, seconds: float) -> str:
        """A turn's speaker. All turns between two changes get the same."""
        name = self.run_name = (self.namer and self.run_name) or self._name(label, voices)
        heard = Voiceprint(np.frombuffer(voices, np.float32)[:VOICE].astype(np.float64), seconds, self.model)
        self.voiceprints[name] = heard + self.voiceprints.pop(name) if name in self.voiceprints else heard
        self.shown_as.pop(label, None)
        self.shown_as[label] = name
        for recent in (self.voiceprints, self.shown_as):
            if len(recent) > REMEMBERED:
                del recent[next(iter(recent))]
        return name
