"""Opening an input: an array, a file, standard input or a URL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import ArrayLike

from ubmfast.audio.pcm import check_format, shaped
from ubmfast.audio.source import Selection, Source, check_channel
from ubmfast.storage.files import PathLike

Audio = PathLike | BinaryIO | ArrayLike
BLOCK = 1 << 18  # samples of an array at a time, so that any copy stays small and an interrupt is soon heard


def is_file(audio: object) -> bool:
    return isinstance(audio, str | os.PathLike) or hasattr(audio, "read")


def pick_channel(source: Source, channel: int | None) -> Source:
    if channel is None:
        return source
    check_channel(channel, source.channels)
    items = (item[:, channel : channel + 1] if isinstance(item, np.ndarray) else item for item in source.items)
    return Source(source.sample_rate, 1, items)


@contextmanager
def open_audio(
    audio: Audio,
    sample_rate: int | None = None,
    track: int | None = None,
    channel: int | None = None,
    program: int | str | None = None,
) -> Iterator[Source]:
    """Open a path, a binary file, a URL, "-" for a container on standard input, or an array with its `sample_rate`."""
    if is_file(audio):
        if sample_rate is not None:
            raise ValueError("sample_rate is for arrays; a file gives its own")
        from ubmfast.audio.decoding import decode  # PyAV is large, and a PCM-only install lacks it

        if isinstance(audio, os.PathLike):  # which is always a local file
            audio = "./-" if os.fspath(audio) == "-" else os.fspath(audio)
        with decode(cast(str | BinaryIO, audio), Selection(program, track, channel)) as source:
            yield source
    else:
        if sample_rate is None:
            raise ValueError("an array of samples needs its sample_rate")
        if track is not None or program is not None:
            raise ValueError("an array has no tracks or programmes")
        pcm = shaped(cast(ArrayLike, audio))
        blocks = (pcm[start : start + BLOCK] for start in range(0, len(pcm), BLOCK))
        yield pick_channel(Source(*check_format(sample_rate, pcm.shape[1]), blocks), channel)
