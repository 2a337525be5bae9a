"""Four made-up stations, cut from the bundled bulletin. They begin ten minutes ago, so the page is full at once."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.opening import open_audio
from ubmfast.audio.source import Layout
from ubmfast.io.rttm import read_rttm
from ubmfast.recordings.bank import SpeakerBank
from ubmfast.serve.config import LISTEN, Config, FeedConfig, address

BULLETIN = Path(__file__).parents[1] / "demo" / "bulletin.opus"
RATE = 16000
PAST = 600.0  # seconds
BLOCK = 0.125  # seconds
FAULT_EVERY, FAULT = 122.0, 30.0  # seconds; the fourth fault then comes soon after the page is opened

# Title, and the rate at which it plays the bulletin: another speed makes other voices.
STATIONS = {"news": ("News", RATE), "talk": ("Talk", 13600), "city": ("City", 18400), "relay": ("Hill relay", RATE)}
NAMED = "presenter", "forecaster"

Samples = NDArray[np.float32]


@cache
def _turns() -> list[tuple[str, Samples]]:
    with open_audio(BULLETIN) as source:
        samples = np.concatenate(list(source.mono(RATE)))
    (truth,) = read_rttm(BULLETIN.with_suffix(".rttm")).values()
    return [(turn.speaker, samples[round(turn.start * RATE) : round(turn.end * RATE)]) for turn in truth]


def configuration(folder: Path, listen: str | None) -> Config:
    feeds = {name: FeedConfig(name, f"demo://{name}", title) for name, (title, _) in STATIONS.items()}
    config = Config(folder, address(listen or LISTEN, None), feeds)
    if not config.bank.exists():
        bank = SpeakerBank(config.bank, create=True)
        for role in NAMED:
            bank.enroll(role.title(), *(samples for who, samples in _turns() if who == role), sample_rate=RATE)
    return config


def _programme(name: str) -> Iterator[Samples]:
    """The bulletin's turns in a random order. The relay breaks down now and then, to show the alarms."""
    choices, played, n_faults = random.Random(name), 0.0, 0
    while True:
        for _, samples in [choices.choice(_turns())] * choices.choice([1, 1, 2]):
            yield from (samples, np.zeros(RATE // 4, np.float32))
            played += len(samples) / RATE
        if name == "relay" and played > FAULT_EVERY:
            played, n_faults = 0, n_faults + 1
            tone = 10 ** (-18 / 20) * np.sin(2 * np.pi * 1000 * np.arange(FAULT * RATE) / RATE)
            yield (tone * (n_faults % 2)).astype(np.float32)


class Player:
    """Stands in for the receiver of one station."""

    def __init__(self, feed: FeedConfig) -> None:
        self._name, self._cancelled = feed.name, threading.Event()

    def listen(self, deliver: Callable[..., None], *_: Any) -> None:
        self._deliver = deliver

    def drop(self, tuner: Any) -> None:
        self.cancel()

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self) -> None:
        rate, now = STATIONS[self._name][1], time.time() - PAST
        self._deliver(Layout(rate, 1), now)
        for samples in _programme(self._name):
            for block in np.array_split(samples, 1 + len(samples) // round(BLOCK * rate)):
                now += len(block) / rate
                if self._cancelled.wait(now - time.time()):
                    return
                self._deliver(block[:, None], now)
