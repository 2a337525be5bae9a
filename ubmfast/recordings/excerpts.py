"""Cutting stretches of time out of a recording."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.opening import Audio, open_audio
from ubmfast.stream.events import Turn

RATE = 16000
LONGEST = 600.0  # seconds that are kept of one speaker, by when a voiceprint has long stopped improving


def _first_minutes(turns: Iterable[Turn]) -> Iterable[tuple[int, int, str]]:
    """In samples."""
    room = defaultdict[str, float](lambda: LONGEST)
    for turn in sorted(turns):
        if (seconds := min(turn.duration, room[turn.speaker])) > 0:
            room[turn.speaker] -= seconds
            yield round(turn.start * RATE), round((turn.start + seconds) * RATE), turn.speaker


def excerpts(audio: Audio, sample_rate: int | None, turns: Iterable[Turn]) -> dict[str, NDArray[np.float32]]:
    """Each speaker's turns end to end, as mono at `RATE`. The turns must not overlap. Reading stops after the last."""
    wanted, position = deque(_first_minutes(turns)), 0
    pieces = {speaker: [np.empty(0, np.float32)] for _, _, speaker in wanted}
    with open_audio(audio, sample_rate) as source:
        for block in source.mono(RATE):
            while wanted and wanted[0][0] < position + len(block):
                start, end, speaker = wanted[0]
                pieces[speaker].append(block[max(0, start - position) : end - position].copy())
                if end > position + len(block):
                    break
                wanted.popleft()
            position += len(block)
            if not wanted:
                break
    return {speaker: np.concatenate(parts) for speaker, parts in pieces.items()}


def time_range(audio: Audio, sample_rate: int | None, start: float | None, end: float | None) -> NDArray[np.float32]:
    """From `start` to `end` in seconds, where None stands for the recording's own."""
    turn = Turn(start or 0.0, math.inf if end is None else end, "")
    if not 0 <= turn.start < turn.end:
        raise ValueError("a time range must start at 0 or later, and end after its start")
    (samples,) = excerpts(audio, sample_rate, [turn]).values()
    if not len(samples):
        raise ValueError(f"the recording ends before {turn.start:g} s")
    return samples
