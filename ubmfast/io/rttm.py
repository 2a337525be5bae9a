"""Reading speaker turns from RTTM files."""

import math
from pathlib import Path

from ubmfast.storage.files import PathLike
from ubmfast.stream.events import Turn

OTHER_TYPES = {
    "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB",
    "A/P", "SPKR-INFO",
}  # fmt: skip
LARGEST = 256 << 20  # bytes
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
    if Path(path).stat().st_size > LARGEST:
        raise ValueError(f"{path}: larger than the limit of {LARGEST >> 20} MB")
    try:
        text = Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    recordings: dict[str, list[Turn]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.lstrip("\ufeff").split()  # files joined end to end keep their byte-order marks
        if not fields or fields[0][0] in ";#" or fields[0].upper() in OTHER_TYPES:
            continue
        try:
            recording, turn = _parse(fields)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
        recordings.setdefault(recording, []).append(turn)
    return {name: sorted(turn for turn in turns if turn.duration > 0) for name, turns in recordings.items()}
