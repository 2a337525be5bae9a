"""Cutting speech into pieces of one voice each. It cuts eagerly, because a needless cut costs little."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ubmfast.native import core
from ubmfast.offline.steps import Indices, Steps

LONGEST = 60  # steps
LONG_PAUSE = 14  # steps without speech, after which a new piece starts in any case
SECTION_STEPS = 7500  # ten minutes of speech


@dataclass(frozen=True, eq=False)
class Section:
    """The pieces of some minutes of speech. Work that grows faster than its input is done a section at a time."""

    steps: slice
    cuts: Indices  # the first step of each piece, and the end of the last
    voices: NDArray[np.float32]  # (n_pieces, VOICE) sums

    @property
    def lengths(self) -> Indices:
        return np.diff(self.cuts)


def _section(steps: Steps, part: slice, price: float) -> Section:
    voices, places = steps.voices[part].astype(np.float32), steps.places[part]
    prices = -(steps.discounts[part] + (np.diff(places, prepend=places[0]) > LONG_PAUSE)).astype(np.float32)
    starts, cuts = core.best_pieces(voices, prices, price, LONGEST), [len(voices)]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    cuts.reverse()
    return Section(part, part.start + np.array(cuts), np.add.reduceat(voices, cuts[:-1]))


def cut(steps: Steps, price: float) -> list[Section]:
    """Sections of about equal length. Each piece costs `price`, as a new voice costs `spread` in the live search."""
    ends = np.linspace(0, len(steps), 1 + -(-len(steps) // SECTION_STEPS)).astype(int).tolist()
    return [_section(steps, slice(start, end), price) for start, end in pairwise(ends)]
