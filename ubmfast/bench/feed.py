"""The audio that is pushed."""

import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.opening import open_audio
from ubmfast.audio.pcm import check_format, to_mono
from ubmfast.storage.files import PathLike

EXCERPT = Path(__file__).parents[1] / "demo" / "excerpt.wav"  # three of the demo's voices, readable without PyAV
LONGEST = 60  # seconds of a user's file


@dataclass(frozen=True)
class Feed:
    """Chunks of int16 speech, to be played in a loop."""

    sample_rate: int
    channels: int
    chunks: list[NDArray[np.int16]]

    @property
    def chunk_seconds(self) -> float:
        return len(self.chunks[0]) / self.sample_rate


def _speech(audio: PathLike | None, sample_rate: int) -> NDArray[np.float32]:
    if audio is None:
        with wave.open(str(EXCERPT)) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.uint8) / np.float32(128) - 1
            return to_mono(samples, file.getframerate(), sample_rate)
    blocks, length = [], 0
    with open_audio(audio) as source:
        for block in source.mono(sample_rate):
            blocks.append(block)
            if (length := length + len(block)) >= LONGEST * sample_rate:
                break
    return np.concatenate(blocks)


def make_feed(sample_rate: int, channels: int, chunk_seconds: float, audio: PathLike | None = None) -> Feed:
    sample_rate, channels = check_format(sample_rate, channels)
    if not 0.001 <= chunk_seconds <= 10:
        raise ValueError("a push must be from 1 ms to 10 s")
    speech, length = _speech(audio, sample_rate), round(chunk_seconds * sample_rate)
    chunks = np.resize(
        np.clip(32767 * speech, -32767, 32767).astype(np.int16), (max(1, len(speech) // length), length, 1)
    )
    return Feed(sample_rate, channels, list(np.repeat(chunks, channels, 2)))
