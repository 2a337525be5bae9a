"""Simulated conversations whose speakers mostly share a room, a noise and a compressor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ubmfast.train.broadcast.backgrounds import Backgrounds
from ubmfast.train.broadcast.channels import SAMPLES, Channels, Signal, compress, pick
from ubmfast.train.broadcast.voices import STEP, Voice

SPEEDS = (5 / 6, 9 / 10, 1.0, 10 / 9, 6 / 5)  # a voice at another speed counts as another speaker
STEPS = SAMPLES // STEP


@dataclass(frozen=True)
class Conversation:
    """8.1 s of audio. Labels count 10 ms steps."""

    samples: Signal
    identities: list[int]
    active: NDArray[np.bool_]  # (n_speakers, STEPS)
    changes: list[tuple[int, int]]  # where the old speaker stopped and the new one started


def _gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def _gap(rng: np.random.Generator) -> int:
    """Steps from one phrase to the next: an overlap, a quick reply or a long pause."""
    kind = rng.random()
    if kind < 0.15:
        return -int(rng.uniform(0, 70))
    return int(rng.exponential(22) if kind < 0.9 else rng.uniform(60, 250))


class Simulator:
    """Makes conversations from single-speaker recordings."""

    def __init__(self, voices: Sequence[Voice], channels: Channels, backgrounds: Backgrounds) -> None:
        self.voices, self.channels, self.backgrounds = voices, channels, backgrounds
        self.n_identities = len(voices) * len(SPEEDS)
        shares = np.outer(np.sqrt([voice.seconds for voice in voices]), (0.7, 1, 1.4, 1, 0.7))
        self._cumulative = np.cumsum(shares) / shares.sum()

    def draw(self, rng: np.random.Generator) -> Conversation:
        n_speakers = rng.choice(4, p=(0.08, 0.1, 0.52, 0.3))
        identities = sorted({int(i) for i in np.searchsorted(self._cumulative, rng.random(n_speakers) * 0.999999)})
        tracks, active, changes = self._take_turns(rng, identities)
        sound = self._add_backgrounds(rng, self._record(rng, tracks, identities), active.sum(0) > 0)
        if rng.random() < 0.5:
            sound = compress(rng, sound)
        if rng.random() < 0.08:
            limit = np.abs(sound).max() * rng.uniform(0.15, 0.7)
            sound = np.clip(sound, -limit, limit)
        return Conversation(sound * np.float32(0.05), identities, active, changes)

    def _take_turns(
        self, rng: np.random.Generator, identities: list[int]
    ) -> tuple[list[Signal], NDArray[np.bool_], list[tuple[int, int]]]:
        """Each speaker's dry track, at its own speed's sample rate, with the labels."""
        speeds = [SPEEDS[identity % len(SPEEDS)] for identity in identities]
        tracks: list[Signal] = [np.zeros(round(SAMPLES * speed), np.float32) for speed in speeds]
        active = np.zeros((len(identities), STEPS), bool)
        changes: list[tuple[int, int]] = []
        who, previous, until = -1, -1, 0
        while identities:
            # One splice in three keeps the speaker, so that a splice alone says little.
            if who < 0 or rng.random() < 0.67:
                who = (who + int(rng.integers(1, max(2, len(identities))))) % len(identities)
            gap = _gap(rng)
            at = max(4, until + (gap if who != previous else abs(gap)))
            if at > STEPS - 30:
                break
            voice, speed = self.voices[identities[who] // len(SPEEDS)], speeds[who]
            start, end = voice.phrase(rng, int(np.clip(rng.lognormal(5.3, 0.6), 40, 600)))
            piece = voice.samples[max(0, start - 3) * STEP : (end + 5) * STEP].astype(np.float32)
            fade = np.linspace(0, 1, STEP, dtype=np.float32)
            piece[:STEP] *= fade
            piece[-STEP:] *= fade[::-1]
            target = tracks[who][round((at * speed - min(3, start)) * STEP) :][: len(piece)]
            target += piece[: len(target)] * (_gain(rng.normal(0, 2)) / voice.rms)
            stop = min(STEPS, at + int((end - start) / speed))
            active[who, at:stop] |= voice.speech[start + (np.arange(stop - at) * speed).astype(int)]
            if previous not in (-1, who):
                changes.append((until, at))
            previous, until = who, max(until, stop)
        return tracks, active, changes

    def _record(self, rng: np.random.Generator, tracks: list[Signal], identities: list[int]) -> Signal:
        """Resample, colour and mix the tracks, all in one pass through the frequency domain."""
        channels = self.channels
        mixed = np.zeros(SAMPLES // 2 + 1, np.complex64)
        shared, room = rng.random() < 0.7, None
        # Most speakers were recorded on one microphone each. Equalising it away leaves only the voice to go by.
        flatten = rng.uniform(0.5, 1) if shared and rng.random() < 0.5 else 0
        for index, (track, identity) in enumerate(zip(tracks, identities, strict=True)):
            if index == 0 or not shared:
                room = pick(rng, channels.rooms) if rng.random() < 0.5 else None
            spectrum = fft.rfft(track)[: len(mixed)]
            bins = len(spectrum)
            if flatten:
                gains = np.exp(-flatten * self.voices[identity // len(SPEEDS)].colour)
                spectrum *= np.interp(np.arange(bins), np.linspace(0, len(track) // 2, len(gains)), gains)
            if room is not None:
                spectrum *= room[:bins]
            if not shared or rng.random() < (0.25 if flatten else 0.6):
                spectrum *= pick(rng, channels.microphones)[:bins]
            if not shared and rng.random() < 0.15:
                spectrum *= pick(rng, channels.narrow)[:bins]
            mixed[:bins] += spectrum * _gain(rng.normal(0, 3.5))
        mixed *= pick(rng, channels.microphones)
        return np.asarray(fft.irfft(mixed))

    def _add_backgrounds(self, rng: np.random.Generator, sound: Signal, speech: NDArray[np.bool_]) -> Signal:
        def clip(bank: NDArray[np.float16]) -> NDArray[np.float32]:
            return np.roll(pick(rng, bank), rng.integers(SAMPLES)).astype(np.float32)

        level = float(np.sqrt(sound @ sound / (speech.sum() * STEP))) if speech.any() else 1.0
        if rng.random() < 0.85:
            sound += clip(self.backgrounds.ambience) * (level * _gain(-rng.uniform(10, 45)))
        if not speech.any() or rng.random() < 0.45:
            gains = np.full(STEPS, level * _gain(-rng.uniform(4, 24)), np.float32)
            if not speech.any() or rng.random() < 0.4:  # a sting or applause fills each long pause
                clear = np.convolve(speech, np.ones(41), "same") == 0
                gains = np.where(clear, np.float32(level * _gain(rng.uniform(-14, 4))), gains * rng.integers(2))
            if rng.random() < 0.5:  # a bed starts or stops in mid-turn
                gains[:: rng.choice([-1, 1])][: rng.integers(STEPS * 3 // 4)] = 0
            gains = np.convolve(gains, np.full(5, 0.2, np.float32), "same")
            sound += (clip(self.backgrounds.foreground).reshape(STEPS, STEP) * gains[:, None]).ravel()
        return sound
