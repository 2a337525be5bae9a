"""The people of an archive, and deciding which of them a recording's voices belong to."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ubmfast.archives.store import Voice
from ubmfast.native import core
from ubmfast.speakers.voiceprints import likeness_of_rows
from ubmfast.stream.events import is_label

Vectors = NDArray[np.float32]

MOST_SAY = 20.0  # seconds of one recording that count in a person's mean, so that no one microphone defines them
# A link needs more likeness than a name does, since a wrong link is kept and misleads the next.
LEAST_LIKENESS, BEYOND_A_NAME = 0.6, 0.04
# Two people this far from a link's likeness towards a perfect one are probably one under two labels, and so no rivals.
TWIN = 0.5
BATCH = 4096  # voices that are read at once


class People:
    """A voice's likeness to a person is its mean likeness to their voices.

    Their summed voice would not do: after one wrong link it sounds a little like everyone, and draws in more.
    Voices that a bank named are left out, as only the bank gives its names.
    """

    def __init__(self, space: "core.VoiceSpace", voices: Iterable[Voice]) -> None:
        self.space = space
        self._speakers: list[str] = []
        self._places: dict[str, int] = {}
        self._weights: list[float] = []
        self._rows: Vectors = np.zeros((0, space.width + 2), np.float32)  # mean prepared voices, then spare rows
        self.add(voices)

    def add(self, voices: Iterable[Voice], sign: int = 1) -> None:
        """A `sign` of -1 takes back voices that were added."""
        counted = (voice for voice in voices if not voice.from_bank and voice.vector.any())
        while batch := list(islice(counted, BATCH)):
            for voice, row in zip(batch, self.space.prepare(np.stack([each.vector for each in batch])), strict=True):
                place, weight = self._place(voice.speaker), sign * min(max(voice.seconds, 0.1), MOST_SAY)
                total = self._weights[place] = self._weights[place] + weight
                mean = self._rows[place]
                mean += (row - mean) * (weight / total) if total > 0.05 else -mean

    def _place(self, speaker: str) -> int:
        place = self._places.setdefault(speaker, len(self._speakers))
        if place == len(self._speakers):
            self._speakers.append(speaker)
            self._weights.append(0.0)
        if place == len(self._rows):
            self._rows = np.pad(self._rows, ((0, 64 + place // 2), (0, 0)))
        return place

    def match(self, vectors: Vectors, speakers: Sequence[str]) -> list[str | None]:
        """Who each of one recording's speakers is, or None for a newcomer. No two of them are the same person.

        It is the rule by which a bank gives names, with the other people and the recording's other voices as rivals.
        """
        found: list[str | None] = [None] * len(vectors)
        if not (len(vectors) and self._speakers):
            return found
        least = max(self.space.threshold + BEYOND_A_NAME, LEAST_LIKENESS)
        twin = least + TWIN * (1 - least)
        people, voices = self._rows[: len(self._speakers)], self.space.prepare(vectors)
        to_people, is_heard = likeness_of_rows(voices, people), np.abs(vectors).max(1) > 0
        closest = to_people.argmax(1)
        scores = to_people[np.arange(len(voices)), closest]
        best_first = np.argsort(-scores, kind="stable")
        hopeful = [at for at in best_first if scores[at] >= least and is_heard[at] and is_label(speakers[at])]
        for at, from_person in zip(hopeful, likeness_of_rows(people[closest[hopeful]], people), strict=True):
            to_voice, to_person = likeness_of_rows(np.stack([voices[at], people[closest[at]]]), voices)
            to_voice, to_person = np.append(to_people[at], to_voice), np.append(from_person, to_person)
            is_rival = to_person < twin
            is_rival[len(people) :] &= is_heard
            is_rival[[closest[at], len(people) + at]] = False
            bar, person = least + self.space.raised((to_voice + to_person)[is_rival] / 2), self._speakers[closest[at]]
            if scores[at] >= bar and person not in found:
                found[at] = person
        return found
