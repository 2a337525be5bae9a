"""Sounds that are not a speaker: recorded ones varied, and synthetic ones that a small corpus lacks."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from ubmfast.train.broadcast.channels import RATE, SAMPLES, Channels, Signal, pick, random_equaliser
from ubmfast.train.broadcast.voices import Voice

TIME = np.arange(SAMPLES) / RATE


def _excerpt(rng: np.random.Generator, recording: NDArray[np.int16], octaves: float) -> Signal:
    """A looped stretch, played up to `octaves` faster or slower."""
    length = fft.next_fast_len(int(SAMPLES * 2 ** rng.uniform(-octaves, octaves)), real=True)
    piece = recording.take(np.arange(length) + rng.integers(len(recording)), mode="wrap")
    return np.asarray(signal.resample(piece.astype(np.float32), SAMPLES))


def _shaped(rng: np.random.Generator, sound: Signal, decibels: float) -> Signal:
    return np.asarray(fft.irfft(fft.rfft(sound) * random_equaliser(rng, decibels)))


def _hiss(rng: np.random.Generator) -> Signal:
    slope = (np.arange(SAMPLES // 2 + 1) + rng.uniform(200, 3000)) ** -rng.uniform(0, 1.3)
    noise = _shaped(rng, fft.irfft(fft.rfft(rng.standard_normal(SAMPLES)) * slope), 5)
    if rng.random() < 0.3:
        mains = rng.choice([50, 60, rng.uniform(70, 400)])
        hum = sum(rng.random() ** 3 * np.sin(2 * np.pi * mains * k * TIME) for k in range(1, 12))
        noise = noise + hum * noise.std() * rng.uniform(0.2, 2)
    return noise


def _bursts(rng: np.random.Generator, per_second: float, decay: float) -> Signal:
    """Decaying bursts of noise at random times."""
    strikes = (rng.random(SAMPLES) < per_second / RATE) * rng.lognormal(0, 0.7, SAMPLES)
    strikes[rng.integers(SAMPLES)] = 1
    envelope = signal.lfilter([1], [1, -np.exp(-1 / (decay * RATE))], strikes**2) ** 0.5
    return np.asarray(envelope * rng.standard_normal(SAMPLES))


def _applause(rng: np.random.Generator) -> Signal:
    sound = np.zeros(SAMPLES)
    rate = 10 ** rng.uniform(0.2, 2)
    for _ in range(5):
        centre = rng.uniform(600, 2600)
        hands = signal.butter(1, (centre / 1.5, centre * 1.5), "bandpass", fs=RATE, output="sos")
        sound += signal.sosfilt(hands, _bursts(rng, rate, rng.uniform(0.002, 0.012)))
    return sound


def _knocks(rng: np.random.Generator) -> Signal:
    """Clicks, thumps, rustles and cough-like bursts."""
    return sum((_shaped(rng, _bursts(rng, 0.7, 10 ** rng.uniform(-3, -1)), 10) for _ in range(2)), np.zeros(SAMPLES))


def _rustle(rng: np.random.Generator) -> Signal:
    """Paper, breath, chairs and coughs: coloured noises that swell and fade at the pace of syllables."""
    sound = np.zeros(SAMPLES)
    for _ in range(3):
        knots = rng.standard_normal(int(8 * 10 ** rng.uniform(0.3, 1.4)))
        envelope = np.exp(rng.uniform(0.7, 2) * np.interp(TIME, np.linspace(0, TIME[-1], len(knots)), knots))
        noise = _shaped(rng, _hiss(rng), 6) * envelope
        sound += noise / noise.std()
    return sound


def _instrument(rng: np.random.Generator, beat: float, root: float) -> Signal:
    cycle = np.linspace(0, 2 * np.pi, 1024, endpoint=False)
    base = root * 2.0 ** rng.integers(0, 4)
    partials = np.arange(1, max(2, min(int(rng.integers(2, 40)), int(3600 / base))))
    table = (rng.random(len(partials)) * partials ** -rng.uniform(0.3, 2)) @ np.sin(np.outer(partials, cycle))
    note, age = np.divmod(TIME, beat * rng.choice([0.25, 0.5, 1, 2, 4]))
    count = int(note[-1]) + 1
    pitch = base * 2 ** (rng.choice([0, 2, 3, 5, 7, 8, 10, 12], count) / 12)
    vibrato = 1 + rng.choice([0, 0, 0.004, 0.015]) * np.sin(2 * np.pi * rng.uniform(4, 7) * TIME)
    phase = np.cumsum(pitch[note.astype(int)] * vibrato) / RATE
    envelope = (1 - np.exp(-age / 10 ** rng.uniform(-2.7, -0.8))) * np.exp(-age / 10 ** rng.uniform(-1.2, 0.7))
    played = (rng.random(count) < 0.85)[note.astype(int)]
    return np.asarray(table[(phase * 1024).astype(int) % 1024] * envelope * played / table.std())


def _tune(rng: np.random.Generator) -> Signal:
    beat, root = rng.uniform(0.3, 0.8), rng.uniform(50, 110)
    sound = sum(_instrument(rng, beat, root) * rng.uniform(0.3, 1) for _ in range(rng.integers(1, 6)))
    for _ in range(rng.integers(3)):
        strike = np.exp(-(TIME % (beat * rng.choice([0.5, 1, 2]))) / rng.uniform(0.01, 0.12))
        drum = _hiss(rng)
        sound = sound + strike * drum / drum.std() * rng.uniform(0.5, 3)
    return np.asarray(sound)


def _tones(rng: np.random.Generator) -> Signal:
    """Line-up tone, pips, sweeps and sirens."""
    sweep = 2 ** (rng.choice([0, 0.4, 1]) * np.sin(2 * np.pi * rng.uniform(0.1, 3) * TIME))
    gate = (TIME % rng.uniform(0.2, 1.2)) < rng.uniform(0.1, 1.2)
    return np.asarray(np.sin(2 * np.pi * np.cumsum(rng.uniform(200, 2500) * sweep) / RATE) * gate)


class Backgrounds:
    """Banks of unit-power clips: `foreground` sounds, and steady `ambience`."""

    def __init__(
        self,
        rng: np.random.Generator,
        music: Sequence[NDArray[np.int16]],
        noise: Sequence[NDArray[np.int16]],
        voices: Sequence[Voice],
        channels: Channels,
        size: int,
    ) -> None:
        def recorded(recordings: Sequence[NDArray[np.int16]], octaves: float) -> Signal:
            return _excerpt(rng, pick(rng, recordings), octaves)

        speech = [voice.samples for voice in voices]

        def pauses() -> Signal:
            between = pick(rng, voices).pauses()
            return _excerpt(rng, between, 0.3) if len(between) > RATE // 2 and between.any() else _hiss(rng)

        def placed(sound: Signal) -> Signal:
            spectrum = fft.rfft(sound) * random_equaliser(rng, 3)
            return np.asarray(fft.irfft(spectrum * (pick(rng, channels.rooms) if rng.random() < 0.5 else 1)))

        def crowd() -> Signal:
            talkers = (recorded(speech, 0.4) for _ in range(rng.integers(8, 20)))
            return sum((talker / (talker.std() + 1) for talker in talkers), np.zeros(SAMPLES))

        def bank(shares: list[tuple[float, Callable[[], Signal]]]) -> NDArray[np.float16]:
            makers = [make for share, make in shares for _ in range(max(1, round(share * size)))]
            clips = (placed(make()) for make in makers)
            return np.stack([(clip / (clip.std() + 1e-12)).astype(np.float16) for clip in clips])

        self.foreground = bank([
            (0.36, lambda: recorded(music, 0.5)),
            (0.12, lambda: _tune(rng)),
            (0.11, lambda: recorded(noise, 0.7)),
            (0.11, lambda: _rustle(rng)),
            (0.1, pauses),
            (0.07, lambda: _applause(rng)),
            (0.08, lambda: _knocks(rng)),
            (0.03, crowd),
            (0.02, lambda: _tones(rng)),
        ])  # fmt: skip
        self.ambience = bank(
            [(0.13, lambda: _hiss(rng)), (0.04, pauses), (0.05, lambda: recorded(noise, 0.7)), (0.03, crowd)]
        )
