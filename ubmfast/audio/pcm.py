"""PCM arrays as the core takes them, and their conversion to mono at the front end's rate."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.native import core

LOWEST_RATE, HIGHEST_RATE, MOST_CHANNELS = 1000, 768_000, 64


def _whole_number(value: float, what: str, lowest: int, highest: int) -> int:
    if not (isinstance(value, int | float | np.number) and lowest <= value <= highest and value == int(value)):
        raise ValueError(f"{what} must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


def check_format(sample_rate: float, channels: float) -> tuple[int, int]:
    return (
        _whole_number(sample_rate, "the sample rate", LOWEST_RATE, HIGHEST_RATE),
        _whole_number(channels, "the number of channels", 1, MOST_CHANNELS),
    )


def shaped(pcm: ArrayLike, channels: int | None = None) -> NDArray[Any]:
    """The samples as (samples, channels), if their type and shape will do."""
    array = np.asarray(pcm)
    if array.dtype.kind != "f" and array.dtype.str[1:] not in ("i2", "i4"):
        kind = type(pcm).__name__ if array.dtype.kind in "SUO" else array.dtype
        raise TypeError(f"samples must be an array of int16, int32, or floats in +-1, not {kind}")
    found = 1 if array.ndim == 1 else array.shape[1] if array.ndim == 2 else 0
    if array.shape == (0,):
        found = channels or 1
    if found != (channels or found) or not 1 <= found <= MOST_CHANNELS:
        wanted = "(samples,) or " * (channels in (None, 1)) + f"(samples, {channels or 'channels'})"
        raise ValueError(f"samples must have the shape {wanted}, not {array.shape}")
    return array.reshape(len(array), found)


def tidy(pcm: ArrayLike, channels: int | None = None) -> NDArray[Any]:
    """A (samples, channels) array of a type that the core reads."""
    array = shaped(pcm, channels)
    dtype = array.dtype.str[1:] if array.dtype.str[1:] in ("i2", "i4", "f8") else "f4"
    return np.require(array, dtype, "A").view(dtype)


@lru_cache(16)
def filter_bank(source_rate: int, target_rate: int) -> "core.FilterBank | None":
    """The resampler's filter; None if the rates agree."""
    return None if source_rate == target_rate else core.FilterBank(source_rate, target_rate)


def mono_blocks(
    blocks: Iterable[ArrayLike], sample_rate: int, channels: int, target_rate: int
) -> Iterator[NDArray[np.float32]]:
    """The blocks downmixed and resampled exactly as a stream does it."""
    sample_rate, channels = check_format(sample_rate, channels)
    converter = core.Converter(channels, filter_bank(sample_rate, target_rate))
    for block in blocks:
        yield converter.convert(tidy(block, channels))
    yield converter.finish()


def to_mono(pcm: ArrayLike, sample_rate: int, target_rate: int = 16000) -> NDArray[np.float32]:
    """A whole signal as mono floats at `target_rate`."""
    array = tidy(pcm)
    if array.dtype == np.float32 and array.shape[1] == 1 and sample_rate == target_rate:
        return np.ascontiguousarray(array[:, 0])
    most, last = mono_blocks([array], sample_rate, array.shape[1], target_rate)
    return np.concatenate([most, last]) if len(last) else most
