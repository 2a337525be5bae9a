"""Singing and rap made from speech, by a vocoder that gives it new timing and a new pitch.

The same vocoder also makes plain speech. Without that, its own sound would tell the network what is sung.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from ubmfast.train.broadcast.bands import RATE, SAMPLES, Signal, wander
from ubmfast.train.broadcast.pitch import FFT_SIZE, spectra, track_pitch
from ubmfast.train.broadcast.voices import STEP, Voice

STEPS = SAMPLES // STEP
SCALE = np.array([-5, -3, -1, 0, 2, 4, 5, 7, 9])  # semitones
Curve = NDArray[np.float64]  # a value for each 10 ms step


class Utterance:
    """A stretch of one voice, taken apart into its pitch, its syllables and the envelope of its spectrum."""

    def __init__(self, rng: np.random.Generator, voice: Voice, longest_pause: int) -> None:
        kept = np.flatnonzero(ndimage.maximum_filter1d(voice.speech, longest_pause))
        steps = kept.take(rng.integers(len(kept)) + np.arange(STEPS * 5 // 4), mode="wrap")
        powers = spectra(voice.samples.reshape(-1, STEP)[steps].ravel(), STEP)
        self.speech, self.usual_pitch = voice.speech[steps], voice.pitch
        self.pitch, self.voiced = track_pitch(powers)
        # A mean over the width of one harmonic takes the harmonics out.
        half = np.round(self.pitch * FFT_SIZE / RATE / 2).astype(int)[:, None]
        bins, sums = np.arange(0, powers.shape[1], 2), np.cumsum(powers, 1, dtype=np.float64)
        low, high = (np.take_along_axis(sums, np.clip(bins + side, 0, bins[-1]), 1) for side in (-half, half))
        self.envelopes = np.sqrt(ndimage.uniform_filter1d((high - low) / half, 3).clip(0)).astype(np.float32)
        self.level = ndimage.gaussian_filter1d(np.linalg.norm(self.envelopes[:, 6:100], axis=1), 2) + 1e-3
        starts = signal.find_peaks(-np.log(self.level), distance=10, prominence=0.15)[0]
        self.syllables = np.searchsorted(starts, np.arange(len(steps)), "right")
        self.n_syllables = len(starts) + 1
        self.vowels = self.voiced & self.speech & (self.level > 0.5 * ndimage.maximum_filter1d(self.level, 15))

    def places(self, dwell: Curve) -> NDArray[np.intp]:
        """The step to play at each moment, if each is held for `dwell` steps."""
        return np.asarray(np.searchsorted(np.cumsum(dwell), np.arange(STEPS) % dwell.sum()).clip(max=len(dwell) - 1))

    def perform(self, rng: np.random.Generator, places: NDArray[np.intp], pitch: Curve, evenness: float) -> Signal:
        """`evenness`, from 0 to 1, is how far soft syllables are raised towards the loud ones."""
        jitter = 1 + rng.uniform(0.002, 0.012) * rng.standard_normal(STEPS)
        hertz = np.interp(np.arange(SAMPLES), np.arange(STEPS) * STEP, pitch.clip(60, 900) * jitter)
        half_phase = (np.pi * (np.cumsum(hertz) / RATE % 1)).clip(1e-4, np.pi - 1e-4)
        n_harmonics = RATE / 2 // hertz
        pulses = (np.sin((2 * n_harmonics + 1) * half_phase) / np.sin(half_phase) - 1) / np.sqrt(2 * n_harmonics)
        sources = np.stack([pulses, rng.standard_normal(SAMPLES)]).astype(np.float32)
        buzz, breath = signal.stft(sources, nperseg=2 * STEP, nfft=FFT_SIZE // 2)[2][:, :, :STEPS].mT
        purity = 0.99 / (1 + (fft.rfftfreq(FFT_SIZE // 2, 1 / RATE) / rng.uniform(2500, 7000)) ** 3)
        share = np.outer(ndimage.uniform_filter1d(self.voiced[places].astype(float), 3), purity).clip(0, 1)
        gains = (ndimage.maximum_filter1d(self.level, 15) / self.level.max() + 0.1) ** -evenness
        envelopes = ndimage.uniform_filter1d((self.envelopes * gains[:, None])[places], 2, axis=0)
        envelopes *= np.exp(0.1 * wander(rng, 80, STEPS))[:, None]
        frames = envelopes * (np.sqrt(share) * buzz + np.sqrt(1 - share) * breath)
        sound = signal.istft(frames.T.astype(np.complex64), nperseg=2 * STEP, nfft=FFT_SIZE // 2)[1]
        return np.pad(sound, (0, SAMPLES - len(sound)))


def sing(rng: np.random.Generator, voice: Voice) -> Signal:
    """Vowels are drawn out, and each syllable holds a note."""
    words = Utterance(rng, voice, longest_pause=30)
    stretches = 1 + rng.lognormal(rng.uniform(-1, 0.9), 0.8, words.n_syllables)
    places = words.places(np.where(words.vowels, stretches[words.syllables], 1))
    degrees = np.abs(np.cumsum(rng.integers(-2, 3, words.n_syllables)) % 16 - 8)
    notes = ndimage.gaussian_filter1d(SCALE[degrees][words.syllables[places]].astype(float), rng.uniform(1, 5))
    vibrato = np.sin(2 * np.pi * rng.uniform(0.045, 0.07) * np.arange(STEPS)) * wander(rng, 10, STEPS).clip(0)
    semitones = notes + rng.uniform(0, 0.6) * vibrato + rng.uniform(0.05, 0.35) * wander(rng, 60, STEPS)
    inflection = (words.pitch / ndimage.median_filter(words.pitch, 21))[places] ** rng.uniform(0, 0.6)
    key = min(words.usual_pitch * 2 ** rng.uniform(0, 0.9), rng.uniform(300, 450))
    return words.perform(rng, places, key * 2 ** (semitones / 12) * inflection, rng.uniform(0.3, 0.9))


def rap(rng: np.random.Generator, voice: Voice) -> Signal:
    """Syllables fall on a beat with hardly a pause, in a raised and level voice."""
    words = Utterance(rng, voice, longest_pause=1)
    lengths, pulse = np.bincount(words.syllables), rng.uniform(13, 21)
    places = words.places((np.maximum(1, np.round(lengths / pulse - 0.25)) * pulse / lengths)[words.syllables])
    contour = (words.pitch[places] / words.usual_pitch) ** rng.uniform(0.4, 1)
    return words.perform(rng, places, words.usual_pitch * 2 ** rng.uniform(0, 0.5) * contour, rng.uniform(0.5, 1))


def speak(rng: np.random.Generator, voice: Voice) -> tuple[Signal, NDArray[np.bool_]]:
    """Speech that may be excited, flat or hesitant, and the steps that hold it."""
    words = Utterance(rng, voice, longest_pause=60)
    drawn_out = 1 + (rng.random(words.n_syllables) < 0.07) * rng.uniform(0, 3, words.n_syllables)
    places = words.places(np.where(words.vowels, drawn_out[words.syllables], 1) * rng.uniform(0.8, 1.15))
    contour = (words.pitch[places] / words.usual_pitch) ** rng.uniform(0.7, 1.5)
    pitch = words.usual_pitch * 2 ** rng.uniform(-0.1, 0.6) * contour
    return words.perform(rng, places, pitch, rng.uniform(0, 0.6)), words.speech[places]
