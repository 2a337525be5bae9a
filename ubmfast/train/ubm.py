"""Training a universal background model: EM with splitting, on the loud frames of a folder of speech."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ubmfast.features.frontend import PAPER_FRONT_END, FrontEnd
from ubmfast.features.speech import speech_frames
from ubmfast.models.mixture import Mixture, Statistics
from ubmfast.storage.files import PathLike
from ubmfast.train.corpus import find_audio, map_ahead

VARIANCE_FLOOR = 0.01  # of the data's own variance
SPLIT_ITERATIONS = 6
FRAMES_PER_COMPONENT = 20  # the least that gives a usable variance
MOST_COMPONENTS = 8192
CHUNK = 1 << 16  # frames in one task


def maximise(mixture: Mixture, statistics: Statistics, floor: NDArray[np.float64]) -> Mixture:
    """The M step. A component that took no frames keeps its place."""
    alive = statistics.counts[:, None] > 1e-3
    counts = np.maximum(statistics.counts, 1e-3)
    means = np.where(alive, statistics.sums / counts[:, None], mixture.means)
    variances = np.where(alive, statistics.squares / counts[:, None] - means**2, mixture.variances)
    return Mixture(counts / counts.sum(), means, np.maximum(variances, floor))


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


def _chunk_statistics(spool: Path, mixture: Mixture, start: int) -> Statistics:
    width = mixture.means.shape[1]
    return mixture.statistics(
        np.fromfile(spool, np.float32, CHUNK * width, offset=4 * width * start).reshape(-1, width)
    )


def train_ubm(
    folder: PathLike,
    n_components: int = 64,
    *,
    iterations: int = 30,
    seed: int = 0,
    jobs: int | None = None,
    front_end: FrontEnd = PAPER_FRONT_END,
    progress: bool = False,
) -> Mixture:
    """Train on every audio file below `folder`. The result depends on the seed, and not on `jobs`.

    Frames wait in a temporary file (9 MB an hour), so memory does not grow with the corpus.
    """
    jobs = (os.cpu_count() or 1) if jobs is None else jobs
    if not 1 <= n_components <= MOST_COMPONENTS:
        raise ValueError(f"the number of components must be from 1 to {MOST_COMPONENTS}")
    if min(iterations, jobs) < 1:
        raise ValueError("iterations and jobs must be at least 1")
    paths, width = find_audio(folder), front_end.n_features
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as executor:
        spool, n_frames = Path(scratch, "frames"), 0
        with spool.open("wb") as file:
            decoded = map_ahead(executor, partial(speech_frames, front_end=front_end), paths, 2 * jobs)
            for frames in tqdm(decoded, "Reading", len(paths), unit="file", disable=not progress):
                frames.tofile(file)
                n_frames += len(frames)
        if n_frames < FRAMES_PER_COMPONENT * n_components:
            found, needed = (n / front_end.frame_rate for n in (n_frames, FRAMES_PER_COMPONENT * n_components))
            raise ValueError(f"{folder}: {found:.1f} s of speech, but {n_components} components need {needed:.1f} s")

        def expect(mixture: Mixture) -> Statistics:
            task = partial(_chunk_statistics, spool, mixture)
            return reduce(add, map_ahead(executor, task, range(0, n_frames, CHUNK), 2 * jobs))

        return replace(grow(expect, width, n_components, iterations, seed, progress), front_end=front_end)
