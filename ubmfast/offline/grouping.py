"""Grouping a recording's pieces into speakers, by the rule of src/kernels/grouping.pxd."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ubmfast.native import core
from ubmfast.offline.steps import Indices
from ubmfast.speakers.voiceprints import lengths, likeness_of_rows

FIRST_BLOCK, BLOCK = 256, 2048  # pieces, and then groups, that are compared with each other at once
SURE = 0.63  # the encoder's likeness at which one pair of pieces in two is of one speaker
NEVER = 1e9  # a bar that no pair clears, so that groups are joined only as far as they must be
STRAY = 1.5  # the length of a group that may be no more than a cough or a mixture of two voices

Vectors = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class SpeakerCount:
    least: int = 1
    most: int | None = None

    @classmethod
    def of(cls, exact: int | None, least: int | None, most: int | None) -> "SpeakerCount":
        if exact is not None:
            if (least, most) != (None, None):
                raise ValueError("give an exact number of speakers, or a least and a greatest, not both")
            least = most = exact
        if any(count is not None and (count != int(count) or count < 1) for count in (least, most)):
            raise ValueError("a number of speakers must be a whole number, at least 1")
        if least and most and least > most:
            raise ValueError("the least number of speakers is above the greatest")
        return cls(int(least or 1), most and int(most))


class Rule(NamedTuple):
    """As the core's."""

    noise: float
    same: float
    slack: float
    coherence: float


def pool(vectors: Vectors, labels: Indices) -> NDArray[np.float32]:
    """The sum for each label."""
    sums = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, labels, vectors)
    return sums


def compact(labels: Indices) -> Indices:
    """Numbered in order of first appearance."""
    _, firsts, dense = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[dense])


@dataclass(frozen=True, eq=False)
class Witness:
    """What else is known of the pieces that a voice model's voiceprints were taken from."""

    rows: NDArray[np.float32]  # their voices by the encoder, from `VoiceSpace.prepare`
    crowdings: NDArray[np.float32]  # above zero for those that came by telephone


@dataclass(frozen=True, eq=False)
class Grouper:
    """Groups one model's vectors. They are in order of time, since who follows whom is evidence too."""

    vectors: Vectors
    rule: Rule
    crowding: Callable[[Vectors], Vectors] | None = None
    witness: Witness | None = None

    def _join(self, members: Indices, labels: Indices, most: int) -> Indices:
        """Join the groups into which the labels put these vectors."""
        sums, sizes = pool(self.vectors[members], labels), lengths(self.vectors[members])
        masses, matrices = np.bincount(labels, sizes), np.zeros((3, len(sums), len(sums)), np.float32)
        dots, handovers, dissents = matrices
        dots[:] = sums @ sums.T
        np.add.at(handovers, (np.append(labels[:-1], labels[1:]), np.append(labels[1:], labels[:-1])), 1)
        crowdings = self.crowding(sums) if self.crowding else np.zeros(len(sums))
        if self.witness:
            crowdings = np.bincount(labels, sizes * self.witness.crowdings[members]) / masses
            rows = pool(self.witness.rows[members] * sizes[:, None], labels)
            dissents[:] = SURE * np.outer(masses, masses) - likeness_of_rows(rows, rows)
        facts = np.stack([masses, np.bincount(labels, sizes**2), np.bincount(labels), crowdings], 1, dtype=np.float32)
        return compact(core.group(matrices, facts, self.rule, most))[labels]

    def _join_blocks(self, members: Indices, labels: Indices, size: int, most: int) -> Indices:
        joined, count = labels.copy(), 0
        for first in range(0, labels.max() + 1, size):
            block = np.flatnonzero((labels >= first) & (labels < first + size))
            joined[block] = count + self._join(members[block], labels[block] - first, most)
            count = joined[block].max() + 1
        return joined

    def _join_all(self, members: Indices, most: int) -> Indices:
        """Neighbours in time first, so that time and memory grow no faster than the recording."""
        labels = np.arange(len(members))
        if len(members) > FIRST_BLOCK:
            labels = self._join_blocks(members, labels, FIRST_BLOCK, FIRST_BLOCK)
        while labels.max() >= BLOCK:
            labels = self._join_blocks(members, labels, BLOCK, BLOCK // 2)
        return self._join(members, labels, most)

    def stricter(self, by: float) -> "Grouper":
        return replace(self, rule=self.rule._replace(same=self.rule.same + by))

    def _halve(self, members: Indices) -> tuple[float, Indices]:
        """How much better two voices fit one speaker's vectors than one does, and the best such parting."""
        if len(members) < 2:
            return -np.inf, np.zeros(1, np.intp)
        halves, vectors = self.stricter(NEVER)._join_all(members, 2), self.vectors[members]
        return float(lengths(pool(vectors, halves)).sum() - lengths(vectors.sum(0))), halves

    def speakers(self, count: SpeakerCount) -> Indices:
        """A speaker for each vector. With fewer vectors than the least number, each is a speaker."""
        everyone, wanted = np.arange(len(self.vectors)), count.least
        labels = self._join_all(everyone, count.most or BLOCK)
        if count.most and count.least > 1:  # a stray scrap must not take the place of a speaker
            wanted += int((lengths(pool(self.vectors, labels)) < STRAY).sum())
        partings: dict[int, tuple[float, Indices]] = {}
        for new in range(labels.max() + 1, min(wanted, len(everyone))):
            partings |= {label: self._halve(everyone[labels == label]) for label in range(new) if label not in partings}
            parted = max(partings, key=lambda label: partings[label][0])
            labels[labels == parted] = np.where(partings.pop(parted)[1], new, parted)
        if count.most and labels.max() >= count.most:
            return self.stricter(NEVER)._join(everyone, labels, count.most)
        return labels
