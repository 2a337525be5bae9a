"""The second pass: with a whole recording's voices in hand, decide again which runs share a speaker."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ubmfast.models.encoder import Encoder
from ubmfast.models.files import fingerprint
from ubmfast.recordings.result import Result
from ubmfast.speakers.voiceprints import Voiceprint, clarity, lengths
from ubmfast.stream.events import Change, Event, Speech, Turn, speaker_label

Vectors = NDArray[np.float64]
Labels = NDArray[np.intp]

SAME_SPEAKER = 0.71  # the cosine above which two well-heard voices are one speaker
NOISE = 0.9  # seconds of speech in which a voice vector is half noise
ROUNDS = 3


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
        return cls(least or 1, most)


def _pool(voices: Vectors, labels: Labels) -> Vectors:
    sums = np.zeros((labels.max() + 1, voices.shape[1]))
    np.add.at(sums, labels, voices)
    return sums


def _compact(labels: Labels) -> Labels:
    """Numbered in order of first appearance."""
    _, firsts, dense = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[dense])


def _merge(model: Encoder, voices: Vectors, labels: Labels, count: SpeakerCount) -> Labels:
    """Join speakers that sound the same; then, while there are too many, those whose joining costs least."""
    sums, target = _pool(voices, labels), np.arange(labels.max() + 1)
    products, crowdings, alive = sums @ sums.T, model.crowding(sums), np.ones(len(sums), bool)
    while alive.sum() > count.least:
        rows = np.flatnonzero(alive)
        dots = products[np.ix_(rows, rows)]
        norms = np.sqrt(np.maximum(dots.diagonal(), 1e-18))
        likeness = dots / np.outer(norms, norms) - np.add.outer(crowdings[rows], crowdings[rows])
        merit = likeness - SAME_SPEAKER * np.outer(*[clarity(norms, NOISE)] * 2)
        np.fill_diagonal(merit, -np.inf)
        if merit.max() < 0:
            if count.most is None or len(rows) <= count.most:
                break
            merit = np.sqrt(np.maximum(np.add.outer(norms**2, norms**2) + 2 * dots, 0)) - np.add.outer(norms, norms)
            np.fill_diagonal(merit, -np.inf)
        kept, gone = rows[list(np.unravel_index(merit.argmax(), merit.shape))]
        products[kept] += products[gone]
        products[:, kept] += products[:, gone]
        sums[kept] += sums[gone]
        crowdings[kept] = model.crowding(sums[kept, None])[0]
        alive[gone], target[target == gone] = False, kept
    return _compact(target[labels])


def _reassign(model: Encoder, voices: Vectors, labels: Labels, count: SpeakerCount) -> Labels:
    """Move each run to the speaker it is most like, judging its own speaker without it."""
    sums, sizes, labels = _pool(voices, labels), np.bincount(labels), labels.copy()
    crowdings = model.crowding(sums)
    for index, (voice, crowding) in enumerate(zip(voices, model.crowding(voices), strict=True)):
        own = labels[index]
        sums[own] -= voice
        sizes[own] -= 1
        norms, length = lengths(sums), lengths(voice)
        expected = SAME_SPEAKER * clarity(norms, NOISE) * clarity(length, NOISE)
        likeness = np.where(sizes > 0, sums @ voice / (norms * length) - crowdings - crowding - expected, -np.inf)
        if sizes[own] == 0:  # alone, it stays a speaker unless it is clearly another's
            likeness[own] = 0 if np.count_nonzero(sizes) >= count.least else np.inf
        labels[index] = likeness.argmax()
        sums[labels[index]] += voice
        sizes[labels[index]] += 1
    return _compact(labels)


def _split(voices: Vectors, labels: Labels, count: SpeakerCount) -> Labels:
    """While there are too few speakers, the run that fits its own the worst founds another."""
    labels = labels.copy()
    for new in range(labels.max() + 1, min(count.least, len(voices))):
        pooled = _pool(voices, labels)[labels]
        misfit = lengths(voices) + lengths(pooled - voices) - lengths(pooled)
        labels[np.where(np.bincount(labels)[labels] > 1, misfit, -np.inf).argmax()] = new
    return labels


def cluster(model: Encoder, voices: Vectors, first_guess: Labels, count: SpeakerCount) -> Labels:
    """A speaker for each voice. Starting from the live labels keeps the cost near linear in the recording's length."""
    labels = _split(voices, _compact(first_guess), count)
    for _ in range(ROUNDS):
        labels = _merge(model, voices, _reassign(model, voices, labels, count), count)
    return _reassign(model, voices, labels, count)


def relabel(
    live: Result,
    voices: Vectors,
    count: SpeakerCount,
    model: Encoder,
    namer: Callable[[NDArray[np.float64]], str | None] | None,
) -> Result:
    """The live result with new labels, all decided at its end. `voices` has a row for each turn."""
    turns, end = live.turns, live.duration
    if not turns:
        return live
    confidences = {change.time: change.confidence for change in live.changes}
    runs = np.cumsum([turn.start in confidences for turn in turns])
    if runs[-1] + 1 < count.least:  # a pause may then be a change too
        runs = np.arange(len(turns))
    first_guess = np.zeros(runs[-1] + 1, np.intp)
    first_guess[runs] = np.unique([turn.speaker for turn in turns], return_inverse=True)[1]
    labels = cluster(model, _pool(voices, runs), first_guess, count)[runs]
    names = [(namer and namer(voice)) or speaker_label(index) for index, voice in enumerate(_pool(voices, labels))]

    events: list[Event] = [replace(event, decided_at=end) for event in live.events if isinstance(event, Speech)]
    voiceprints: dict[str, Voiceprint] = {}
    for index, (turn, voice) in enumerate(zip(turns, voices, strict=True)):
        name, heard = names[labels[index]], Voiceprint(voice, turn.duration, fingerprint(model))
        if index and name != names[labels[index - 1]]:
            events.append(Change(turn.start, confidences.get(turn.start, 0.5), name, end))
        events.append(Turn(turn.start, turn.end, name, end))
        voiceprints[name] = voiceprints[name] + heard if name in voiceprints else heard
    events.sort(key=lambda event: (event.end, 0) if isinstance(event, Turn) else (event.time, 1))
    return replace(live, events=tuple(events), voiceprints=voiceprints)
