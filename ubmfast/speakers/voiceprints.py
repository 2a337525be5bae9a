"""A voice as one model hears it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.models.files import Model, fingerprint
from ubmfast.models.mixture import as_float32
from ubmfast.native import core
from ubmfast.voices.voice_model import VoiceModel

VOICE = 64  # values in an encoder's voiceprint


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """The sum of some speech's voice vectors. Sums add, so a speaker is extended without the earlier audio."""

    vector: NDArray[np.float64]
    seconds: float
    model: str  # the fingerprint of the encoder or voice model that made it

    def __add__(self, other: "Voiceprint") -> "Voiceprint":
        if other.model != self.model:
            raise ValueError("these voiceprints come from different models")
        return Voiceprint(self.vector + other.vector, self.seconds + other.seconds, self.model)


def fingerprint_of(model: Model | VoiceModel) -> str:
    return model.fingerprint if isinstance(model, VoiceModel) else fingerprint(model)


def likeness(space: "core.VoiceSpace", voices: ArrayLike, others: ArrayLike) -> NDArray[np.float32]:
    """(n_voices, n_others): near 1 for one person, and near 0 for two."""
    return likeness_of_rows(space.prepare(as_float32(voices)), space.prepare(as_float32(others)))


def likeness_of_rows(rows: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """The same, for voices that `space.prepare` has seen. Only `rows` are copied, so `others` may be very many."""
    return np.concatenate([rows[:, :-2], rows[:, :-3:-1]], 1) @ others.T


def lengths(vectors: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
    return np.asarray(np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-9))
