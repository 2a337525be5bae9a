"""Moving the boundaries: each step goes to the speaker that it fits best, with a price for each change."""

import numpy as np
from numpy.typing import NDArray

from ubmfast.native import core
from ubmfast.offline.grouping import Vectors, pool
from ubmfast.offline.pieces import Section
from ubmfast.offline.steps import Indices, Steps
from ubmfast.speakers.voiceprints import lengths

CHANGE_PRICE = 0.12


def _units(vectors: Vectors) -> NDArray[np.float32]:
    return np.asarray(vectors / lengths(vectors)[:, None], np.float32)


def place(steps: Steps, section: Section, labels: Indices, opinions: Vectors | None, keep_all: bool) -> Indices:
    """The speaker of each step of a section, from those of its pieces.

    `opinions` are the voice model's cosines between each piece and each speaker, or zeros where it was not asked.
    With `keep_all`, a speaker who would be left with nothing keeps their pieces.
    """
    present, local = np.unique(labels, return_inverse=True)
    voices = steps.voices[section.steps].astype(np.float32)
    fits: NDArray[np.float32] = voices @ _units(pool(section.voices, local)).T
    if opinions is not None:
        fits += np.repeat(opinions[:, present], section.lengths, 0) * lengths(voices)[:, None]
    path = core.best_speakers(fits, np.maximum(np.float32(CHANGE_PRICE) - steps.discounts[section.steps], 0))
    before = np.repeat(local, section.lengths)
    while keep_all and (lost := ~np.isin(before, path)).any():
        path[lost] = before[lost]
    return np.asarray(present[path])
