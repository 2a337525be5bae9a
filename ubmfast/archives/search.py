"""Finding a voice among an archive's."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ubmfast.archives.store import Store
from ubmfast.native import core
from ubmfast.speakers.voiceprints import likeness
from ubmfast.stream.events import Turn

BATCH = 4096  # voices that are held in memory at once


@dataclass(frozen=True)
class Appearance:
    """A speaker in one recording. `score` is near 1 for the voice that was sought, and near 0 for an unrelated one."""

    recording: str
    speaker: str
    score: float
    turns: tuple[Turn, ...] = field(repr=False)


def search(
    store: Store,
    space: "core.VoiceSpace",
    vector: NDArray[np.float64],
    threshold: float | None,
    speaker: str | None = None,
) -> list[Appearance]:
    """Each voice is judged by itself, so a person is found whatever labels linking gave them.

    The voices of `speaker` are listed whatever they score.
    """
    least, found = space.threshold if threshold is None else threshold, []
    voices = (voice for voice in store.voices() if voice.vector.any())
    while batch := list(islice(voices, BATCH)):
        scores = likeness(space, vector[None], [voice.vector for voice in batch])[0]
        is_listed = (scores >= least) | [voice.speaker == speaker for voice in batch]
        for voice, score in ((batch[index], float(scores[index])) for index in np.flatnonzero(is_listed)):
            theirs = (turn for turn in store.result(voice.recording).turns if turn.speaker == voice.place)
            turns = tuple(Turn(turn.start, turn.end, voice.speaker, turn.decided_at) for turn in theirs)
            found.append(Appearance(voice.recording, voice.speaker, score, turns))
    return sorted(found, key=lambda appearance: -appearance.score)
