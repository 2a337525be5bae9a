"""Making, reading and pushing test audio."""

import wave
from itertools import cycle

import numpy as np

import ubmfast
from ubmfast.audio.opening import open_audio

RATE = 16000


def read_mono(path):
    with open_audio(path) as source:
        return np.concatenate(list(source.mono(RATE)))


def to_int16(samples):
    return np.clip(samples * 32768, -32768, 32767).round().astype(np.int16)


def write_wav(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes(to_int16(samples).tobytes())
    return path


def cut(samples, turn):
    return samples[round(turn.start * RATE) : round(turn.end * RATE)]


def push_all(segmenter, samples, sizes=(RATE,)):
    events, start = [], 0
    for size in cycle(sizes):
        if start >= len(samples):
            break
        events += segmenter.push(samples[start : start + size])
        start += size
    return events + segmenter.finish()


def assert_about_the_same(result, expected, tolerance=0.6, der=5):
    agreement = ubmfast.score(expected.turns, result.turns, tolerance)
    assert agreement.changes > 0
    assert (agreement.false_alarms, agreement.misses) == (0, 0)
    assert agreement.der < der
