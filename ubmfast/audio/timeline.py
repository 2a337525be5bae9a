"""Decoded frames as blocks on a timeline that gaps, damage and changes of format do not bend."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ubmfast.audio.pcm import check_format, filter_bank, tidy
from ubmfast.audio.source import Anchor, Item, Notice, check_channel, silence
from ubmfast.native import core

JITTER = 0.015  # seconds; timestamps that stray less than this, less than any codec's packet, are rounding
LONGEST_GAP = 600.0  # seconds; a longer leap of the timestamps is a new clock, not lost audio
DTYPES = {"s16": np.int16, "s32": np.int32, "flt": np.float32, "dbl": np.float64}


def _view(frame: av.AudioFrame) -> NDArray[Any]:
    """A frame of one plane or two as (samples, channels), with no copy. The array keeps the whole frame alive."""
    planes, shape = frame.planes, (frame.samples, frame.layout.nb_channels)
    dtype, count = DTYPES[frame.format.packed.name], shape[0] * shape[1] // len(planes)
    first: NDArray[Any] = np.frombuffer(planes[0], dtype, count)  # type: ignore[call-overload]
    if len(planes) == 1:
        return first.reshape(shape)
    return as_strided(first, shape, (first.itemsize, planes[1].buffer_ptr - planes[0].buffer_ptr))


class _Conformer:
    """Gathers frames of one format, and gives them as blocks in the stream's format."""

    def __init__(self, frame: av.AudioFrame, rate: int, channels: int, channel: int | None) -> None:
        self.n_in, self.channels, self.channel = frame.layout.nb_channels, channels, channel
        check_channel(channel, self.n_in)
        self.waiting = av.AudioFifo()
        kind = frame.format if self.n_in <= 2 else frame.format.packed
        self.packer = av.AudioResampler(kind if kind.packed.name in DTYPES else "flt", frame.layout, frame.sample_rate)
        own = check_format(frame.sample_rate, self.n_in if channel is None else 1)
        self.converter = None if own == (rate, channels) else core.Converter(own[1], filter_bank(own[0], rate))

    def _spread(self, mono: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(mono[:, None], self.channels, 1)

    def blocks(self) -> Iterator[NDArray[Any]]:
        frame = self.waiting.read()
        for packed in self.packer.resample(frame) if frame else ():
            block = _view(packed)
            block = block if self.channel is None else block[:, self.channel : self.channel + 1]
            yield self._spread(self.converter.convert(tidy(block))) if self.converter else block

    def finish(self) -> Iterator[NDArray[Any]]:
        yield from self.blocks()
        if self.converter:
            yield self._spread(self.converter.finish())


def _leap(time: float, expected: float | None, origin: Anchor | None, rate: int, channels: int) -> Iterator[Item]:
    """What to say, and to fill in, when a frame is not where the audio so far would put it."""
    if expected is not None and 0 < time - expected <= LONGEST_GAP:
        yield Notice("gap", f"{time - expected:.2f} s of audio are missing", time - expected)
        yield from silence(time - expected, rate, channels)
        return
    if expected is not None:
        yield Notice("jump", f"the timestamps jump by {time - expected:+.2f} s")
    if origin:
        yield Anchor(origin.seconds + time, origin.frame_rate, origin.drop_frame)


def timeline(
    frames: Iterator[av.AudioFrame | Notice],
    origin: Anchor | None,
    layout: tuple[int, int],
    channel: int | None,
    least_block: int,
) -> Iterator[Item]:
    """Blocks at the rate and channels of `layout`. Frames wait until they make `least_block` samples."""
    # Once glibc has freed a buffer this large, it stops handing each block's pages back to the kernel.
    np.empty(128 * least_block, np.uint8)
    conformer, current = None, None
    expected: float | None = None  # the timestamp that follows the audio so far
    for frame in frames:
        if isinstance(frame, Notice):
            yield from conformer.blocks() if conformer else ()
            yield frame
            continue
        if (found := (frame.sample_rate, frame.layout, frame.format.name)) != current or not conformer:
            if conformer:
                yield from conformer.finish()
                yield Notice("format", f"the audio is now {frame.sample_rate} Hz, {frame.layout.name}")
            conformer, current = _Conformer(frame, *layout, channel), found
        if (time := frame.time) is not None and (expected is None or not -10 * JITTER <= time - expected <= JITTER):
            yield from conformer.blocks()
            yield from _leap(time, expected, origin, *layout)
            expected = time
        if expected is not None:
            expected += frame.samples / frame.sample_rate
        frame.pts = None  # or the queue would insist on exact timestamps
        conformer.waiting.write(frame)
        if conformer.waiting.samples >= least_block:
            yield from conformer.blocks()
    if conformer:
        yield from conformer.finish()
