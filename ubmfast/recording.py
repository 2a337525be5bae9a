"""Segmenting a whole recording."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .bank import SpeakerBank
from .events import Event, Result, Turn
from .io.audio import open_audio
from .io.files import PathLike
from .models import Model, fingerprint
from .presets import BroadcastSettings, Settings
from .relabelling import SpeakerCount, relabel
from .segmenter import Segmenter, configure
from .voiceprints import VOICE, Voiceprint


class _Remembering(Segmenter):
    """Keeps each turn's voice vector, for the second pass."""

    def reset(self) -> None:
        super().reset()
        self.voices = bytearray()

    def _event(self, *raw: Any) -> Event:
        event = super()._event(*raw)
        if isinstance(event, Turn):
            self.voices += raw[-1][: len(raw[-1]) // 2]
        return event


def second_pass(
    settings: Settings, offline: bool, num_speakers: int | None, min_speakers: int | None, max_speakers: int | None
) -> SpeakerCount | None:
    """How many speakers the second pass may find, or None if there is to be none."""
    count = SpeakerCount.of(num_speakers, min_speakers, max_speakers)
    if not any((offline, num_speakers, min_speakers, max_speakers)):
        return None
    if not isinstance(settings, BroadcastSettings):
        raise ValueError("only the broadcast preset tells speakers apart, so only it has a second pass")
    return count


def segment(
    audio: PathLike | ArrayLike,
    sample_rate: int | None = None,
    preset: str | Settings | None = None,
    *,
    model: Model | PathLike | None = None,
    latency: float | None = None,
    speakers: SpeakerBank | PathLike | None = None,
    offline: bool = False,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
) -> Result:
    """Segment a file, or an array of (samples,) or (samples, channels) with its `sample_rate`.

    The events are those of a live stream. `offline` relabels the turns in a second pass, and any number of speakers
    implies it. A recording with fewer turns than the least number gets one speaker for each turn.
    """
    settings, model, bank = configure(preset, model, latency, speakers)
    count = second_pass(settings, offline, num_speakers, min_speakers, max_speakers)
    with open_audio(audio, sample_rate) as source:
        layout = source.sample_rate, source.channels, settings
        segmenter = _Remembering(*layout, model=model) if count else Segmenter(*layout, model=model, speakers=bank)
        events = [event for block in source.blocks for event in segmenter.push(block)] + segmenter.finish()
    result = Result(tuple(events), segmenter.time, segmenter.voiceprints)
    if count and isinstance(segmenter, _Remembering):
        voices = np.frombuffer(segmenter.voices, np.float32).reshape(-1, VOICE).astype(np.float64)
        return relabel(result, voices, count, fingerprint(model), None if bank is None else bank.name_of)
    return result


def voiceprint(
    audio: PathLike | ArrayLike, sample_rate: int | None = None, *, model: Model | PathLike | None = None
) -> Voiceprint:
    """All the speech of a recording, taken as one voice."""
    settings, model, _ = configure("broadcast", model, None, None)
    heard = segment(audio, sample_rate, settings, model=model).voiceprints.values()
    return sum(heard, Voiceprint(np.zeros(VOICE), 0.0, fingerprint(model)))
