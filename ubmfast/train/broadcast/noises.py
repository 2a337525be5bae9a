"""Synthetic noises and tones, of the kinds that a small corpus lacks."""

import numpy as np
from scipy import fft, signal

from ubmfast.train.broadcast.bands import RATE, SAMPLES, Signal
from ubmfast.train.broadcast.channels import random_equaliser

TIME = np.arange(SAMPLES) / RATE
HERTZ = np.linspace(0, RATE / 2, SAMPLES // 2 + 1)


def _shaped(rng: np.random.Generator, sound: Signal, decibels: float) -> Signal:
    return np.asarray(fft.irfft(fft.rfft(sound) * random_equaliser(rng, decibels, HERTZ)))


def hiss(rng: np.random.Generator) -> Signal:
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


def applause(rng: np.random.Generator) -> Signal:
    sound = np.zeros(SAMPLES)
    rate = 10 ** rng.uniform(0.2, 2)
    for _ in range(5):
        centre = rng.uniform(600, 2600)
        hands = signal.butter(1, (centre / 1.5, centre * 1.5), "bandpass", fs=RATE, output="sos")
        sound += signal.sosfilt(hands, _bursts(rng, rate, rng.uniform(0.002, 0.012)))
    return sound


def knocks(rng: np.random.Generator) -> Signal:
    """Clicks, thumps, rustles and cough-like bursts."""
    return sum((_shaped(rng, _bursts(rng, 0.7, 10 ** rng.uniform(-3, -1)), 10) for _ in range(2)), np.zeros(SAMPLES))


def rustle(rng: np.random.Generator) -> Signal:
    """Paper, breath, chairs and coughs: coloured noises that swell and fade at the pace of syllables."""
    sound = np.zeros(SAMPLES)
    for _ in range(3):
        knots = rng.standard_normal(int(8 * 10 ** rng.uniform(0.3, 1.4)))
        envelope = np.exp(rng.uniform(0.7, 2) * np.interp(TIME, np.linspace(0, TIME[-1], len(knots)), knots))
        noise = _shaped(rng, hiss(rng), 6) * envelope
        sound += noise / noise.std()
    return sound


def clicks(rng: np.random.Generator) -> Signal:
    """A few pops, each over within milliseconds."""
    sound = np.zeros(SAMPLES)
    for start in rng.integers(SAMPLES - 2000, size=rng.integers(1, 4)):
        age = np.arange(int(300 ** rng.random()))
        ring = np.cos(age * np.pi * min(1, rng.uniform(0, 1.2)))
        sound[start + age] = ring if rng.random() < 0.5 else rng.standard_normal(len(age))
    return sound


def siren(rng: np.random.Generator) -> Signal:
    sweep = 2 ** (rng.uniform(0.2, 1) * np.sin(2 * np.pi * rng.uniform(0.1, 3) * TIME))
    return np.asarray(np.sin(2 * np.pi * np.cumsum(rng.uniform(300, 2000) * sweep) / RATE))


def tone(rng: np.random.Generator) -> Signal:
    """Line-up tone, pips, bleeps and the pairs of tones on a telephone line."""
    hertz = rng.choice([400, 440, 1000, 100 * 60 ** rng.random()], p=(0.05, 0.1, 0.15, 0.7))
    sound = np.sin(2 * np.pi * hertz * TIME)
    kind = rng.random()
    if kind < 0.15:
        sound += np.sin(2 * np.pi * hertz * rng.uniform(1.08, 1.3) * TIME)
    elif kind < 0.3:
        sound = np.tanh(sound * rng.uniform(0.2, 3))
    period = rng.uniform(0.5, 4)
    return np.asarray(sound * (TIME % period < period * rng.uniform(0.15, 2)))
