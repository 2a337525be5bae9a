"""Finding a folder's recordings."""

import os
from collections.abc import Container
from pathlib import Path

from ubmfast.storage.files import PathLike

AUDIO_SUFFIXES = {
    ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".au", ".bwf", ".caf", ".eac3", ".flac", ".m2ts", ".m4a", ".m4b", ".mka",
    ".mkv", ".mov", ".mp2", ".mp3", ".mp4", ".mpg", ".mts", ".mxf", ".oga", ".ogg", ".opus", ".rf64", ".sph", ".ts",
    ".w64", ".wav", ".webm", ".wma", ".wv",
}  # fmt: skip


def _raise(error: OSError) -> None:
    raise error


def find_files(folder: PathLike, suffixes: Container[str]) -> list[Path]:
    """Every such file below a folder, sorted. Hidden files, such as macOS's `._` ones, are left out."""
    root = Path(folder)
    if not root.is_dir():
        raise ValueError(f"{folder}: not a folder")
    found, seen = [], set()
    for parent, folders, names in os.walk(root, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back up the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "lost+found")
        found += [Path(parent, name) for name in names if name[0] != "." and Path(name).suffix.lower() in suffixes]
    return sorted(found)


def find_audio(folder: PathLike) -> list[Path]:
    if not (found := find_files(folder, AUDIO_SUFFIXES)):
        raise ValueError(f"{folder}: no audio files in this folder")
    return found
