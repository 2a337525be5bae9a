"""What the encoder heard in a whole recording. A tick is 40 ms, and a step is two ticks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ubmfast.speakers.voiceprints import VOICE

STEP = 2  # ticks
NO_CUE = -8.0  # the lowest change logit that counts
CUE_WEIGHT, PAUSE_BONUS = 0.012, 0.035  # taken off the price of a change, for its logit and just after a pause

LOGITS = [("speech", "f4"), ("change", "f4"), ("overlap", "f4"), ("active", "f4")]
TICK = np.dtype([("voice", "f4", VOICE), *LOGITS])  # as src/stream/tap.pxd writes it

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps that hold speech. So a pause of any length changes nothing but the price of a change."""

    tick_seconds: float
    ticks: NDArray[np.void]  # the LOGITS of every tick
    speech: Flags  # of every tick
    places: Indices  # of each step, among all steps
    voices: NDArray[np.float16]  # (n_steps, VOICE); the length of a sum is about its seconds of clear speech
    discounts: NDArray[np.float32]  # off the price of a change before each step

    def __len__(self) -> int:
        return len(self.places)

    @property
    def seconds(self) -> float:
        """Of one step."""
        return STEP * self.tick_seconds

    def by_tick(self, labels: Indices) -> Indices:
        """The label of each tick, or -1 where nobody speaks."""
        spread = np.full(len(self.speech) // STEP, -1)
        spread[self.places] = labels
        return np.where(self.speech, np.repeat(spread, STEP), -1)


class Collector:
    """Takes a stream's ticks as they come, and keeps their voices by the step, at half precision."""

    def __init__(self) -> None:
        self._waiting, self._ticks, self._voices = bytearray(), bytearray(), bytearray()

    def add(self, ticks: bytes) -> None:
        self._waiting += ticks
        if len(self._waiting) >= 1 << 19:
            self._condense()

    def _condense(self) -> None:
        whole = len(self._waiting) - len(self._waiting) % (STEP * TICK.itemsize)
        ticks, self._waiting = np.frombuffer(self._waiting[:whole], TICK), self._waiting[whole:]
        self._voices += (ticks["voice"][::STEP] + ticks["voice"][1::STEP]).astype(np.float16).tobytes()
        self._ticks += ticks[[name for name, _ in LOGITS]].astype(LOGITS).tobytes()

    def steps(self, turns: list[tuple[float, float]], tick_seconds: float) -> Steps:
        """`turns` are the live pass's. It has dropped the sounds that are too short to be speech."""
        self._waiting += bytes(-len(self._waiting) % (STEP * TICK.itemsize))
        self._condense()
        ticks = np.frombuffer(self._ticks, LOGITS)
        speech = np.zeros(len(ticks), bool)
        for start, end in turns:
            speech[round(start / tick_seconds) : int(np.ceil(end / tick_seconds - 1e-6))] = True
        speech &= ticks["active"] > 0
        places = np.flatnonzero(speech.reshape(-1, STEP).any(1))
        before = np.concatenate([[-1], places])
        # The cue for a change is the strongest since the last step with speech.
        cues = np.maximum.reduceat(ticks["change"][: STEP * (before[-1] + 1)], STEP * (before[:-1] + 1))
        discounts = CUE_WEIGHT * np.maximum(cues, NO_CUE) + PAUSE_BONUS * (np.diff(before) > 1)
        voices = np.frombuffer(self._voices, np.float16).reshape(-1, VOICE)[places]
        return Steps(tick_seconds, ticks, speech, places, voices, discounts.astype(np.float32))
