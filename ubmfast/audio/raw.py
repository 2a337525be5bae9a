"""Raw interleaved PCM from a pipe or a file."""

import os
from collections.abc import Iterator

import numpy as np

from ubmfast.audio.pcm import check_format
from ubmfast.audio.source import Item, Notice, Source

SAMPLE_BYTES = {"s16le": 2, "s16be": 2, "s24le": 3, "s24be": 3, "s32le": 4, "s32be": 4, "f32le": 4, "f32be": 4}
READ_SIZE = 1 << 16


def _items(descriptor: int, encoding: str, channels: int) -> Iterator[Item]:
    width, order = SAMPLE_BYTES[encoding], "<" if encoding.endswith("le") else ">"
    pending = b""
    while data := os.read(descriptor, READ_SIZE):  # returns what has come, and may split a sample
        pending += data
        whole = len(pending) - len(pending) % (width * channels)
        samples, pending = np.frombuffer(pending[:whole], np.uint8).reshape(-1, width), pending[whole:]
        if width == 3:  # a zero low byte makes it 32 bits
            samples = np.pad(samples, ((0, 0), (1, 0) if order == "<" else (0, 1)))
        yield samples.view(f"{order}{'f' if encoding[0] == 'f' else 'i'}{samples.shape[1]}").reshape(-1, channels)
    if pending:
        yield Notice("corrupt", "the input ends in the middle of a sample; check --raw and --channels")


def read_raw(descriptor: int, encoding: str, sample_rate: int, channels: int) -> Source:
    return Source(*check_format(sample_rate, channels), _items(descriptor, encoding, channels))
