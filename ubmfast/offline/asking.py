"""Which pieces the voice model hears, and whose the others are.

It first hears the long pieces that sound like nothing heard so far. Then, twice, the answers are grouped, and it hears
the pieces that lie between two speakers, or whose speaker it has heard little of.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ubmfast.native import core
from ubmfast.offline.grouping import SURE, Grouper, Rule, SpeakerCount, Vectors, Witness, pool
from ubmfast.offline.pieces import Section
from ubmfast.offline.steps import Indices
from ubmfast.speakers.voiceprints import likeness_of_rows

SHORTEST, LONGEST = 9, 25  # steps in an excerpt
ROUNDS = (0.5, 0.75, 1.0)  # the share of the allowance that may be spent by the end of each
LEAST_WORTH = 2.0  # steps that an answer must be expected to put right
NEIGHBOURLY = 0.1  # added to the likeness of a piece and the next
STRICTNESS = 0.15  # added to the bar while asking, so that a doubtful speaker stays apart and draws more questions

Hearing = Callable[[list[slice]], tuple[Vectors, list[float]]]  # the voiceprint and crowding of each stretch of steps


def _chance(odds: Vectors) -> Vectors:
    return 0.5 + 0.5 * np.tanh(odds / 2)


class Inquiry:
    """The questions about one section."""

    def __init__(self, section: Section, space: "core.VoiceSpace", width: int) -> None:
        """`space` is the encoder's, and `width` the voice model's."""
        self.section, self._space = section, space
        self.rows = space.prepare(section.voices)
        self.asked = np.zeros(len(section.voices), bool)
        self.voiceprints = np.zeros((len(section.voices), width), np.float32)
        self.crowdings = np.zeros(len(section.voices), np.float32)

    def _between_pieces(self, pieces: Indices) -> Vectors:
        neighbours = np.abs(pieces[:, None] - np.arange(len(self.rows))) == 1
        return np.asarray(likeness_of_rows(self.rows[pieces], self.rows) + NEIGHBOURLY * neighbours)

    def scores(self, speakers: Indices) -> tuple[Indices, Vectors]:
        """Each piece's speaker, and (n_pieces, n_speakers) scores, given the speakers of those that were asked."""
        asked, voices = np.flatnonzero(self.asked), self.section.voices
        between = self._between_pieces(asked)
        nearest = np.stack([between[speakers == speaker].max(0) for speaker in range(speakers.max() + 1)], 1)
        sums = pool(voices[asked], speakers)
        for _ in range(2):
            scores = (nearest + likeness_of_rows(self.rows, self._space.prepare(sums))) / 2
            labels = scores.argmax(1)
            labels[asked] = speakers
            sums = pool(voices, labels)
        return labels, scores

    def _choose(self, allowance: float, least: int, labels: Indices | None, torn: Vectors) -> list[int]:
        """The pieces most worth asking about. Each makes those that sound like it worth less."""
        lengths, chosen = self.section.lengths, list[int]()
        closest = self._between_pieces(np.flatnonzero(self.asked)).max(0, initial=-1)
        while allowance > 0 or self.asked.sum() < least:
            doubt = _chance((SURE - closest) / 0.1) + torn
            if labels is not None:
                doubt = doubt + 1 / (1 + np.bincount(labels, self.asked)[labels]) ** 2
            worth = np.where(self.asked | (lengths < SHORTEST), -1, lengths * doubt)
            if worth[piece := int(worth.argmax())] < LEAST_WORTH * (self.asked.sum() >= least):
                break
            chosen.append(piece)
            self.asked[piece], allowance = True, allowance - min(lengths[piece], LONGEST)
            (alike,) = self._between_pieces(np.array([piece]))
            closest, torn = np.maximum(closest, alike), torn * (1 - 0.7 * _chance((alike - SURE - 0.15) / 0.05))
        return chosen

    def _excerpt(self, piece: int) -> slice:
        """Its middle, since the ends may hold a neighbour."""
        start, end = self.section.cuts[piece : piece + 2]
        spare = max(0, end - start - LONGEST)
        return slice(start + spare // 2, end - (spare - spare // 2))

    def run(self, hear: Hearing, rule: Rule, allowance: float, least: int) -> None:
        """Ask about excerpts of `allowance` steps in all, or fewer if little is in doubt, but `least` in number."""
        labels: Indices | None = None
        torn: NDArray[np.floating] = np.zeros(len(self.asked))
        for share in ROUNDS:
            if self.asked.any():
                labels, scores = self.scores(grouper_of([self], rule).stricter(STRICTNESS).speakers(SpeakerCount()))
                second, first = np.sort(np.pad(scores, ((0, 0), (1, 0)), constant_values=-9), 1)[:, -2:].T
                torn = 2 * _chance((second - first) / 0.07)
            spent = np.minimum(self.section.lengths, LONGEST)[self.asked].sum()
            if chosen := self._choose(share * allowance - spent, least, labels, torn):
                self.voiceprints[chosen], self.crowdings[chosen] = hear([self._excerpt(piece) for piece in chosen])


def grouper_of(inquiries: list[Inquiry], rule: Rule) -> Grouper:
    """Of the answers so far."""
    rows = np.concatenate([inquiry.rows[inquiry.asked] for inquiry in inquiries])
    crowdings = np.concatenate([inquiry.crowdings[inquiry.asked] for inquiry in inquiries])
    answers = np.concatenate([inquiry.voiceprints[inquiry.asked] for inquiry in inquiries])
    return Grouper(answers, rule, witness=Witness(rows, crowdings))
