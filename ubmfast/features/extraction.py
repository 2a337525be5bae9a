"""Samples to log-mel or cepstral frames."""

from dataclasses import asdict, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.audio.opening import BLOCK, open_audio
from ubmfast.audio.pcm import filter_bank, shaped, tidy, to_mono
from ubmfast.audio.source import Source
from ubmfast.features.frontend import PAPER_FRONT_END, FrontEnd
from ubmfast.native import core
from ubmfast.storage.packs import Arrays, pack


@lru_cache(16)
def tables(front_end: FrontEnd) -> Arrays:
    """All that the core needs of a front end, besides its settings."""
    filters = front_end.mel_filters()
    if front_end.fft_size % 2:  # the core needs an even size, and every other bin of a doubled FFT will do
        filters = np.stack([filters, 0 * filters], 2).reshape(len(filters), -1)
    return {
        "tables.window": front_end.window_weights(),
        "tables.filters": filters,
        "tables.cosines": front_end.cosines(),
    }


@lru_cache(16)
def analyser(front_end: FrontEnd) -> "core.Analyser":
    return core.Analyser(pack({"front_end": asdict(front_end)}, tables(front_end)))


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


def extract(source: Source, front_end: FrontEnd) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Every whole frame, and its log energy. The samples are never held whole."""
    extractor = core.Converter(
        source.channels, filter_bank(source.sample_rate, front_end.sample_rate), analyser(front_end)
    )
    parts = [extractor.convert(tidy(block, source.channels)) for block in source.blocks()]
    frames, energies = map(np.concatenate, zip(*parts, extractor.finish(), strict=True))
    return frames, energies


def _analyse(pcm: ArrayLike, sample_rate: int, front_end: FrontEnd) -> NDArray[np.float32]:
    array = shaped(pcm)
    is_ready = array.dtype == np.float32 and array.shape[1] == 1 and sample_rate == front_end.sample_rate
    if is_ready or front_end.edges != "snip" or len(array) < BLOCK:
        return analyser(front_end).analyse(_padded(to_mono(array, sample_rate, front_end.sample_rate), front_end))[0]
    with open_audio(array, sample_rate) as source:
        return extract(source, front_end)[0]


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
