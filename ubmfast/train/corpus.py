"""Finding a folder's recordings, and working through them in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import TypeVar

from ubmfast.storage.files import PathLike

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

AUDIO_SUFFIXES = {
    ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".au", ".bwf", ".caf", ".eac3", ".flac", ".m2ts", ".m4a", ".m4b", ".mka",
    ".mkv", ".mov", ".mp2", ".mp3", ".mp4", ".mpg", ".mts", ".mxf", ".oga", ".ogg", ".opus", ".rf64", ".sph", ".ts",
    ".w64", ".wav", ".webm", ".wma", ".wv",
}  # fmt: skip


def find_audio(folder: PathLike) -> list[Path]:
    """Every audio file below a folder, sorted. Hidden files, such as macOS's `._` ones, are left out."""
    root = Path(folder)
    if not root.is_dir():
        raise ValueError(f"{folder}: not a folder")
    found, seen = [], set()
    for parent, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back up the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        found += [
            Path(parent, name) for name in names if name[0] != "." and Path(name).suffix.lower() in AUDIO_SUFFIXES
        ]
    if not found:
        raise ValueError(f"{folder}: no audio files in this folder")
    return sorted(found)


def map_ahead(
    executor: Executor, function: Callable[[Item], Outcome], items: Iterable[Item], ahead: int
) -> Iterator[Outcome]:
    """Like `executor.map`, with at most `ahead` results waiting in memory."""
    waiting: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            waiting.append(executor.submit(function, item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
