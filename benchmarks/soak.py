"""A month of varied audio through one stream: memory, speed, timestamps and accuracy must not drift.

    python benchmarks/soak.py [--write] [DAYS] [PRESET]

The first and the last hour are the same spliced dev programmes. Between them come all dev sets in random order, at
random gains and speeds (which makes ever new voices), with music and silence. Exits with 1 if a check fails.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from timing import resident

# isort: split
import numpy as np
from dataset import DEV_SETS, RATE, decode, dev_set, folder
from numpy.typing import NDArray
from report import ARGUMENTS, publish, table

import ubmfast
from ubmfast.audio.folders import find_audio

Samples = NDArray[np.int16]
DAY = 86400 * RATE


def variety(recordings: list[Samples], n_samples: int, rng: np.random.Generator) -> Iterator[Samples]:
    """Pieces of a second or so, `n_samples` in all."""
    while n_samples:
        recording, gain = (
            recordings[rng.integers(len(recordings))],
            rng.choice([0, 0.03, 0.3, 1], p=(0.05, 0.15, 0.4, 0.4)),
        )
        size, speed = int(rng.integers(RATE, 2 * RATE)), rng.uniform(0.8, 1.25)
        picks = (np.arange(size) * speed).astype(np.intp)
        for start in range(0, len(recording) - picks[-1], picks[-1] + 1):
            piece = recording[start:].take(picks[:n_samples]) * np.float32(gain / 32768)
            n_samples -= len(piece)
            yield piece


def play(segmenter: ubmfast.Segmenter, pieces: Iterable[Samples]) -> Iterator[ubmfast.Turn]:
    return (event for piece in pieces for event in segmenter.push(piece) if isinstance(event, ubmfast.Turn))


def main() -> int:
    days, preset = float((ARGUMENTS or [30])[0]), (ARGUMENTS[1:] or ["broadcast"])[0]
    sets = {name: dev_set(name) for name in DEV_SETS}
    recordings = [p.samples for programmes in sets.values() for p in programmes] + [
        *map(decode, find_audio(folder("train/music")))
    ]
    hour, truth = np.zeros(0, np.int16), []
    for programme in sets["studio"] + sets["bulletin"]:
        truth += [
            replace(turn, start=turn.start + len(hour) / RATE, end=turn.end + len(hour) / RATE)
            for turn in programme.turns
        ]
        hour = np.append(hour, programme.samples)
    hour = np.pad(
        hour, (0, 15 * RATE + -len(hour) % (8 * RATE) + RATE)
    )  # 8 s is a whole number of every stage's blocks
    segmenter, rng = ubmfast.Segmenter(preset=preset), np.random.default_rng(0)

    def test_hour() -> tuple[ubmfast.Score, float, set[int]]:
        origin, started = segmenter.time, time.process_time()
        found = list(play(segmenter, hour.reshape(-1, RATE)))
        speed = len(hour) / RATE / (time.process_time() - started)
        turns = [
            replace(turn, start=turn.start - origin, end=turn.end - origin) for turn in found if turn.start >= origin
        ]
        return ubmfast.score(truth, turns), speed, {round(turn.start * RATE) for turn in turns}

    first, first_speed, first_starts = test_hour()
    between, memory = max(1, round((days * DAY - 2 * len(hour)) / 30 / (8 * RATE))) * 8 * RATE, []
    for _ in range(30):
        for _turn in play(segmenter, variety(recordings, between, rng)):
            pass
        memory.append(resident())
        print(f"day {segmenter.time / 86400:.1f}: {memory[-1]:.1f} MB", file=sys.stderr)
    last, last_speed, last_starts = test_hour()

    exact = segmenter.time * RATE == 2 * len(hour) + 30 * between
    same, growth = len(first_starts & last_starts) / len(first_starts), max(memory) - memory[0]
    checks = [
        ("Memory growth after the first thirtieth", f"{growth:.2f} MB", growth < 2),
        ("Speed, first and last hour", f"{first_speed:,.0f}x, {last_speed:,.0f}x", last_speed > 0.85 * first_speed),
        ("The clock equals the samples pushed", "yes" if exact else "no", exact),
        ("Turns of the first hour that start on the same sample in the last", f"{same:.0%}", same > 0.5),
        ("F1, first and last hour", f"{first.f1:.3f}, {last.f1:.3f}", last.f1 > first.f1 - 0.02),
        ("DER, first and last hour", f"{first.der:.1f}%, {last.der:.1f}%", last.der < first.der + 3),
    ]
    rows = ([what, found] for what, found, _ in checks)
    publish("soak", table([f"`{preset}`, {segmenter.time / 86400:.0f} days", "Measured"], rows))
    print(*(f"MISSED: {what}" for what, _, holds in checks if not holds), sep="\n")
    return not all(holds for _, _, holds in checks)


if __name__ == "__main__":
    sys.exit(main())
