"""Banks of the sounds that are not a known speaker: music, singing, noise and tones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from ubmfast.train.broadcast import noises, singing
from ubmfast.train.broadcast.bands import FAINTEST, FRAMES, RATE, SAMPLES, Bands, Signal, loudness, pick, to_bands
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.material import Material
from ubmfast.train.broadcast.tunes import tune


@dataclass(frozen=True)
class Clip:
    bands: Bands  # of unit mean loudness
    heard: NDArray[np.bool_]  # the frames in which it sounds


def _clip(sound: Signal, longest_rest: int) -> Clip:
    bands = to_bands(sound / (sound.std() + 1e-12))
    bands /= loudness(bands).mean()
    heard = ndimage.minimum_filter1d(ndimage.maximum_filter1d(loudness(bands) > 0.003, longest_rest), longest_rest)
    return Clip(np.maximum(bands, FAINTEST), heard)


def _excerpt(rng: np.random.Generator, recording: NDArray[np.int16], octaves: float) -> Signal:
    """A looped stretch, played up to `octaves` faster or slower."""
    length = fft.next_fast_len(int(SAMPLES * 2 ** rng.uniform(-octaves, octaves)) // 160, real=True) * 160
    piece = recording.take(np.arange(length) + rng.integers(len(recording)), mode="wrap")
    return np.asarray(signal.resample(piece.astype(np.float32), SAMPLES))


class Backgrounds:
    """`size` is about the number of clips in the largest bank."""

    def __init__(self, rng: np.random.Generator, material: Material, channels: Channels, size: int) -> None:
        voices = material.voices
        speech = [voice.samples for voice in voices]
        talkative = sorted(voices, key=lambda voice: voice.seconds)[len(voices) // 2 :]

        def recorded(recordings: Sequence[NDArray[np.int16]], octaves: float) -> Signal:
            return _excerpt(rng, pick(rng, recordings), octaves)

        def pauses() -> Signal:
            between = pick(rng, voices).pauses()
            return _excerpt(rng, between, 0.3) if len(between) > RATE // 2 and between.any() else noises.hiss(rng)

        def crowd() -> Signal:
            talkers = (recorded(speech, 0.4) for _ in range(rng.integers(8, 20)))
            return sum((talker / (talker.std() + 1) for talker in talkers), np.zeros(SAMPLES))

        def placed(sound: Signal, chance: float) -> Signal:
            if rng.random() >= chance:
                return sound
            return np.asarray(fft.irfft(fft.rfft(sound.astype(np.float32)) * pick(rng, channels.near_rooms)))

        def bank(*shares: tuple[float, Callable[[], Signal]], in_room: float, longest_rest: int = 51) -> list[Clip]:
            makers = [make for share, make in shares for _ in range(max(1, round(share * size)))]
            return [_clip(placed(make(), in_room), longest_rest) for make in makers]

        def spoken() -> Clip:
            sound, speech = singing.speak(rng, pick(rng, talkative))
            return Clip(_clip(placed(sound, 0.5), 1).bands, speech[1::2][:FRAMES])

        self.songs = bank((1, lambda: recorded(material.songs, 0.4)), in_room=0.15)
        self.beats = bank((0.1, lambda: tune(rng, drummed=True)), in_room=0.3)
        self.instrumentals = self.beats + bank(
            (0.5, lambda: recorded(material.music, 0.5)), (0.05, lambda: tune(rng, drummed=False)), in_room=0.3
        )
        self.singers = bank((0.3, lambda: singing.sing(rng, pick(rng, talkative))), in_room=0.6)
        self.rappers = bank((0.12, lambda: singing.rap(rng, pick(rng, talkative))), in_room=0.3)
        self.talkers = [spoken() for _ in range(1 + size // 6)]
        self.tones = bank((0.08, lambda: noises.tone(rng)), in_room=0.1, longest_rest=1)
        self.clicks = bank((0.05, lambda: noises.clicks(rng)), in_room=0.2)
        self.noises = bank(
            (0.25, lambda: recorded(material.noise, 0.6)),
            (0.07, lambda: noises.rustle(rng)),
            (0.08, pauses),
            (0.04, lambda: noises.applause(rng)),
            (0.05, lambda: noises.knocks(rng)),
            (0.03, lambda: noises.hiss(rng)),
            (0.02, crowd),
            (0.01, lambda: noises.siren(rng)),
            in_room=0.5,
        )
        self.ambience = bank(
            (0.13, lambda: noises.hiss(rng)),
            (0.04, pauses),
            (0.05, lambda: recorded(material.noise, 0.6)),
            (0.02, crowd),
            in_room=0.5,
        )
