"""What one preset costs. The measures run for a set time, so that a slow board need not take long."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from ubmfast.bench.feed import Feed
from ubmfast.stream.segmenter import Segmenter

PAPER_LOAD = 0.2  # of a 1.8 GHz Pentium 4, in the adaptation paper
STAGES = ("downmix and resample", "front end", "encoder", "decisions", "calls and events")
PERCENTILES = (50, 99, 99.9, 100)
CROWD = 64  # streams that take turns, so that each finds its state gone from the nearest caches
WARM_UP = 8.0  # seconds of audio that fill a detector's windows


@dataclass(frozen=True)
class Costs:
    real_time_factor: float  # CPU seconds for a second of audio, flat out
    load: float  # the share of a core at real-time pace, with the cost of waking up
    stage_seconds: dict[str, float]  # for a second of audio
    push_seconds: dict[str, float]  # by percentile
    model_bytes: int
    stream_bytes: int
    streams_per_core: int


def _chunks_for(feed: Feed, seconds: float) -> Iterator[list[NDArray[np.int16]]]:
    """About a second of audio at a time, until so much time has passed."""
    chunks, end = cycle(feed.chunks), time.perf_counter() + seconds
    while True:
        yield list(islice(chunks, max(1, round(1 / feed.chunk_seconds))))
        if time.perf_counter() > end:
            return


def _warm(segmenter: Segmenter, feed: Feed, offset: int = 0) -> Segmenter:
    for chunk in islice(cycle(feed.chunks), round(WARM_UP / feed.chunk_seconds) + offset):
        segmenter.push(chunk)
    return segmenter


def _flat_out(segmenters: list[Segmenter], feed: Feed, seconds: float) -> float:
    """The CPU seconds for a second of one stream."""
    pushes, n_chunks, started = [segmenter.push for segmenter in segmenters], 0, time.process_time()
    for chunks in _chunks_for(feed, seconds):
        n_chunks += len(chunks)
        for chunk in chunks:
            for push in pushes:
                push(chunk)
    return (time.process_time() - started) / (n_chunks * feed.chunk_seconds * len(segmenters))


def _stages(segmenter: Segmenter, feed: Feed, seconds: float, whole: float) -> dict[str, float]:
    """Shares from a run with a stopwatch, applied to the time of one without."""
    before, started = segmenter._stream.time_stages(), time.perf_counter()
    _flat_out([segmenter], feed, seconds)
    shares = np.subtract(segmenter._stream.time_stages(), before) / (time.perf_counter() - started)
    return dict(zip(STAGES, (whole * np.append(shares, 1 - shares.sum())).tolist(), strict=True))


def _push_seconds(segmenter: Segmenter, feed: Feed, seconds: float) -> dict[str, float]:
    times, clock = [], time.perf_counter
    for chunks in _chunks_for(feed, seconds):
        for chunk in chunks:
            started = clock()
            segmenter.push(chunk)
            times.append(clock() - started)
    return dict(zip(map(str, PERCENTILES), np.percentile(times, PERCENTILES).tolist(), strict=True))


def paced_load(push: Callable[[NDArray[np.int16]], object], feed: Feed, seconds: float) -> float:
    wall, cpu = time.monotonic(), time.process_time()
    for index, chunk in enumerate(islice(cycle(feed.chunks), max(1, round(seconds / feed.chunk_seconds))), 1):
        time.sleep(max(0, wall + index * feed.chunk_seconds - time.monotonic()))
        push(chunk)
    return (time.process_time() - cpu) / (time.monotonic() - wall)


def _stream_bytes(new: Callable[[], Segmenter], feed: Feed) -> int:
    tracemalloc.start()
    try:
        _segmenter = _warm(new(), feed)
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def measure(new: Callable[[], Segmenter], feed: Feed, seconds: float) -> Costs:
    """`new` makes a stream in the feed's format. Half of `seconds` goes on the run at real-time pace."""
    segmenter, each = _warm(new(), feed), seconds / 8
    factor = min(_flat_out([segmenter], feed, each / 3) for _ in range(3))
    crowd = [_warm(new(), feed, index % 16) for index in range(CROWD)]
    return Costs(
        real_time_factor=factor,
        load=paced_load(segmenter.push, feed, seconds / 2),
        push_seconds=_push_seconds(segmenter, feed, each),
        stage_seconds=_stages(segmenter, feed, each, factor),
        model_bytes=sum(array.nbytes for array in segmenter.model._description.arrays.values()),
        stream_bytes=_stream_bytes(new, feed),
        streams_per_core=int(1 / _flat_out(crowd, feed, each)),
    )
