"""The recordings in some files and folders, each with the name that it has in results."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ubmfast.audio.folders import find_audio
from ubmfast.audio.names import shown, stem
from ubmfast.speakers.gallery import rttm_field


def _below(folder: str, prefixed: bool) -> Iterator[tuple[str, str]]:
    paths = find_audio(folder)
    stems = Counter(os.path.splitext(path)[0] for path in paths)
    prefix = Path(os.path.basename(os.path.abspath(folder)) if prefixed else "")
    for path in paths:
        name = prefix / path.relative_to(folder)
        # news.wav and news.mp3 side by side keep their suffixes.
        yield (name.with_suffix("") if stems[os.path.splitext(path)[0]] == 1 else name).as_posix(), os.fspath(path)


def recordings(inputs: Sequence[str]) -> dict[str, str]:
    """Each recording's source, by its name in the results: a file's stem, or its path below its folder."""
    found: dict[str, tuple[str, str]] = {}
    for given in inputs:
        is_folder = given != "-" and os.path.isdir(given)
        for name, source in _below(given, len(inputs) > 1) if is_folder else [(stem(given), given)]:
            key = rttm_field(name).casefold()  # as RTTM and some disks would tell them apart
            if key in found:
                raise ValueError(f"{shown(found[key][1])} and {shown(source)} have the same stem, so results would mix")
            found[key] = name, source
    return dict(found.values())
