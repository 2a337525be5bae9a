"""Reading speaker turns from RTTM files, and the regions to score from UEM files."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ubmfast.audio.folders import find_files
from ubmfast.speakers.gallery import rttm_field
from ubmfast.storage.files import PathLike, read_text
from ubmfast.stream.events import Turn

OTHER_TYPES = {
    "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB",
    "A/P", "SPKR-INFO",
}  # fmt: skip
LATEST = 1e9  # seconds

Entry = TypeVar("Entry")


def _seconds(field: str) -> float:
    try:
        value = float(field)
    except ValueError:
        value = math.nan
    if not abs(value) <= LATEST:
        raise ValueError(f"{field[:40]!r} is not a time; write seconds as in 12.5")
    return value


def _parse(fields: list[str]) -> tuple[str, Turn]:
    if fields[0].upper() != "SPEAKER":
        raise ValueError(f"{fields[0][:40]!r} is not an RTTM line type; a turn's line starts with SPEAKER")
    # A ninth field that is neither empty nor a confidence is the rest of a name with a space in it.
    if not 8 <= len(fields) <= 10 or (len(fields) > 8 and fields[8].upper() != "<NA>" and not fields[8][0].isdigit()):
        raise ValueError("a SPEAKER line has nine or ten fields, and no spaces in its id or name")
    onset, duration = _seconds(fields[3]), _seconds(fields[4])
    if duration < 0:
        raise ValueError(f"the duration {fields[4]} is negative")
    return fields[1], Turn(max(0.0, onset), onset + duration, fields[7])


def _read_lines(path: PathLike, parse: Callable[[list[str]], tuple[str, Entry]]) -> dict[str, list[Entry]]:
    recordings: dict[str, list[Entry]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.lstrip("\ufeff").split()  # files joined end to end keep their byte-order marks
        if not fields or fields[0][0] in ";#" or (parse is _parse and fields[0].upper() in OTHER_TYPES):
            continue
        try:
            recording, entry = parse(fields)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
        recordings.setdefault(recording, []).append(entry)
    return recordings


def _parse_region(fields: list[str]) -> tuple[str, tuple[float, float]]:
    if len(fields) != 4:
        raise ValueError("a UEM line has four fields with spaces between: the id, the channel, the start and the end")
    start, end = _seconds(fields[2]), _seconds(fields[3])
    if not 0 <= start <= end:
        raise ValueError(f"the region from {fields[2]} to {fields[3]} runs backwards; give its end, not its length")
    return fields[0], (start, end)


def read_uem(path: Path) -> dict[str, list[tuple[float, float]]]:
    """The regions of each recording id, from a file or from the .uem files below a folder."""
    regions: dict[str, list[tuple[float, float]]] = {}
    for file in find_files(path, {".uem"}) if path.is_dir() else [path]:
        for recording, found in _read_lines(file, _parse_region).items():
            regions.setdefault(recording, []).extend(found)
    return regions


def read_rttm(path: PathLike) -> dict[str, list[Turn]]:
    """The sorted turns of each recording id. Turns of no length are left out."""
    recordings = _read_lines(path, _parse)
    return {name: sorted(turn for turn in turns if turn.duration > 0) for name, turns in recordings.items()}


def read_turns(path: Path) -> dict[str, list[Turn]]:
    """Turns by recording, from a file or a folder. There, a file of one recording goes by its path and not its id."""
    if not path.is_dir():
        return read_rttm(path) or {path.stem: []}
    recordings: dict[str, list[Turn]] = {}
    for file in find_files(path, {".rttm"}):
        found, own = read_rttm(file), rttm_field(file.relative_to(path).with_suffix("").as_posix())
        for name, turns in found.items() if len(found) > 1 else [(own, next(iter(found.values()), []))]:
            if recordings.setdefault(name, turns) is not turns:
                raise ValueError(f"{file}: the recording {name} is also in another file of this folder")
    return recordings
