"""Samples to log-mel or cepstral frames."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.audio.opening import open_audio
from ubmfast.audio.pcm import shaped, to_mono
from ubmfast.audio.source import Source
from ubmfast.features.frontend import PAPER_FRONT_END, FrontEnd
from ubmfast.native import core

STRETCH = 30  # seconds


@lru_cache(16)
def analyser(front_end: FrontEnd) -> "core.Analyser":
    filters = front_end.mel_filters()
    if front_end.fft_size % 2:  # the core needs an even size, and every other bin of a doubled FFT will do
        filters = np.stack([filters, 0 * filters], 2).reshape(len(filters), -1)
    return core.Analyser(front_end, front_end.window_weights(), filters, front_end.cosines())


@lru_cache(16)
def _bands_of(front_end: FrontEnd) -> FrontEnd:
    return replace(front_end, n_mfcc=0)


def _padded(samples: NDArray[np.float32], front_end: FrontEnd) -> NDArray[np.float32]:
    length, hop = front_end.frame_length, front_end.hop_length
    if front_end.edges == "snip" or not len(samples):
        return samples
    if front_end.edges == "zeros":
        return np.pad(samples, length // 2)
    if front_end.edges == "reflect":
        return np.pad(samples, length // 2, "reflect")
    n_frames = (len(samples) + hop // 2) // hop  # each centred on the middle of its hop
    return np.pad(samples, (length // 2 - hop // 2, length), "symmetric")[: (n_frames - 1) * hop + length]


def stretches(source: Source, front_end: FrontEnd) -> Iterator[NDArray[np.float32]]:
    """The samples in pieces that give consecutive frames."""
    length = round(STRETCH * front_end.frame_rate) * front_end.hop_length
    overlap = front_end.frame_length - front_end.hop_length
    pending, size = [], 0
    for block in source.mono(front_end.sample_rate):
        pending.append(block)
        size += len(block)
        if size >= length + overlap:
            joined = np.concatenate(pending)
            while len(joined) >= length + overlap:
                yield joined[: length + overlap]
                joined = joined[length:]
            pending, size = [joined], len(joined)
    yield np.concatenate(pending)


def _analyse(pcm: ArrayLike, sample_rate: int, front_end: FrontEnd) -> NDArray[np.float32]:
    array, analyse = shaped(pcm), analyser(front_end).analyse
    is_ready = array.dtype == np.float32 and array.shape[1] == 1 and sample_rate == front_end.sample_rate
    if is_ready or front_end.edges != "snip" or len(array) < STRETCH * front_end.sample_rate:
        return analyse(_padded(to_mono(array, sample_rate, front_end.sample_rate), front_end))[0]
    with open_audio(array, sample_rate) as source:  # a long signal is never copied whole
        return np.concatenate([analyse(samples)[0] for samples in stretches(source, front_end)])


def mfcc(pcm: ArrayLike, sample_rate: int = 16000, front_end: FrontEnd = PAPER_FRONT_END) -> NDArray[np.float32]:
    """(n_frames, n_features) frames of a whole signal, of any rate and layout."""
    if front_end.top_db is None:
        return _analyse(pcm, sample_rate, front_end)
    bands = _analyse(pcm, sample_rate, _bands_of(front_end))
    np.maximum(bands, bands.max(initial=-np.inf) - np.float32(front_end.top_db), out=bands)
    return bands @ front_end.cosines().T if front_end.n_mfcc else bands


def log_mel(pcm: ArrayLike, sample_rate: int = 16000, front_end: FrontEnd = PAPER_FRONT_END) -> NDArray[np.float32]:
    """(n_frames, n_mels) logarithms of the mel bands' power."""
    return mfcc(pcm, sample_rate, _bands_of(front_end))
