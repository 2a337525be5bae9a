"""Opening an input: an array, a file, standard input or a URL."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from ubmfast.audio.pcm import check_format, tidy
from ubmfast.audio.source import Source
from ubmfast.storage.files import PathLike


def is_url(audio: object) -> bool:
    return isinstance(audio, str) and bool(re.match(r"(https?|udp|rtp)://", audio, re.IGNORECASE))


def shown(audio: str) -> str:
    """An input's name for messages and results. A URL loses its password and its query, which may hold a token."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", audio) if is_url(audio) else audio


def pick_channel(source: Source, channel: int | None) -> Source:
    if channel is None:
        return source
    if not 0 <= channel < source.channels:
        raise ValueError(f"there is no channel {channel}; the input has {source.channels}, counted from 0")
    items = (item[:, channel : channel + 1] if isinstance(item, np.ndarray) else item for item in source.items)
    return Source(source.sample_rate, 1, items, source.endless)


@contextmanager
def open_audio(
    audio: PathLike | ArrayLike, sample_rate: int | None = None, track: int | None = None, channel: int | None = None
) -> Iterator[Source]:
    """Open a file, a URL, "-" for a container on standard input, or an array with its `sample_rate`."""
    if isinstance(audio, str | os.PathLike):
        if sample_rate is not None:
            raise ValueError("sample_rate is for arrays; a file gives its own")
        from ubmfast.audio.decoding import decode  # PyAV is large, and a PCM-only install lacks it

        # A Path is always a local file.
        name = audio if isinstance(audio, str) or os.fspath(audio) != "-" else "./-"
        with decode(os.fspath(name), track, channel) as source:
            yield source
    else:
        if sample_rate is None:
            raise ValueError("an array of samples needs its sample_rate")
        if track is not None:
            raise ValueError("an array has no tracks")
        pcm = tidy(audio)
        yield pick_channel(Source(*check_format(sample_rate, pcm.shape[1]), iter([pcm])), channel)
