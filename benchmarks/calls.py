"""Every public call on small and large inputs, and how each scales with threads and with its input.

    python benchmarks/calls.py [--write]

Exits with 1 if a target is missed.
"""

import operator
import sys
import tempfile
import time
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from timing import race

# isort: split
import numpy as np
from dataset import RATE, as_stereo, spliced_speech
from report import Target, check_targets, figure, publish, table
from speed import stream

import ubmfast
from ubmfast.interop import kaldi, librosa
from ubmfast.interop.pyannote import Pipeline
from ubmfast.interop.sklearn import GaussianMixture
from ubmfast.interop.whisperx import DiarizationPipeline
from ubmfast.train.ubm import train_ubm

Call = Callable[[], object]

SPEECH = spliced_speech()
UBM = ubmfast.shipped_model("ubm")
FRAMES = np.resize(ubmfast.speech_frames(SPEECH, RATE), (10**6, 16))
ABOUT_TEN = 12

PRESETS = ("broadcast", "lite", "paper")  # benchmarks/precise.py times the other


def audio(seconds: float) -> np.ndarray:
    return np.resize(SPEECH, round(seconds * RATE))


def best(call: Call) -> float:
    first = min(timeit.repeat(call, number=1, repeat=2))  # the very first pays for tables and imports
    number = max(1, round(0.02 / first))
    return first if first > 1 else min(timeit.repeat(call, number=number, repeat=3)) / number


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{figure(seconds * scale)} {unit}"


