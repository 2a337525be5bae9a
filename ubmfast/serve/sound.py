"""A feed's last few seconds of sound, and a clip of each unnamed voice. Neither is ever written to the disk."""

import io
import wave
from collections import deque
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.pcm import mono_blocks
from ubmfast.serve.alarms import LOOK, RATE

CLIP, SHORTEST_CLIP = 4.0, 0.5  # seconds
EDGE = 0.25  # seconds left off the end of a turn, which may hold the next voice
LOOK_SAMPLES = round(LOOK * RATE)

Samples = NDArray[np.float32]


class Sound:
    """Cuts the audio into looks of mono at 16 kHz, and keeps the last `seconds`. It begins at stream time `start`."""

    def __init__(self, sample_rate: int, channels: int, start: float, seconds: float) -> None:
        self.time = start  # the end of the last whole look
        waiting = self._waiting = list[NDArray[Any]]()
        self._mono = mono_blocks((waiting.pop() for _ in repeat(None)), sample_rate, channels, RATE)
        self._rest: Samples = np.zeros(0, np.float32)
        self._kept: deque[bytes] = deque(maxlen=round(seconds / LOOK))

    def push(self, block: NDArray[Any]) -> Iterator[Samples]:
        self._waiting.append(block)
        samples = np.concatenate([self._rest, next(self._mono)])
        whole = len(samples) - len(samples) % LOOK_SAMPLES
        self._rest = samples[whole:]
        for start in range(0, whole, LOOK_SAMPLES):
            look = samples[start : start + LOOK_SAMPLES]
            self.time += LOOK
            if self._kept.maxlen:
                self._kept.append((look * 32767).clip(-32767, 32767).astype("<i2").tobytes())
            yield look

    def clip(self, start: float, end: float) -> bytes:
        """The last few seconds of that stretch, as far as they are still kept."""
        first = self.time - LOOK * len(self._kept)
        begin, stop = (max(0, round((time - first) * RATE)) for time in (max(start, end - EDGE - CLIP), end - EDGE))
        return b"".join(self._kept)[2 * begin : 2 * stop]


class Clips:
    """The longest clip of each of the `most` voices that spoke last."""

    def __init__(self, most: int = 32) -> None:
        self.most = most
        self.pcm: dict[str, bytes] = {}

    def offer(self, label: str, sound: Sound, start: float, end: float) -> None:
        best = self.pcm.pop(label, b"")
        if len(best) < 2 * RATE * CLIP - 2:
            best = max(best, sound.clip(start, end), key=len)
        if len(best) >= 2 * RATE * SHORTEST_CLIP:
            self.pcm[label] = best
        while len(self.pcm) > self.most:
            del self.pcm[next(iter(self.pcm))]


def as_wav(pcm: bytes) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()
