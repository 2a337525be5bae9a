"""Decoding through PyAV, which is imported only with this module."""

import itertools
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av
from numpy.typing import NDArray

from ..pcm import check_format
from .audio import AudioError, Source

OPTIONS = {
    "protocol_whitelist": "file",  # a playlist must not reach the network
    "max_size": "65536",  # the WAV reader's packets; its default makes the overhead of each dominate
}


def _blocks(frames: Iterator[av.AudioFrame], first: av.AudioFrame) -> Iterator[NDArray[Any]]:
    """Interleaved samples, in the first frame's rate and layout."""
    name = "s16" if first.format.packed.name == "s16" else "flt"
    channels = first.layout.nb_channels
    for _, alike in itertools.groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        resampler = av.AudioResampler(name, first.layout, first.sample_rate)
        for frame in itertools.chain(alike, [None]):
            for out in resampler.resample(frame):
                yield out.to_ndarray().reshape(-1, channels)


@contextmanager
def decode_file(path: str) -> Iterator[Source]:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise AudioError(f"{path}: this is a folder, not an audio file")
    if stat.S_ISREG(status.st_mode) and not status.st_size:
        raise AudioError(f"{path}: the file is empty")
    try:
        with av.open(f"file:{path}", container_options=OPTIONS, metadata_errors="replace") as container:
            if not container.streams.audio:
                raise AudioError(f"{path}: the file has no audio track")
            frames = container.decode(container.streams.audio[0])
            first = next(frames, None)
            if first is None:
                raise AudioError(f"{path}: the audio track holds no samples")
            rate, channels = check_format(first.sample_rate, first.layout.nb_channels)
            yield Source(rate, channels, _blocks(itertools.chain([first], frames), first))
    except av.FFmpegError as error:
        raise AudioError(f"{path}: cannot be read as audio ({error.strerror})") from None
