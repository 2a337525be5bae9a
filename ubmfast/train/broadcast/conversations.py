"""Simulated conversations: who speaks when, and how each speaker sounds in the room."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ubmfast.train.broadcast.bands import FRAMES, SAMPLES, Bands, Signal, pick, power_ratio, to_bands
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.voices import STEP, Voice

SPEEDS = (5 / 6, 9 / 10, 1.0, 10 / 9, 6 / 5)  # a voice at another speed counts as another speaker
STEPS = 2 * FRAMES
FADE = np.linspace(0, 1, STEP, dtype=np.float32)


@dataclass(frozen=True)
class Part:
    """One speaker's share of a conversation."""

    identity: int
    near: Bands
    far: Bands | None  # the same words, from across a room
    colour: NDArray[np.float32]  # see `Voice`
    active: NDArray[np.bool_]  # in each frame


@dataclass(frozen=True)
class Conversation:
    """8 s of speech alone. It is costly to make, so it is kept and mixed anew several times."""

    parts: list[Part]
    changes: list[int]  # the frames at which a new voice takes over
    together: bool  # whether the speakers share a room and a microphone


def _gap(rng: np.random.Generator) -> int:
    """Steps from one phrase to the next: an overlap, a quick reply or a long pause."""
    kind = rng.random()
    if kind < 0.15:
        return -int(rng.uniform(0, 70))
    return int(rng.exponential(22) if kind < 0.92 else rng.uniform(60, 250))


def _phrase(rng: np.random.Generator, voice: Voice) -> tuple[int, int]:
    """The steps of a short reply or of a sentence. A few are cut off in mid-word, as by an editor."""
    length = int(rng.uniform(35, 100) if rng.random() < 0.18 else np.clip(rng.lognormal(5.35, 0.55), 40, 600))
    start, end = voice.phrase(rng, length)
    if rng.random() < 0.15 and end - start > 60:
        return start + int(rng.integers(15)), end - int(rng.integers(15))
    return start, end


class Simulator:
    """Makes conversations from single-speaker recordings."""

    def __init__(self, voices: Sequence[Voice], channels: Channels) -> None:
        self.voices, self.channels = voices, channels
        self.n_identities = len(voices) * len(SPEEDS)
        shares = np.outer([min(voice.seconds, 120) ** 0.7 for voice in voices], (0.7, 1, 1.4, 1, 0.7)).ravel()
        self._by_pitch = np.argsort(np.outer([voice.pitch for voice in voices], SPEEDS).ravel(), kind="stable")
        self._cumulative = np.cumsum(shares[self._by_pitch]) / shares.sum()

    def draw(self, rng: np.random.Generator) -> Conversation:
        identities = self._cast(rng)
        tracks, active, changes = self._take_turns(rng, identities)
        together, room, parts = rng.random() < 0.7, None, list[Part]()
        for identity, track, speaking in zip(identities, tracks, active[:, 1::2], strict=True):
            if not speaking.any():
                continue
            if not (parts and together):
                rooms = self.channels.near_rooms if rng.random() < 0.85 else self.channels.far_rooms
                room = pick(rng, rooms) if rng.random() < 0.5 else None
            spectrum = fft.rfft(track)[: SAMPLES // 2 + 1]  # back at SAMPLES, it plays at its speed
            far = self._record(spectrum, pick(rng, self.channels.far_rooms)) if rng.random() < 0.25 else None
            colour = self.voices[identity // len(SPEEDS)].colour
            parts.append(Part(identity, self._record(spectrum, room), far, colour, speaking))
        return Conversation(parts, changes, together)

    def _cast(self, rng: np.random.Generator) -> list[int]:
        """One to three speakers. Half of the time they are of like pitch, which is when it is hard."""
        places = rng.random(rng.choice([1, 2, 3], p=(0.12, 0.56, 0.32)))
        if rng.random() < 0.5:
            places = (places[0] + rng.normal(0, 0.04, len(places))) % 1
        chosen = self._by_pitch[np.searchsorted(self._cumulative, places * 0.999999)]
        return list({int(identity) // len(SPEEDS): int(identity) for identity in chosen}.values())

    def _take_turns(
        self, rng: np.random.Generator, identities: list[int]
    ) -> tuple[list[Signal], NDArray[np.bool_], list[int]]:
        """Each speaker's dry track, at its own speed's sample rate; the steps in which each speaks; the changes."""
        speeds = [SPEEDS[identity % len(SPEEDS)] for identity in identities]
        tracks: list[Signal] = [np.zeros(round(SAMPLES * speed), np.float32) for speed in speeds]
        active = np.zeros((len(identities), STEPS), bool)
        changes: list[int] = []
        who, previous, until = -1, -1, int(rng.uniform(100, 400)) if rng.random() < 0.08 else 0
        while True:
            # One splice in three keeps the speaker, so that a splice alone says little.
            if who < 0 or rng.random() < 0.67:
                who = (who + int(rng.integers(1, max(2, len(identities))))) % len(identities)
            gap = _gap(rng)
            at = max(4, until + (gap if who != previous else abs(gap)))
            if at > STEPS - 30:
                return tracks, active, changes
            voice, speed = self.voices[identities[who] // len(SPEEDS)], speeds[who]
            start, end = _phrase(rng, voice)
            piece = voice.samples[max(0, start - 3) * STEP : (end + 5) * STEP].astype(np.float32)
            piece[:STEP] *= FADE
            piece[-STEP:] *= FADE[::-1]
            target = tracks[who][round((at * speed - min(3, start)) * STEP) :][: len(piece)]
            target += piece[: len(target)] * (power_ratio(rng.normal(0, 2)) ** 0.5 / voice.rms)
            stop = min(STEPS, at + int((end - start) / speed))
            active[who, at:stop] |= voice.speech[start + (np.arange(stop - at) * speed).astype(int)]
            if previous not in (-1, who):
                # In an overlap the new voice takes over between its start and the old one's end.
                changes.append((at + max(at, min(until, stop))) // 4)
            previous, until = who, max(until, stop)

    @staticmethod
    def _record(spectrum: NDArray[np.complexfloating], room: NDArray[np.complex64] | None) -> Bands:
        return to_bands(fft.irfft(spectrum if room is None else spectrum * room[: len(spectrum)], SAMPLES))
