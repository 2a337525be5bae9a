"""Gathering decoded frames into blocks of one rate and number of channels."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ubmfast.audio.pcm import check_format, filter_bank, tidy
from ubmfast.audio.source import Layout, check_channel
from ubmfast.native import core

DTYPES = {"s16": np.int16, "s32": np.int32, "flt": np.float32, "dbl": np.float64}


def _view(frame: av.AudioFrame, dtype: type, channels: int) -> NDArray[Any]:
    """A frame of one plane or two as (samples, channels), with no copy. The array keeps the whole frame alive."""
    planes, shape = frame.planes, (frame.samples, channels)
    first: NDArray[Any] = np.frombuffer(planes[0], dtype, shape[0] * channels // len(planes))  # type: ignore[call-overload]
    if len(planes) == 1:
        return first.reshape(shape)
    return as_strided(first, shape, (first.itemsize, planes[1].buffer_ptr - planes[0].buffer_ptr))


class Gatherer:
    """Takes frames of the same format as `first`. Blocks come in `layout`, or in their own if that is None."""

    def __init__(self, first: av.AudioFrame, layout: Layout | None, channel: int | None) -> None:
        self._n_in, self._channel = first.layout.nb_channels, channel
        check_channel(channel, self._n_in)
        own = Layout(*check_format(first.sample_rate, self._n_in if channel is None else 1))
        self.layout = layout or own
        self.description = f"{first.sample_rate} Hz, {first.layout.name}"
        self.waiting = av.AudioFifo()
        kind = first.format if self._n_in <= 2 else first.format.packed
        self._dtype = DTYPES.get(kind.packed.name, np.float32)
        self._packer = av.AudioResampler(kind if kind.packed.name in DTYPES else "flt", first.layout, first.sample_rate)
        # Resampling mixes the channels, so each has its own converter for as long as their number stays.
        self._parts: list[Any] = [np.s_[:, n : n + 1] for n in range(own.channels)]
        if own.channels != self.layout.channels:
            self._parts = [np.s_[:, :]]
        filters, width = filter_bank(own.sample_rate, self.layout.sample_rate), own.channels // len(self._parts)
        self._converters = [core.Converter(width, filters) for _ in self._parts if own != self.layout]

    def _side_by_side(self, parts: list[NDArray[np.float32]]) -> NDArray[Any]:
        return np.stack(parts * (self.layout.channels // len(parts)), 1)

    def blocks(self) -> Iterator[NDArray[Any]]:
        frame = self.waiting.read()
        for packed in self._packer.resample(frame) if frame else ():
            block = _view(packed, self._dtype, self._n_in)
            if self._channel is not None:
                block = block[:, self._channel : self._channel + 1]
            if self._converters:
                block = tidy(block if block.dtype.kind == "i" else np.nan_to_num(block, posinf=0, neginf=0))
                pairs = zip(self._converters, self._parts, strict=True)
                block = self._side_by_side([converter.convert(block[part]) for converter, part in pairs])
            yield block

    def finish(self) -> Iterator[NDArray[Any]]:
        yield from self.blocks()
        if self._converters:
            yield self._side_by_side([converter.finish() for converter in self._converters])
