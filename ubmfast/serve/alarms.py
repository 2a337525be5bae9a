"""Alarms, and the tests for dead air and a steady tone. Those read the audio, so any preset has them."""

import math
from collections import deque
from collections.abc import Container, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ubmfast.serve.record import Fields, moment

KINDS = ("dead_air", "tone", "feed_lost")  # of a feed; `record` is the server's own
RATE = 16000
LOOK = 0.25  # seconds of audio that are judged at a time
QUIETEST = -100.0  # dBFS, which digital silence reads as

# A fault ends when 3 of the last 8 looks are free of it. A click spans at most two, so it hides nothing.
RECENT_LOOKS, ENDING_LOOKS = 8, 3

WINDOW = np.hanning(2048).astype(np.float32)
TONE_BINS, TONE_SHARE = 12, 0.97  # a tone has this share of its power in so few bins: two or three sines
SAME_TONE = 0.9  # the share of the power that must stay in the same bins
TONE_EVERY = 4  # looks between spectra, while there is no sign of a tone


def iso(wall_time: float) -> str:
    return datetime.fromtimestamp(wall_time, UTC).isoformat(timespec="milliseconds")


class Verdict(NamedTuple):
    kind: str
    active: bool
    detail: str
    time: float  # in the stream, at which the fault began or ended


class Alarms:
    """The alarms that stand, each as the event that raised it."""

    def __init__(self, active: Mapping[str, Fields]) -> None:
        self.active = dict(active)

    def set(self, kind: str, active: bool, detail: str, wall_time: float, **clocks: object) -> list[Fields]:
        """The event, if this changes anything. `wall_time` is when the fault began, or ended."""
        if active == (kind in self.active):
            return []
        event = {"type": "alarm", "kind": kind, "active": active, "detail": detail, **clocks}
        event["wall_time"] = iso(wall_time)
        if active:
            self.active = {**self.active, kind: event}  # a new dict, as other threads read it
        else:
            event["seconds"] = round(max(0, wall_time - moment(self.active[kind])), 3)
            self.active = {other: alarm for other, alarm in self.active.items() if other != kind}
        return [event]


class Spell:
    """A stretch of audio in which a fault holds, but for moments. Times are the stream's."""

    def __init__(self) -> None:
        self.start: float | None = None
        self.seconds = 0.0  # of audio since then; an outage in between does not count
        self.ended_at: float | None = None  # once it is sure that the fault is not there
        self._free: deque[float] = deque(maxlen=ENDING_LOOKS)

    def look(self, holds: bool, end: float) -> None:
        self.seconds += LOOK
        if holds:
            if self.start is None:
                self.start, self.seconds, self.ended_at = end - LOOK, LOOK, None
                self._free.clear()
            return
        self._free.append(end - LOOK)
        if (
            self.ended_at is None
            and len(self._free) == ENDING_LOOKS
            and end - self._free[0] < LOOK * (RECENT_LOOKS + 0.5)
        ):
            self.start, self.ended_at = None, self._free[0]


def level(samples: NDArray[np.float32]) -> float:
    """RMS in dBFS, with any DC offset left out. As in AES17, a sine reads the level of its peaks."""
    centred = samples - float(np.add.reduce(samples)) / len(samples)
    return max(QUIETEST, 10 * math.log10(2 * float(centred.dot(centred)) / len(samples) + 1e-20))


class ToneTest:
    """Whether nearly all the power lies in a few frequencies, which stay where they were."""

    def __init__(self) -> None:
        self.hertz = 0.0
        self._bins: NDArray[np.intp] | None = None
        self._looks = 0

    def __call__(self, samples: NDArray[np.float32], suspected: bool) -> bool:
        self._looks += 1
        if not suspected:
            self._bins = None
            if self._looks % TONE_EVERY:
                return False
        power = np.abs(np.fft.rfft(samples[-len(WINDOW) :] * WINDOW)) ** 2
        power[:2] = 0  # DC
        total = power.sum()
        if power.max() * TONE_BINS <= TONE_SHARE * total:
            return False
        strongest = np.argpartition(power, -TONE_BINS)[-TONE_BINS:]
        if power[strongest].sum() < TONE_SHARE * total:
            return False
        if self._bins is None:
            self._bins, self.hertz = strongest, _frequency(power)
        return bool(power[self._bins].sum() >= SAME_TONE * total)


def _frequency(power: NDArray[np.floating]) -> float:
    """The centre of gravity of the highest peak."""
    bins = np.arange(max(0, int(power.argmax()) - 2), min(len(power), int(power.argmax()) + 3))
    return float(np.average(bins, weights=power[bins])) * RATE / len(WINDOW)


class Watch:
    """Judges each look of a feed. `dead_air` and `tone` are the seconds that raise an alarm; 0 means never."""

    def __init__(self, dead_air: float, tone: float, silence_level: float) -> None:
        self.limits, self.silence_level = {"dead_air": dead_air, "tone": tone}, silence_level
        self.level: float | None = None
        self._spells = {kind: Spell() for kind in self.limits}
        self._is_tone = ToneTest()

    def look(self, samples: NDArray[np.float32], end: float, active: Container[str]) -> Iterator[Verdict]:
        """The alarms that the look ending at stream time `end` raises or clears."""
        self.level = level(samples)
        silent = self.level < self.silence_level
        tone = not silent and self._is_tone(samples, self._spells["tone"].start is not None or "tone" in active)
        for kind, holds in (("dead_air", silent), ("tone", tone)):
            spell, limit = self._spells[kind], self.limits[kind]
            spell.look(holds, end)
            if kind in active:
                if spell.ended_at is not None or not limit:
                    detail = "the sound is back" if kind == "dead_air" else "the tone has ended"
                    yield Verdict(kind, False, detail if limit else "this alarm was turned off", spell.ended_at or end)
            elif holds and spell.start is not None and 0 < limit <= spell.seconds:
                found = f"{self._is_tone.hertz:.0f} Hz at {self.level:.0f}" if tone else f"under {self.silence_level:g}"
                yield Verdict(kind, True, f"{'a tone of' if tone else 'the level is'} {found} dBFS", spell.start)
