"""Segmenting many recordings."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from ubmfast.audio.folders import find_audio
from ubmfast.parallel import attempt, map_ahead
from ubmfast.recordings.result import Result
from ubmfast.recordings.whole import segment
from ubmfast.storage.files import PathLike
from ubmfast.stream.configuration import configure

AHEAD = 256  # files under way, or done and waiting for an earlier one

Outcome = Result | OSError | ValueError


def segment_all(
    recordings: PathLike | Iterable[PathLike], executor: Executor | None = None, **options: Any
) -> Iterator[tuple[PathLike, Outcome]]:
    """Each of some files, or of those below a folder, in order, with its result or the error that it met.

    `options` are those of `segment`. The executor's workers must see the files under the same paths.
    """
    of_files = "program", "track", "channel", "speaker_per_channel"
    common = {name: value for name, value in options.items() if name not in of_files}
    segment(np.empty(0), 16000, **common)  # a bad option is raised, and only once
    if executor is None:  # files of models and names are then read once
        names = "preset", "model", "latency", "speakers"
        settings, model, bank = configure(
            *map(options.get, names), **{name: options.pop(name, None) for name in ("voice_model", "overlap_model")}
        )
        options |= dict(zip(names, (settings, model, None, bank), strict=True))
    paths = list(find_audio(recordings) if isinstance(recordings, str | os.PathLike) else recordings)
    return zip(paths, map_ahead(executor, partial(attempt, partial(segment, **options)), paths, AHEAD), strict=True)
