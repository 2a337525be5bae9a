"""Grouping a recording's pieces into speakers, by the rule of src/kernels/grouping.pxd."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ubmfast.native import core
from ubmfast.offline.steps import Indices
from ubmfast.speakers.voiceprints import lengths

FIRST_BLOCK, BLOCK = 256, 2048  # pieces, and then groups, that are compared with each other at once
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


@dataclass(frozen=True)
class Grouper:
    """For the vectors of one model. They are given in order of time, since who follows whom is evidence too."""

    rule: Rule
    crowding: Callable[[Vectors], Vectors] | None = None

    def _join(self, vectors: Vectors, labels: Indices, most: int) -> Indices:
        """Join the groups that the labels give."""
        sums, sizes = pool(vectors, labels), lengths(vectors)
        handovers = np.zeros((len(sums), len(sums)), np.float32)
        np.add.at(handovers, (labels[:-1], labels[1:]), 1)
        crowdings = self.crowding(sums) if self.crowding else np.zeros(len(sums))
        facts = np.bincount(labels, sizes), np.bincount(labels, sizes**2), np.bincount(labels), crowdings
        leaders = core.group(
            sums @ sums.T, handovers + handovers.T, np.stack(facts, 1, dtype=np.float32), self.rule, most
        )
        return compact(leaders)[labels]

    def _join_blocks(self, vectors: Vectors, labels: Indices, size: int, most: int) -> Indices:
        joined, count = labels.copy(), 0
        for first in range(0, labels.max() + 1, size):
            members = np.flatnonzero((labels >= first) & (labels < first + size))
            joined[members] = count + self._join(vectors[members], labels[members] - first, most)
            count = joined[members].max() + 1
        return joined

    def _join_all(self, vectors: Vectors, most: int) -> Indices:
        """Neighbours in time first, so that time and memory grow no faster than the recording."""
        labels = np.arange(len(vectors))
        if len(vectors) > FIRST_BLOCK:
            labels = self._join_blocks(vectors, labels, FIRST_BLOCK, FIRST_BLOCK)
        while labels.max() >= BLOCK:
            labels = self._join_blocks(vectors, labels, BLOCK, BLOCK // 2)
        return self._join(vectors, labels, most)

    @property
    def _heedless(self) -> "Grouper":
        """One that joins only as far as it is forced to, since no pair clears its bar."""
        return Grouper(self.rule._replace(same=1e9))

    def _halve(self, vectors: Vectors) -> tuple[float, Indices]:
        """The best parting of one speaker in two, and how much better two voices fit than one."""
        if len(vectors) < 2:
            return -np.inf, np.zeros(1, np.intp)
        halves = self._heedless._join_all(vectors, 2)
        return float(lengths(pool(vectors, halves)).sum() - lengths(vectors.sum(0))), halves

    def speakers(self, vectors: Vectors, count: SpeakerCount) -> Indices:
        """A speaker for each vector. With fewer vectors than the least number, each is a speaker."""
        labels = self._join_all(vectors, count.most or BLOCK)
        partings: dict[int, tuple[float, Indices]] = {}
        wanted = count.least
        if count.most and count.least > 1:  # a stray scrap must not take the place of a speaker
            wanted += int((lengths(pool(vectors, labels)) < STRAY).sum())
        for new in range(labels.max() + 1, min(wanted, len(vectors))):
            partings |= {label: self._halve(vectors[labels == label]) for label in range(new) if label not in partings}
            parted = max(partings, key=lambda label: partings[label][0])
            labels[labels == parted] = np.where(partings.pop(parted)[1], new, parted)
        return (
            self._heedless._join(vectors, labels, count.most) if count.most and labels.max() >= count.most else labels
        )
