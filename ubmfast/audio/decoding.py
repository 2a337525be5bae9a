"""Decoding a recording, from its start to its end."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from time import monotonic
from typing import BinaryIO, cast

import numpy as np

from ubmfast.audio.demuxing import Demuxer
from ubmfast.audio.files import local_link
from ubmfast.audio.link import Link
from ubmfast.audio.names import is_feed_file, is_url, shown
from ubmfast.audio.source import AudioError, Delivery, Item, Layout, Selection, Source
from ubmfast.audio.tuner import FILE_BLOCK, Tuner

NO_END = "this feed has no end; push it to a Segmenter, or run `ubmfast segment` on it alone, live"
TRIAL = 10.0  # seconds after which a download of unknown length that comes at the pace of speech counts as a feed


def named(error: ValueError, name: str) -> ValueError:
    """The same error, saying which input it is about."""
    if isinstance(error, AudioError):
        return AudioError(f"{shown(name)}: cannot be read as audio ({error})")
    return ValueError(f"{shown(name)}: {error}")


def _connect(file: str | BinaryIO, track: int | None) -> AbstractContextManager[Link]:
    if isinstance(file, str) and is_url(file):
        from ubmfast.audio.network import Dialler  # slow to import

        return Dialler(file).connect(track)
    return local_link(file, track)


def _deliveries(file: str | BinaryIO, selection: Selection) -> Generator[Delivery, None, None]:
    tuner, started = Tuner(selection), monotonic()
    timeline, connection = tuner.timeline, _connect(file, selection.track)
    # Once glibc has freed a buffer this large, it stops handing each block's pages back to the kernel.
    np.empty(128 * FILE_BLOCK, np.uint8)
    try:
        if isinstance(file, str) and is_feed_file(file):
            raise ValueError(NO_END)
        with connection as link:
            if link.is_live and not link.may_end:
                raise ValueError(NO_END)
            link.is_live = False
            for _ in Demuxer((tuner,)).read(link):
                if timeline.ready and timeline.position:
                    ready, timeline.ready = timeline.ready, []
                    yield from ready
                    if link.may_end and TRIAL < monotonic() - started > timeline.position / 2:
                        raise ValueError(NO_END)
                elif tuner.fault and tuner.stream and not tuner.n_frames:
                    raise tuner.fault
        if not tuner.n_frames:
            raise tuner.failure()
    except ValueError as error:
        raise named(error, file if isinstance(file, str) else "the open file") from None
    timeline.finish()
    yield from timeline.ready


@contextmanager
def decode(file: str | BinaryIO, selection: Selection) -> Iterator[Source]:
    """Blocks come at the first frame's rate and channels."""
    with closing(_deliveries(file, selection)) as deliveries:
        layout = cast(Layout, next(deliveries))
        yield Source(*layout, cast(Iterator[Item], deliveries))
