"""Training a universal background model: EM with splitting."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from ubmfast.features.frontend import PAPER_FRONT_END, FrontEnd
from ubmfast.models.estimation import maximise
from ubmfast.models.mixture import Mixture, Statistics, as_frames
from ubmfast.parallel import map_ahead
from ubmfast.storage.files import PathLike
from ubmfast.train.reading import read_speech

VARIANCE_FLOOR = 0.01  # of the data's own variance
SPLIT_ITERATIONS = 6
FRAMES_PER_COMPONENT = 20  # the least that gives a usable variance
MOST_COMPONENTS = 8192
CHUNK = 1 << 20  # values in one task


def split(mixture: Mixture, n_splits: int, rng: np.random.Generator) -> Mixture:
    """Halve the heaviest components, and move the halves apart."""
    chosen = np.argsort(-mixture.weights, kind="stable")[:n_splits]
    weights, means, variances = mixture.weights.copy(), mixture.means.copy(), mixture.variances
    step = np.sqrt(variances[chosen] / means.shape[1]) * rng.standard_normal(means[chosen].shape)
    weights[chosen] /= 2
    means[chosen] -= step
    return Mixture(
        np.concatenate([weights, weights[chosen]]),
        np.concatenate([means, means[chosen] + 2 * step]),
        np.concatenate([variances, variances[chosen]]),
    )


def grow(
    expect: Callable[[Mixture], Statistics],
    n_features: int,
    n_components: int,
    iterations: int,
    seed: int = 0,
    progress: bool = False,
) -> Mixture:
    """From one Gaussian to `n_components`, doubling. `expect` gives all the data's statistics under a mixture."""
    rng = np.random.default_rng(seed)
    mixture = Mixture(np.ones(1), np.zeros((1, n_features)), np.ones((1, n_features)))
    for _ in range(2):  # the second pass sums about the mean, so features far from zero keep their variance
        mixture = maximise(mixture, expect(mixture), np.full(n_features, 1e-8))
    floor = VARIANCE_FLOOR * mixture.variances[0]
    sizes = [min(2 << k, n_components) for k in range((n_components - 1).bit_length())]
    schedule = [size for size in sizes for _ in range(iterations if size == n_components else SPLIT_ITERATIONS)]
    with tqdm(schedule, "EM", unit="pass", disable=not progress) as bar:
        for size in bar:
            mixture = split(mixture, size - len(mixture.weights), rng)
            statistics = expect(mixture)
            mixture = maximise(mixture, statistics, floor)
            bar.set_postfix(
                components=size, log_likelihood=statistics.log_likelihood / statistics.n_frames, refresh=False
            )
    return mixture


def _spool(blocks: Iterable[ArrayLike], path: Path) -> tuple[int, int]:
    """Write the frames end to end, and return their shape."""
    n_frames, width = 0, None
    with path.open("wb") as file:
        for frames in map(as_frames, blocks):
            if width not in (None, frames.shape[1]):
                raise ValueError(f"some frames have {width} features, and others {frames.shape[1]}")
            frames.tofile(file)
            n_frames, width = n_frames + len(frames), frames.shape[1]
    return n_frames, width or 1


def _chunks(spool: Path, n_frames: int, width: int) -> Iterator[NDArray[np.float32]]:
    """Maps of the file. A thread reads its own, and a worker elsewhere is sent a copy, so it needs no shared disk."""
    length = max(1, CHUNK // width)
    for start in range(0, n_frames, length):
        yield np.memmap(spool, np.float32, "r", 4 * width * start, (min(length, n_frames - start), width)).view(
            np.ndarray
        )


def train_ubm(
    speech: PathLike | NDArray[Any] | Iterable[ArrayLike],
    n_components: int = 64,
    *,
    iterations: int = 30,
    seed: int = 0,
    jobs: int | None = None,
    executor: Executor | None = None,
    front_end: FrontEnd | None = None,
    progress: bool = False,
) -> Mixture:
    """Train on every audio file below a folder, or on (n_frames, n_features) frames, whole or in a stream of blocks.

    The result depends on the seed, and not on `jobs` or `executor`. With an executor, `jobs` says how many workers to
    keep busy. `front_end` makes a folder's frames, or says how the given ones were made.
    """
    if jobs is None:
        jobs = 32 if executor else os.cpu_count() or 1
    if not 1 <= n_components <= MOST_COMPONENTS:
        raise ValueError(f"the number of components must be from 1 to {MOST_COMPONENTS}")
    if min(iterations, jobs) < 1:
        raise ValueError("iterations and jobs must be at least 1")
    with (
        tempfile.TemporaryDirectory() as scratch,
        nullcontext(executor) if executor else ThreadPoolExecutor(jobs) as pool,
    ):
        blocks = cast(Iterable[ArrayLike], [speech] if hasattr(speech, "shape") else speech)
        if isinstance(speech, str | os.PathLike):
            front_end = front_end or PAPER_FRONT_END
            blocks = read_speech(speech, front_end, pool, jobs, progress)
        spool = Path(scratch, "frames")
        n_frames, width = _spool(blocks, spool)
        if n_frames < (needed := FRAMES_PER_COMPONENT * n_components):
            raise ValueError(f"there are {n_frames} frames of speech, but {n_components} components need {needed}")
        if front_end and front_end.n_features != width:
            raise ValueError(f"the front end gives {front_end.n_features} features, but the frames have {width}")

        def expect(mixture: Mixture) -> Statistics:
            return reduce(add, map_ahead(pool, mixture.statistics, _chunks(spool, n_frames, width), 2 * jobs))

        return replace(grow(expect, width, n_components, iterations, seed, progress), front_end=front_end)
