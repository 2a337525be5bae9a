"""A feed's last few seconds of sound, and a clip of each unnamed voice. Neither is ever written to the disk."""

import io
import wave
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
SCALE = 4096  # from floats to 16 bits, with room for decoders that overshoot
PEAK = 16384  # of a clip

Samples = NDArray[np.float32]


class Sound:
    """Cuts the audio into looks of mono at 16 kHz, and keeps the last `seconds`. It begins at stream time `start`."""

    def __init__(self, sample_rate: int, channels: int, start: float, seconds: float) -> None:
        self.time = start  # the end of the last whole look
        waiting = self._waiting = list[NDArray[Any]]()
        self._mono = mono_blocks((waiting.pop() for _ in repeat(None)), sample_rate, channels, RATE)
        self._look, self._n_filled = np.zeros(LOOK_SAMPLES, np.float32), 0
        self._ring, self._n_looks = np.zeros((round(seconds / LOOK), LOOK_SAMPLES), np.int16), 0

    def push(self, block: NDArray[Any]) -> Iterator[Samples]:
        """Each look is overwritten by the next."""
        self._waiting.append(block)
        samples = next(self._mono)
        while len(samples) >= (room := LOOK_SAMPLES - self._n_filled):
            self._look[self._n_filled :], samples = samples[:room], samples[room:]
            if len(self._ring):
                self._ring[self._n_looks % len(self._ring)] = self._look * SCALE
            self._n_filled, self._n_looks, self.time = 0, self._n_looks + 1, self.time + LOOK
            yield self._look
        self._look[self._n_filled : self._n_filled + len(samples)] = samples
        self._n_filled += len(samples)

    def clip(self, start: float, end: float) -> bytes:
        """The last few seconds of that stretch, as far as they are still kept, and loud enough to hear."""
        n_heard = self._n_looks * LOOK_SAMPLES
        times = max(start, end - EDGE - CLIP), end - EDGE
        begin, stop = (n_heard - round(max(0, self.time - time) * RATE) for time in times)
        if (begin := max(begin, n_heard - self._ring.size, 0)) >= stop:
            return b""
        begin, stop = begin % self._ring.size, begin % self._ring.size + stop - begin
        flat = self._ring.reshape(-1)
        samples = np.concatenate([flat[begin:stop], flat[: max(0, stop - len(flat))]], dtype=np.float32)
        samples *= PEAK / max(samples.max(), -samples.min(), 1)
        return samples.astype("<i2").tobytes()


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
