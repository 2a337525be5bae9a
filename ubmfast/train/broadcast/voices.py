"""Speakers' recordings, with where each one holds speech and where it can be cut."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from ubmfast.train.broadcast.bands import FILTERS, RATE
from ubmfast.train.broadcast.pitch import spectra, track_pitch

STEP = 160  # samples in each 10 ms step of the labels


@dataclass(frozen=True)
class Voice:
    """All that one speaker said. Positions count 10 ms steps."""

    samples: NDArray[np.int16]
    speech: NDArray[np.bool_]
    onsets: NDArray[np.intp]
    offsets: NDArray[np.intp]
    rms: float
    colour: NDArray[np.float32]  # the log gains of power, in the mel bands, that set it apart from average speech
    pitch: float  # the median, in hertz

    @property
    def seconds(self) -> float:
        return float(self.speech.sum()) / 100

    def pauses(self) -> NDArray[np.int16]:
        """What lies between the words: room tone, breaths, clicks."""
        return self.samples.reshape(-1, STEP)[~ndimage.binary_dilation(self.speech, iterations=5)].ravel()

    def phrase(self, rng: np.random.Generator, steps: int) -> tuple[int, int]:
        """A random stretch of about `steps` that starts and ends between words."""
        return self._phrase_at(int(rng.integers(self._n_starts(steps))), steps)

    def next_phrase(self, after: int, steps: int) -> tuple[int, int]:
        """The stretch that follows step `after`, or the first one if too little is left."""
        word = int(np.searchsorted(self.onsets, after))
        return self._phrase_at(word if word < self._n_starts(steps) else 0, steps)

    def _n_starts(self, steps: int) -> int:
        return max(1, int(np.searchsorted(self.onsets, self.offsets[-1] - steps)))

    def _phrase_at(self, word: int, steps: int) -> tuple[int, int]:
        start = int(self.onsets[word])
        ends = self.offsets[self.offsets > start]
        end = int(ends[np.abs(ends - start - steps).argmin()])
        return start, min(end, start + 2 * steps)


def _colour(powers: NDArray[np.float32]) -> NDArray[np.float32]:
    hertz = np.linspace(0, RATE / 2, powers.shape[1])
    smooth = ndimage.gaussian_filter1d(np.log(ndimage.uniform_filter1d(powers.mean(0), 8).clip(1e-9)), 16)
    excess = smooth + np.log1p((hertz / 500) ** 2)
    colour = np.clip(excess - np.median(excess[8:192]), -3.5, 3.5)
    return np.asarray(FILTERS @ colour[::2] / FILTERS.sum(1), np.float32)


def label_voice(samples: NDArray[np.int16]) -> Voice | None:
    """Find the speech in a fairly clean recording by its energy; None if there is under a second."""
    steps = len(samples) // STEP
    if steps < 100:
        return None
    samples = samples[: steps * STEP]
    band = signal.sosfilt(signal.butter(2, (150, 5000), "bandpass", fs=RATE, output="sos"), samples)
    power = ndimage.uniform_filter1d(np.square(band).reshape(steps, STEP).mean(1), 3)
    level = 10 * np.log10(np.maximum(power, 0) + 1e-2)
    # Local extremes, because a speaker's recordings differ in gain and noise.
    peak = np.maximum(ndimage.maximum_filter1d(level, 300), np.percentile(level, 90) - 6)
    floor = ndimage.percentile_filter(level, 5, 400)
    loud = level > np.clip(floor + 8, peak - 34, peak - 16)
    # A word holds a vowel: at least 60 ms near the peak. Clicks and breaths do not.
    vowel = ndimage.binary_opening(level > peak - 18, np.ones(6, bool))
    words = ndimage.binary_propagation(vowel, mask=ndimage.binary_closing(loud, np.ones(6, bool)))
    if words.sum() < 100:
        return None
    edges = np.flatnonzero(np.diff(words, prepend=False, append=False))
    speech = ndimage.binary_closing(words, np.ones(20, bool)) | words
    rms = float(np.sqrt(np.square(samples.reshape(steps, STEP)[words], dtype=np.float64).mean()))
    spoken = samples.reshape(steps, STEP)[words].ravel()
    powers = spectra(spoken, max(2 * STEP, len(spoken) // 500))
    pitch, voiced = track_pitch(powers)
    median = float(np.median(pitch[voiced] if voiced.any() else pitch))
    return Voice(samples, speech, edges[::2], edges[1::2], rms, _colour(powers), median)
