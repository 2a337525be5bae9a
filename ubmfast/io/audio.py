"""Audio from files and arrays, as blocks of PCM at the source's own rate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..pcm import check_format, mono_blocks, tidy
from .files import PathLike


class AudioError(ValueError):
    """A file that holds no audio that can be read."""


@dataclass(frozen=True)
class Source:
    sample_rate: int
    channels: int
    blocks: Iterator[NDArray[Any]]  # each (samples, channels)

    def mono(self, sample_rate: int) -> Iterator[NDArray[np.float32]]:
        return mono_blocks(self.blocks, self.sample_rate, self.channels, sample_rate)


@contextmanager
def open_audio(audio: PathLike | ArrayLike, sample_rate: int | None = None) -> Iterator[Source]:
    """Open a file, or an array with its `sample_rate`."""
    if isinstance(audio, str | os.PathLike):
        if sample_rate is not None:
            raise ValueError("sample_rate is for arrays; a file gives its own")
        from .decoding import decode_file

        with decode_file(os.fspath(audio)) as source:
            yield source
    else:
        if sample_rate is None:
            raise ValueError("an array of samples needs its sample_rate")
        pcm = tidy(audio)
        yield Source(*check_format(sample_rate, pcm.shape[1]), iter([pcm]))