def layouts() -> str:
    mono = audio(300)
    stereo, floats = as_stereo(mono), mono / 32768
    whole = {
        "16 kHz mono, int16": (mono, RATE),
        "16 kHz mono, float32": (np.float32(floats), RATE),
        "16 kHz mono, float64": (floats, RATE),
        "16 kHz mono, every other float64": (np.repeat(floats, 2)[::2], RATE),
        "8 kHz mono": (mono[::2].copy(), 8000),
        "44.1 kHz stereo": (as_stereo(mono, 44100), 44100),
        "48 kHz stereo": (stereo, 48000),
        "48 kHz stereo, float32, channels first": (np.asfortranarray(stereo / 32768, np.float32), 48000),
    }
    runs = {f"`segment`: {name}": partial(partial, ubmfast.segment, *args) for name, args in whole.items()}
    for name, pcm, rate in [("16 kHz mono", mono[:, None], RATE), ("48 kHz stereo", stereo, 48000)]:
        for length in (10, 20, 1000):
            chunks = np.split(pcm, 300_000 // length)
            runs[f"`push`: {name}, {length:,} ms"] = partial(partial, stream, rate=rate, chunks=chunks)
    rows = [[name, *(figure(300 / best(run(preset=preset))) for preset in PRESETS)] for name, run in runs.items()]
    return table(["Times real time", *(f"`{preset}`" for preset in PRESETS)], rows)


def transcript(seconds: float) -> dict:
    def timed(start: float, length: float) -> dict:
        return {"start": start, "end": start + length}

    starts = range(0, round(seconds), 5)
    return {"segments": [timed(s, 5) | {"words": [timed(s + i / 3, 0.3) for i in range(15)]} for s in starts]}


def on_audio(seconds: float) -> dict[str, Call]:
    samples = audio(seconds)
    floats, result = np.float32(samples) / 32768, ubmfast.segment(samples, RATE)
    return {
        "`segment`": partial(ubmfast.segment, samples, RATE),
        "`segment`, `lite`": partial(ubmfast.segment, samples, RATE, "lite"),
        "`segment`, with the second pass": partial(ubmfast.segment, samples, RATE, offline=True),
        "`segment`, on frames": partial(ubmfast.segment, ubmfast.mfcc(samples), preset="lite", frame_rate=40),
        "`voiceprint`": partial(ubmfast.voiceprint, samples, RATE),
        "`mfcc`": partial(ubmfast.mfcc, samples),
        "`mfcc`, as Kaldi": partial(ubmfast.mfcc, floats, RATE, kaldi.front_end()),
        "`mfcc`, as librosa": partial(ubmfast.mfcc, floats, RATE, librosa.front_end(sr=RATE)),
        "`speech_frames`": partial(ubmfast.speech_frames, samples, RATE),
        "`score`": partial(ubmfast.score, result.turns, result.turns[1:]),
        "`label`": partial(ubmfast.label, transcript(seconds), result.turns),
        "`Result.plot`, to PNG": lambda: result.plot().encoded("png"),
        "pyannote's `Pipeline`": partial(Pipeline(), {"waveform": floats[None], "sample_rate": RATE}),
        "WhisperX's `DiarizationPipeline`": partial(DiarizationPipeline(), floats),
    }


def on_frames(n_frames: int) -> dict[str, Call]:
    frames, estimator = FRAMES[:n_frames], GaussianMixture.from_mixture(UBM)
    calls = {
        "`log_likelihood`": partial(UBM.log_likelihood, frames),
        "`log_likelihood`, float64": partial(UBM.log_likelihood, frames.astype(float)),
        "`posteriors`": partial(UBM.posteriors, frames),
        "`statistics`": partial(UBM.statistics, frames),
        "`map_adapt`": partial(ubmfast.map_adapt, UBM, frames),
        "`ISA.update`": partial(ubmfast.ISA(UBM).update, frames),
        "`ExactISA.update`": partial(ubmfast.ExactISA(UBM).update, frames),
        "`likelihood_ratios`, 10 speakers": partial(ubmfast.likelihood_ratios, UBM, [UBM] * 10, frames),
        "`GaussianMixture.score_samples`": partial(estimator.score_samples, frames),
        "`GaussianMixture.predict`": partial(estimator.predict, frames),
        "`GaussianMixture.partial_fit`": partial(GaussianMixture.from_mixture(UBM).partial_fit, frames),
    }
    return calls | ({"`train_ubm`": partial(train_ubm, frames, jobs=1)} if n_frames > 1 else {})


def by_size(calls: Callable, sizes: dict[str, float]) -> tuple[str, Target]:
    """The last size must be ten times the one before."""
    columns = [{name: best(call) for name, call in calls(size).items()} for size in sizes.values()]
    rows = [[name, *(duration(times[name]) if name in times else "" for times in columns)] for name in columns[-1]]
    growth, worst = max((columns[-1][name] / columns[-2][name], name) for name in columns[-1])
    what = f"The most that going from {' to '.join(list(sizes)[-2:])} multiplies a time by: {worst}"
    return table(["", *sizes], rows), Target(what, growth, "at most", ABOUT_TEN)


def once() -> str:
    with tempfile.TemporaryDirectory() as scratch:
        segmenter, path = ubmfast.Segmenter(48000, 2), Path(scratch, "file")
        calls = {
            "`Segmenter(48000, 2)`": partial(ubmfast.Segmenter, 48000, 2),
            "`Segmenter.save`": partial(segmenter.save, path),
            "`Segmenter.load`": partial(ubmfast.Segmenter.load, path),
            "`kaldi.write_gmm`": partial(kaldi.write_gmm, UBM, path),
            "`kaldi.read_gmm`": partial(kaldi.read_gmm, path),
            "`divergence`, one pair": partial(ubmfast.divergence, FRAMES[:120], FRAMES[120:240]),
        }
        return table(["", "Time"], ([name, duration(best(call))] for name, call in calls.items()))


def threads() -> list[Target]:
    samples, hour = audio(600), audio(3600)
    calls = {
        "`segment`": partial(ubmfast.segment, samples, RATE),
        "`segment`, `lite`": partial(ubmfast.segment, hour, RATE, "lite"),
        "1 s pushes": partial(stream, "broadcast", RATE, np.split(samples[:, None], 600)),
        "20 ms pushes of 48 kHz stereo": partial(stream, "broadcast", 48000, np.split(as_stereo(samples), 30_000)),
        "`mfcc`": partial(ubmfast.mfcc, hour, RATE, kaldi.front_end()),
        "`statistics`": partial(UBM.statistics, FRAMES),
    }
    targets = []
    with ThreadPoolExecutor(2) as pool:
        for name, call in calls.items():
            entrants = {"one": call, "two": lambda call=call: list(pool.map(operator.call, [call] * 2))}
            seconds = race(entrants, clock=time.perf_counter)
            targets.append(
                Target(f"Two threads over one: {name}", 2 * seconds["one"] / seconds["two"], "at least", 1.8)
            )
    return targets


def em_memory() -> Target:
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore"):
        GaussianMixture(256, max_iter=2).fit(FRAMES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Target("`GaussianMixture(256).fit` on a million frames, MB beyond them", peak / 1e6, "under", 100)


def main() -> int:
    print(layouts())
    audio_table, audio_growth = by_size(on_audio, {"5 s": 5, "30 min": 1800, "5 h": 18000})
    frame_table, frame_growth = by_size(on_frames, {"1 frame": 1, "100,000": 10**5, "a million": 10**6})
    publish("calls", audio_table)
    print(frame_table, once(), sep="\n")
    return check_targets([*threads(), audio_growth, frame_growth, em_memory()])


if __name__ == "__main__":
    sys.exit(main())
