"""Adapting a UBM to a speaker, and scoring speakers against it. Equation numbers are the adaptation paper's.

`data` is (n_frames, n_features) features, an audio file, or an array of samples with its `sample_rate`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.opening import Audio, is_file
from ubmfast.features.speech import speech_frames
from ubmfast.models.mixture import Mixture, Statistics, as_frames
from ubmfast.native import core

VARIANCE_FLOOR = 1e-3  # of the UBM's


class Relevance(NamedTuple):
    """How many frames of a component it takes to move each parameter half way. Infinity keeps the UBM's."""

    weights: float = 16.0
    means: float = 16.0
    variances: float = math.inf


def _relevance(relevance: float | Relevance) -> Relevance:
    factors = relevance if isinstance(relevance, Relevance) else Relevance(relevance, relevance)
    if not all(factor >= 1e-6 for factor in factors):
        raise ValueError("relevance factors must be positive")
    return factors


def _frames(ubm: Mixture, data: Audio, sample_rate: int | None) -> NDArray[np.float32]:
    if sample_rate is None and not is_file(data):
        if np.asarray(data).ndim == 1:
            raise ValueError("an array of samples needs its sample_rate; features are (n_frames, n_features)")
        return as_frames(np.asarray(data))
    if ubm.front_end is None:
        raise ValueError("this model does not say how its frames are made, so it cannot take audio")
    return speech_frames(data, sample_rate, ubm.front_end)


def _maximise(ubm: Mixture, statistics: Statistics, relevance: Relevance) -> Mixture:
    """Eq. 6-8, with alpha = n / (n + relevance). Alpha times an expectation is then a sum over n + relevance."""
    if statistics.sums.shape != ubm.means.shape:
        raise ValueError("these statistics were not taken under this UBM")
    counts, n = statistics.counts, statistics.counts[:, None]
    weights = ubm.weights + counts / (counts + relevance.weights) * (counts / max(1, statistics.n_frames) - ubm.weights)
    means = ubm.means + (statistics.sums - n * ubm.means) / (n + relevance.means)
    variances = ubm.variances
    if relevance.variances < math.inf:
        prior = ubm.variances + ubm.means**2
        second = prior + (statistics.squares - n * prior) / (n + relevance.variances)
        variances = np.maximum(second - means**2, VARIANCE_FLOOR * ubm.variances)
    return Mixture(weights / weights.sum(), means, variances, ubm.front_end)


def map_adapt(
    ubm: Mixture,
    data: Audio | Statistics,
    relevance: float | Relevance = 16.0,
    *,
    iterations: int = 1,
    sample_rate: int | None = None,
) -> Mixture:
    """Batch MAP adaptation (eq. 1-8). One relevance factor adapts weights and means; a `Relevance` sets all three.

    Each further iteration aligns the frames with the last result, and keeps the UBM as the prior.
    """
    factors = _relevance(relevance)
    if iterations < 1 or (iterations > 1 and isinstance(data, Statistics)):
        raise ValueError("iterations must be at least 1, and more than one needs the frames, not their statistics")
    if isinstance(data, Statistics):
        return _maximise(ubm, data, factors)
    model, frames = ubm, _frames(ubm, data, sample_rate)
    for _ in range(iterations):
        model = _maximise(ubm, model.statistics(frames), factors)
    return model


class ExactISA:
    """Sums each chunk's statistics, and applies the prior once. That equals one-pass batch MAP under any chunking."""

    def __init__(self, ubm: Mixture, relevance: float | Relevance = 16.0) -> None:
        self.ubm, self.relevance = ubm, _relevance(relevance)
        self.statistics = ubm.statistics(np.empty((0, ubm.means.shape[1])))

    def update(self, data: Audio | Statistics, sample_rate: int | None = None) -> "ExactISA":
        """Take a chunk, or the statistics that another worker gathered."""
        found = data if isinstance(data, Statistics) else self.ubm.statistics(_frames(self.ubm, data, sample_rate))
        self.statistics += found
        return self

    @property
    def model(self) -> Mixture:
        return _maximise(self.ubm, self.statistics, self.relevance)


class ISA:
    """Incremental speaker adaptation as printed: adapt the UBM to each chunk, then combine (eq. 9-10).

    The prior weighs on every chunk, so short chunks need a small relevance factor, or the model stays near the UBM.
    """

    def __init__(self, ubm: Mixture, relevance: float = 16.0) -> None:
        if not 1e-6 <= relevance <= 1e12:
            raise ValueError("the relevance factor must be positive and finite")
        self.ubm, self.relevance = ubm, relevance
        self._speaker = core.SpeakerModel(ubm._scorer, relevance)

    def __reduce__(self) -> tuple[Any, ...]:
        return ISA, (self.ubm, self.relevance), self._speaker.read()

    def __setstate__(self, learned: tuple[NDArray[np.float32], float]) -> None:
        self._speaker = core.SpeakerModel(self.ubm._scorer, self.relevance, *learned)

    def update(self, data: Audio, sample_rate: int | None = None) -> "ISA":
        self._speaker.update(_frames(self.ubm, data, sample_rate))
        return self

    @property
    def model(self) -> Mixture:
        sums, n_frames = self._speaker.read()
        if not n_frames:
            return self.ubm
        masses, moments = sums[0, : len(self.ubm.weights)], sums[1:, : len(self.ubm.weights)].T
        means = self.ubm.means + moments / np.maximum(masses, 1e-20)[:, None]
        return Mixture(masses / masses.sum(dtype=np.float64), means, self.ubm.variances, self.ubm.front_end)


def likelihood_ratios(
    ubm: Mixture, speakers: Sequence[Mixture], data: Audio, sample_rate: int | None = None
) -> NDArray[np.float64]:
    """For each speaker, the mean over the frames of log p(x | speaker) - log p(x | UBM)."""
    frames = _frames(ubm, data, sample_rate)
    if not len(frames):
        raise ValueError("there are no frames to score")
    scores = core.mean_scores([model._scorer for model in (ubm, *speakers)], frames)
    return np.asarray(scores[1:] - scores[0])
