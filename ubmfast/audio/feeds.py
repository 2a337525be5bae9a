"""A network feed that outlives its connections."""

import time
from collections.abc import Iterator

import numpy as np

from ubmfast.audio.decoding import FEEDS, decode
from ubmfast.audio.source import AudioError, Item, Notice, Source, silence

FIRST_DELAY, LONGEST_DELAY = 0.25, 30.0  # seconds between attempts, doubling
STEADY = 10.0  # seconds of audio after which a connection counts as good again


def follow(url: str, track: int | None, channel: int | None, layout: tuple[int, int] | None) -> Source:
    """Reconnects with back-off, and fills each outage with silence by the wall clock, as it passes.

    An HTTP address must answer the first time, so that a typing error shows. UDP and RTP wait for their sender.
    """

    def connections() -> Iterator[Item]:
        nonlocal layout
        delay, heard_at, lost = FIRST_DELAY, None, None  # `lost` is the outage so far, if there is one

        def catch_up() -> Iterator[Item]:
            nonlocal heard_at, lost
            if layout and heard_at is not None and lost is not None:
                seconds, heard_at = time.monotonic() - heard_at, time.monotonic()
                lost += seconds
                yield from silence(seconds, *layout)

        while True:
            started, cause = time.monotonic(), "the feed ended"
            try:
                with decode(url, track, channel, layout) as source:
                    layout = source.sample_rate, source.channels
                    if lost is None:
                        yield np.zeros((0, source.channels), np.int16)
                    else:
                        yield from catch_up()
                        yield Notice("reconnected", f"the feed is back after {lost:.1f} s", lost)
                    heard_at, lost, started = time.monotonic(), None, time.monotonic()
                    for item in source.items:
                        heard_at = time.monotonic()
                        yield item
                    if not source.endless:
                        return
            except AudioError as error:
                if (heard_at is None and not url.lower().startswith(FEEDS)) or (
                    lost is None and heard_at and not source.endless
                ):
                    raise
                cause = str(error)
            if heard_at is not None and lost is None:
                lost, delay = 0.0, FIRST_DELAY if heard_at - started > STEADY else delay
                yield Notice("disconnected", cause)
            yield from catch_up()
            time.sleep(delay)
            delay = min(2 * delay, LONGEST_DELAY) if heard_at else FIRST_DELAY

    items = connections()
    next(items)  # waits for the first connection, which gives the layout
    assert layout
    return Source(*layout, items, endless=True)
