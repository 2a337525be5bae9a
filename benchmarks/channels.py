"""Calls with a person on each channel, segmented by channel and mixed down; and what that costs.

    python benchmarks/channels.py [--write] [FOLDER]

The calls are spliced from dev/speakers, and their labels come from the splicing. FOLDER adds stereo recordings of
your own, each beside its RTTM; these are held to F1 0.99 and DER 1, and the exit status is 1 if they miss.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from dataset import RATE, Programme, decode, folder
from numpy.typing import NDArray
from programmes import Recipe, splice
from report import ARGUMENTS, figure, publish, table
from scipy import signal

import ubmfast
from ubmfast.audio.folders import find_audio
from ubmfast.train.broadcast.splicing import Pace

Tracks = NDArray[np.float64]  # (2, samples)
CALLS = Recipe(programmes=8, seconds=90, speakers=2, pace=Pace((0.5, 8)), one_channel=False)


def _leak(tracks: Tracks, decibels: float, delay: float = 0.003) -> Tracks:
    return tracks + 10 ** (decibels / 20) * np.roll(tracks[::-1], round(delay * RATE), 1)


def _one_room(rng: np.random.Generator, tracks: Tracks) -> Tracks:
    rooms = rng.standard_normal((2, RATE // 2)) * np.exp(-6.9 * np.arange(RATE // 2) / RATE / 0.4)
    rooms *= 10 ** (-12 / 20) / np.linalg.norm(rooms, axis=1, keepdims=True)
    return tracks + signal.oaconvolve(tracks[::-1], rooms, axes=1)[:, : tracks.shape[1]]


def _music(rng: np.random.Generator, tracks: Tracks) -> Tracks:
    music = np.resize(decode(rng.choice(find_audio(folder("train/music")))), tracks.shape[1])
    return _leak(tracks + np.outer((0, 0.3), music / music.std()), -30)


LINES: dict[str, Callable[[np.random.Generator, Tracks], Tracks]] = {
    "Crosstalk 30 dB down": lambda _, tracks: _leak(tracks, -30),
    "An echo 15 dB down, 0.2 s late": lambda _, tracks: _leak(tracks, -15, 0.2),
    "Two microphones in one room, 12 dB apart": _one_room,
    "Crosstalk 15 dB down, and one side 18 dB quieter": lambda _, tracks: _leak(tracks, -15) * [[1], [0.125]],
    "Music behind one side": _music,
}


def _two_sides(rng: np.random.Generator, early: float) -> tuple[Tracks, list[ubmfast.Turn]]:
    """The second side comes in `early` seconds before the first has finished."""
    talk = splice(rng, CALLS)
    tracks, turns = np.zeros((2, len(talk.samples))), []
    for turn in talk.turns:
        side, start, end = int(turn.speaker), round(turn.start * RATE), round(turn.end * RATE)
        shift = min(start, round(side * early * RATE))
        tracks[side, start - shift : end - shift] = talk.samples[start:end]
        turns.append(ubmfast.Turn((start - shift) / RATE, (end - shift) / RATE, turn.speaker))
    return tracks / tracks.sum(0).std(), sorted(turns)


def calls(line: Callable[[np.random.Generator, Tracks], Tracks], early: float = 0) -> list[Programme]:
    made = []
    for seed in range(CALLS.programmes):
        rng = np.random.default_rng(seed)
        tracks, turns = _two_sides(rng, early)
        sound = line(rng, tracks) + 0.002 * rng.standard_normal(tracks.shape)
        made.append(Programme(np.ascontiguousarray(sound.T * (30000 / np.abs(sound).max()), np.int16), turns))
    return made


def scores(recordings: list[tuple[object, list[ubmfast.Turn]]]) -> list[ubmfast.Score]:
    def scored(audio: object, turns: list[ubmfast.Turn], by_channel: bool) -> ubmfast.Score:
        rate = RATE if isinstance(audio, np.ndarray) else None
        options = {"speaker_per_channel": True, "overlap": True} if by_channel else {}
        events = ubmfast.segment(audio, rate, **options).events
        spoken = (event for event in events if isinstance(event, ubmfast.Turn | ubmfast.Overlap))
        return ubmfast.score(turns, sorted(ubmfast.Turn(each.start, each.end, each.speaker) for each in spoken))

    return [sum((scored(*each, way) for each in recordings), ubmfast.Score()) for way in (True, False)]


def speed(samples: NDArray[np.int16], chunk: int) -> float:
    def seconds() -> float:
        segmenter, started = ubmfast.ChannelSegmenter(RATE, 2), time.process_time()
        for start in range(0, len(samples), chunk):
            segmenter.push(samples[start : start + chunk])
        return time.process_time() - started

    return len(samples) / RATE / min(seconds() for _ in range(5))


def main() -> int:
    sets = {name: calls(line) for name, line in LINES.items()}
    sets["One side interrupts by 1 s, with `--overlap`"] = calls(next(iter(LINES.values())), early=1)
    found = {name: scores([(call.samples, call.turns) for call in made]) for name, made in sets.items()}
    rows = [[name, *(f"{score.f1:.2f} / {score.der:.1f}%" for score in pair)] for name, pair in found.items()]
    samples = next(iter(sets.values()))[0].samples
    whole, small = (figure(speed(samples, chunk)) for chunk in (len(samples), RATE // 50))
    cost = f"A 16 kHz call runs at {whole} times real time on one core, and at {small} in pushes of 20 ms."
    publish("channels", f"{table(['F1 / DER', 'By channel', 'Mixed down'], rows)}\n{cost}\n")
    missed = False
    for given in ARGUMENTS:
        own = [(path, ubmfast.read_rttm(path.with_suffix(".rttm"))[path.stem]) for path in find_audio(given)]
        by_channel, mixed = scores(own)
        print(f"{given}\n  by channel: {by_channel}\n  mixed down: {mixed}")
        missed |= by_channel.f1 < 0.99 or by_channel.der > 1
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
