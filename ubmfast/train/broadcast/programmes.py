"""The programmes on which thresholds are set: minutes of talk, with what goes wrong on air."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from ubmfast.stream.events import Turn
from ubmfast.train.broadcast.bands import RATE, Signal, pick, power_ratio
from ubmfast.train.broadcast.material import Material
from ubmfast.train.broadcast.splicing import Pace, as_recorded, compress, flattened, reverberate, rumble, take_turns
from ubmfast.train.broadcast.voices import STEP, Voice

TELEPHONE = signal.butter(5, (300, 3400), "bandpass", fs=RATE, output="sos")
SENTENCE = 4  # seconds
PACES = (  # in real news, half of the turns last over 8 s and a quarter under 4 s
    Pace((4, 25), breaks=0.15),  # a bulletin
    Pace((3, 20), replies=0.08, overlaps=0.08, breaks=0.03),  # an interview
    Pace((2, 12), replies=0.2, overlaps=0.15),  # a discussion
)


def _gain(decibels: float) -> np.float32:
    return np.float32(power_ratio(decibels) ** 0.5)


def _cast(rng: np.random.Generator, voices: Sequence[Voice]) -> list[Voice]:
    """One to eight speakers, often of like pitch."""
    count = min(len(voices), rng.choice([1, 2, 3, 4, 8], p=(0.25, 0.4, 0.1, 0.1, 0.15)))
    if rng.random() < 0.5:
        pitch = pick(rng, voices).pitch
        voices = sorted(voices, key=lambda voice: abs(np.log(voice.pitch / pitch)))[: 2 * count]
    shares = np.square([min(voice.seconds, 90) for voice in voices])  # those with little to say repeat themselves
    return [voices[index] for index in rng.choice(len(voices), count, replace=False, p=shares / shares.sum())]


def _telephoned(sound: Signal) -> Signal:
    narrow = signal.sosfilt(TELEPHONE, sound)
    return np.asarray(narrow * (sound.std() / narrow.std()), np.float32)


def _recording(rng: np.random.Generator, voice: Voice, together: bool) -> Signal:
    sound = flattened(voice) if together else as_recorded(voice)
    if not together and rng.random() < 0.12:
        sound = _telephoned(sound)
    return sound * _gain(rng.normal(0, 3))


def _waver(rng: np.random.Generator, sound: Signal, turns: list[Turn], amount: float) -> tuple[Signal, list[Turn]]:
    """Play each few seconds about `amount` faster or slower. People vary more than a minute of reading aloud shows."""
    knots = np.arange(0, len(sound) / RATE + SENTENCE, SENTENCE)
    sources = knots + rng.normal(0, amount * SENTENCE / 2**0.5, len(knots)).round(2)  # round sizes are fast
    pieces = [
        signal.resample(sound.take(np.arange(first, last), mode="clip"), SENTENCE * RATE)
        for first, last in pairwise((sources * RATE).round().astype(int))
    ]
    times = np.interp([(turn.start, turn.end) for turn in turns], sources, knots).tolist()
    moved = [Turn(start, end, turn.speaker) for (start, end), turn in zip(times, turns, strict=True)]
    return np.concatenate(pieces), moved


def _stretch(rng: np.random.Generator, n_samples: int) -> slice:
    start = int(rng.integers(n_samples))
    return slice(start, min(n_samples, start + int(rng.uniform(8, 30) * RATE)))


def _excerpt(rng: np.random.Generator, recordings: Sequence[NDArray[np.int16]], n_samples: int) -> Signal:
    """A looped stretch of one of them, at unit power."""
    recording = pick(rng, recordings)
    piece = recording.take(np.arange(n_samples) + rng.integers(len(recording)), mode="wrap").astype(np.float32)
    return np.asarray(piece / (piece.std() + 1))


def _step_back(rng: np.random.Generator, sound: Signal) -> None:
    """For a while, whoever speaks is far from the microphone."""
    near = sound[_stretch(rng, len(sound))]
    far = reverberate(rng, near, rng.uniform(0.7, 2)) * _gain(-rng.uniform(3, 10))
    near += (far - near) * np.minimum(np.arange(len(near)), np.arange(len(near))[::-1]).clip(max=RATE) / RATE


def _fill_breaks(rng: np.random.Generator, sound: Signal, turns: list[Turn], material: Material) -> None:
    spoken = np.zeros(len(sound) // STEP, bool)
    for turn in turns:
        spoken[round(turn.start * 100) : round(turn.end * 100)] = True
    for (steps,) in ndimage.find_objects(ndimage.label(~spoken)[0]):
        pause = sound[steps.start * STEP : steps.stop * STEP]
        if len(pause) > 2 * RATE:
            recordings = pick(rng, [material.songs, material.songs, material.music, material.noise])
            pause += _excerpt(rng, recordings, len(pause)) * _gain(rng.uniform(-10, 2))


def programme(
    rng: np.random.Generator, voices: Sequence[Voice], material: Material, seconds: float
) -> tuple[Signal, list[Turn]]:
    """Samples within full scale, and who speaks when. It lasts about `seconds` for two speakers; longer for more."""
    cast, together = _cast(rng, voices), rng.random() < 0.5
    recordings = [_recording(rng, voice, together) for voice in cast]
    faintest = _gain(-rng.uniform(15, 40) if len(cast) > 1 and rng.random() < 0.1 else 0)
    recordings[-1] *= faintest
    sound, turns = take_turns(rng, cast, recordings, seconds * (len(cast) / 2) ** 0.7, pick(rng, PACES))
    sound, turns = _waver(rng, sound, turns, rng.uniform(0, 0.035))
    if rng.random() < (0.6 if len(cast) == 1 else 0.25):
        _step_back(rng, sound)
    if together and rng.random() < 0.6:
        sound = reverberate(rng, sound, rng.uniform(0.1, 0.7))
    _fill_breaks(rng, sound, turns, material)
    for backgrounds, loudest in ((material.noise, 0), (material.music, -8)):
        for _ in range(rng.poisson((1 if len(cast) == 1 else 0.3) * len(sound) / RATE / 60)):
            under = sound[_stretch(rng, len(sound))]
            under += _excerpt(rng, backgrounds, len(under)) * faintest * _gain(loudest - rng.uniform(0, 12))
    sound += rumble(rng, len(sound)) * faintest * _gain(-rng.uniform(20, 50))
    if rng.random() < 0.15:
        sound = _telephoned(sound)
    if rng.random() < 0.4:
        sound = compress(rng, sound)
    return sound * np.float32(0.9 / np.abs(sound).max()), turns
