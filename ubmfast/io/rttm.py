"""Reading speaker turns from RTTM files."""

import math
from pathlib import Path

from ubmfast.audio.folders import find_files
from ubmfast.speakers.gallery import rttm_field
from ubmfast.storage.files import PathLike, read_text
from ubmfast.stream.events import Turn

OTHER_TYPES = {
    "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB",
    "A/P", "SPKR-INFO",
}  # fmt: skip
LATEST = 1e9  # seconds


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


def read_rttm(path: PathLike) -> dict[str, list[Turn]]:
    """The sorted turns of each recording id. Turns of no length are left out."""
    recordings: dict[str, list[Turn]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.lstrip("\ufeff").split()  # files joined end to end keep their byte-order marks
        if not fields or fields[0][0] in ";#" or fields[0].upper() in OTHER_TYPES:
            continue
        try:
            recording, turn = _parse(fields)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
        recordings.setdefault(recording, []).append(turn)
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
