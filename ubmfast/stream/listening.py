"""Pushing a source through a segmenter."""

from dataclasses import replace

import numpy as np

from ubmfast.audio.source import Anchor, Item, Notice, SourceClock
from ubmfast.stream.events import Event
from ubmfast.stream.segmenter import Segmenter


def take(segmenter: Segmenter, clock: SourceClock, item: Item) -> list[Event | Notice]:
    """What one item of a source leads to. Samples that are not finite are damage, and count as silence."""
    if isinstance(item, Anchor):
        clock.add(segmenter.time, item)
        return []
    if isinstance(item, Notice):
        return [replace(item, time=segmenter.time)]
    try:
        return [*segmenter.push(item)]
    except ValueError:
        sound = np.abs(item) <= 1e10
        if sound.all():
            raise
        time = segmenter.time + int(sound.all(1).argmin()) / segmenter.sample_rate
        notice = Notice("corrupt", "some samples are not finite", time=time)
        return [notice, *segmenter.push(np.where(sound, item, 0))]
