"""The frames of a folder of speech."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ubmfast.audio.folders import find_audio
from ubmfast.features.frontend import FrontEnd
from ubmfast.features.speech import speech_frames
from ubmfast.parallel import attempt, map_ahead
from ubmfast.storage.files import PathLike


def read_speech(
    folder: PathLike,
    front_end: FrontEnd,
    executor: Executor | None,
    jobs: int,
    progress: bool,
    on_error: Callable[[Exception], object] | None = None,
) -> Iterator[NDArray[np.float32]]:
    """Each file's, in order. A file that cannot be read raises its error, or is left out and passed to `on_error`."""
    paths = find_audio(Path(folder).absolute())
    outcomes = map_ahead(executor, partial(attempt, partial(speech_frames, front_end=front_end)), paths, 2 * jobs)
    for outcome in tqdm(outcomes, "Reading", len(paths), unit="file", disable=not progress):
        if not isinstance(outcome, Exception):
            yield outcome
        elif on_error:
            on_error(outcome)
        else:
            raise outcome
