"""Finding a second voice. Speakers are given by the tick here, with -1 for nobody."""

import numpy as np
from numpy.typing import NDArray

from ubmfast.offline.spool import Spool
from ubmfast.offline.steps import Flags, Indices, Steps
from ubmfast.voices.overlap_model import CLASSES, OverlapModel
from ubmfast.voices.voice_model import RATE

WINDOW = 250  # ticks that the overlap model hears at once
BATCH = 4  # windows
SUSPICION = 2.0  # how far below the encoder's own threshold for overlap a window is worth hearing
HESITATION = 0.2  # and how unsure of speech it must be, on average, from 0 to 1
NO_SPEECH = -2.5  # the encoder's logit below which the model may add no speech, as it would in music
SURE_SPEECH = 5.0  # and above which it may take none away, as it would a quiet guest's
SHORTEST_SPEECH = 5  # ticks, of speech that the encoder missed
NEARBY = 12  # ticks; speech that the encoder missed so near to someone's is theirs


def runs(values: Indices | Flags) -> tuple[Indices, Indices]:
    """The start and the end of each stretch of one value."""
    edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return edges[:-1], edges[1:]


def _distances(speakers: Indices, start: int, end: int) -> tuple[Indices, NDArray[np.float64]]:
    """Who speaks within a minute or so of these ticks, and (n_ticks, n_speakers) ticks to their nearest speech."""
    first = max(0, start - 6 * WINDOW)
    around, ticks = speakers[first : end + 6 * WINDOW], np.arange(start, end)
    present = np.unique(around[around >= 0])
    distances = np.empty((len(ticks), len(present)))
    for column, speaker in enumerate(present):
        own = first + np.flatnonzero(around == speaker)
        sides = (np.searchsorted(own, ticks) + np.array([[-1], [0]])).clip(0, len(own) - 1)
        distances[:, column] = np.abs(own[sides] - ticks).min(0)
    return present, distances


def by_nearness(speakers: Indices, doubled: Flags) -> Indices:
    """The second speaker of the `doubled` ticks: whoever else speaks nearest in time."""
    second = np.full(len(speakers), -1)
    for start, end in zip(*runs(np.where(doubled, speakers, -1)), strict=True):
        if doubled[start] and speakers[start] >= 0:
            present, distances = _distances(speakers, start, end)
            if (others := present != speakers[start]).any():
                second[start:end] = present[others][distances.min(0)[others].argmin()]
    return second


def _suspects(steps: Steps) -> list[int]:
    """The starts of the windows in which the encoder may have heard two voices, or could not make out speech."""
    overlap = np.convolve(steps.ticks["overlap"], np.ones(9) / 9)[4 : 4 + len(steps.ticks)]
    hesitation = 1 - np.tanh(steps.ticks["speech"] / 2) ** 2
    starts = np.minimum(np.arange(0, len(overlap), WINDOW), max(0, len(overlap) - WINDOW))
    return [
        start
        for start in starts.tolist()
        if steps.speech[(window := slice(start, start + WINDOW))].any()
        and (overlap[window][4:-4].max(initial=-np.inf) > -SUSPICION or hesitation[window].mean() > HESITATION)
    ]


def _read_window(speakers: Indices, start: int, chances: NDArray[np.float32], unheard: int) -> tuple[Indices, Indices]:
    """The first and second speakers of one window. The model's voices are matched to the speakers one to one."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    present, distances = _distances(speakers, start, start + len(chances))
    present = np.append(present, unheard)  # someone who is never heard alone
    distances = np.pad(distances, ((0, 0), (0, 1)), constant_values=1e4)
    voices, alone, ticks = chances @ CLASSES, chances[:, 1:4], np.arange(len(chances))
    agreement = (alone + 0.1 * voices).T @ ((distances == 0) + 0.1 * np.exp(-distances / 50))
    agreement += 1e-3 * np.outer(voices.sum(0), 1 / (1 + distances.min(0) / WINDOW))  # failing that, who is near
    rows, columns = linear_sum_assignment(agreement, maximize=True)
    activity = np.zeros(distances.shape)
    activity[:, columns] = voices[:, rows]
    first = np.where(distances.min(1) < NEARBY, distances.argmin(1), activity[:, :-1].argmax(1))
    activity[ticks, first] = -1
    speech, doubled = chances[:, 0] < 0.5, chances[:, 4:].sum(1) > 0.45
    return np.where(speech, present[first], -1), np.where(speech & doubled, present[activity.argmax(1)], -1)


def by_model(
    speakers: Indices, steps: Steps, spool: Spool, model: OverlapModel, has_room: bool
) -> tuple[Indices, Indices]:
    """The first and second speakers. Where the model is asked, it also corrects what is speech.

    If there is room for another speaker, a second voice that is nobody's gets a label of its own.
    """
    first, second = speakers.copy(), np.full(len(speakers), -1)
    unheard = int(speakers.max()) + 1 if has_room else -1
    starts, tick = _suspects(steps), round(steps.tick_seconds * RATE)
    for done in range(0, len(starts), BATCH):
        batch = starts[done : done + BATCH]
        windows = np.stack([spool.read(start * tick, WINDOW * tick) for start in batch])
        for start, chances in zip(batch, model.chances(windows, tick), strict=True):
            window = slice(start, start + WINDOW)
            first[window], second[window] = _read_window(speakers, start, chances[: len(first[window])], unheard)
    is_sure = (first < 0) & (steps.ticks["speech"] > SURE_SPEECH)
    first[is_sure] = speakers[is_sure]
    ruled_out = (speakers < 0) & (steps.ticks["speech"] < NO_SPEECH)
    first[ruled_out] = second[ruled_out] = -1
    for start, end in zip(*runs(first >= 0), strict=True):
        if end - start < SHORTEST_SPEECH and (speakers[start:end] < 0).all():
            first[start:end] = second[start:end] = -1
    return first, second
