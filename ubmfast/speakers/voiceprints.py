"""A voice as the broadcast model hears it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

VOICE = 64


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """The sum of some speech's voice vectors. Sums add, so a speaker is extended without the earlier audio."""

    vector: NDArray[np.float64]
    seconds: float
    model: str  # the fingerprint of the encoder that made it

    def __add__(self, other: "Voiceprint") -> "Voiceprint":
        if other.model != self.model:
            raise ValueError("these voiceprints come from different models")
        return Voiceprint(self.vector + other.vector, self.seconds + other.seconds, self.model)


def clarity(lengths: NDArray[np.float64], noise: float) -> NDArray[np.float64]:
    """The expected cosine between a sum of this length and the true voice, if a sum of length `noise` is half noise."""
    return np.sqrt(lengths / (lengths + noise))


def lengths(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-9))
