"""Pushing a source through a segmenter."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.clocks import Anchor, SourceClock
from ubmfast.audio.source import Item, Notice
from ubmfast.stream.events import Event
from ubmfast.stream.segmenter import Segmenter


def push_decoded(segmenter: Segmenter, block: NDArray[Any]) -> list[Event | Notice]:
    """Like `push`, but samples that are not finite are damage, and count as silence."""
    try:
        return [*segmenter.push(block)]
    except ValueError:
        sound = np.abs(block) <= 1e10
        if sound.all():
            raise
        time = segmenter.time + int(sound.all(1).argmin()) / segmenter.sample_rate
        notice = Notice("corrupt", "some samples are not finite", time=time)
        return [notice, *segmenter.push(np.where(sound, block, 0))]


def take(segmenter: Segmenter, clock: SourceClock, item: Item) -> list[Event | Notice]:
    """What one item of a source leads to."""
    if isinstance(item, Anchor):
        clock.add(segmenter.time, item)
        return []
    if isinstance(item, Notice):
        return [replace(item, time=segmenter.time)]
    return push_decoded(segmenter, item)
