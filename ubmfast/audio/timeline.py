"""Decoded frames as blocks on a timeline that gaps, damage and changes of format do not bend."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.pcm import check_format, filter_bank, tidy
from ubmfast.audio.source import Anchor, Item, Notice, check_channel, silence
from ubmfast.native import core

JITTER = 0.015  # seconds; timestamps that stray less than this, less than any codec's packet, are rounding
LONGEST_GAP = 600.0  # seconds; a longer leap of the timestamps is a new clock, not lost audio


class _Conformer:
    """Gathers frames of one format, and gives them as interleaved blocks in the stream's format."""

    def __init__(self, frame: av.AudioFrame, rate: int, channels: int, channel: int | None) -> None:
        self.n_in, self.channels, self.channel = frame.layout.nb_channels, channels, channel
        check_channel(channel, self.n_in)
        self.waiting = av.AudioFifo()
        kind = "s16" if frame.format.packed.name == "s16" else "flt"
        self.packer = av.AudioResampler(kind, frame.layout, frame.sample_rate)
        own = check_format(frame.sample_rate, self.n_in if channel is None else 1)
        self.converter = None if own == (rate, channels) else core.Converter(own[1], filter_bank(own[0], rate))

    def _spread(self, mono: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(mono[:, None], self.channels, 1)

    def blocks(self) -> Iterator[NDArray[Any]]:
        frame = self.waiting.read()
        for packed in self.packer.resample(frame) if frame else ():
            block = packed.to_ndarray().reshape(-1, self.n_in)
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
