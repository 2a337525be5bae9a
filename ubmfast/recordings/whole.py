"""Segmenting a whole recording."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ubmfast.audio.clocks import SourceClock
from ubmfast.audio.opening import Audio, is_file, open_audio
from ubmfast.audio.source import Item, Notice
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, fingerprint
from ubmfast.recordings.calls import segment_call
from ubmfast.recordings.relabelling import SpeakerCount, relabel
from ubmfast.recordings.result import Result
from ubmfast.recordings.trace import Trace
from ubmfast.speakers.gallery import Gallery
from ubmfast.speakers.voiceprints import VOICE, Voiceprint
from ubmfast.storage.files import PathLike
from ubmfast.stream.configuration import configure
from ubmfast.stream.events import Event, Turn
from ubmfast.stream.listening import take
from ubmfast.stream.presets import BroadcastSettings, Settings
from ubmfast.stream.segmenter import Segmenter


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


def _second_pass(
    settings: Settings, offline: bool, num_speakers: int | None, min_speakers: int | None, max_speakers: int | None
) -> SpeakerCount | None:
    """How many speakers the second pass may find, or None if there is to be none."""
    count = SpeakerCount.of(num_speakers, min_speakers, max_speakers)
    if not any((offline, num_speakers, min_speakers, max_speakers)):
        return None
    if not isinstance(settings, BroadcastSettings):
        raise ValueError("only the broadcast preset tells speakers apart, so only it has a second pass")
    return count


def _hear(segmenter: Segmenter, items: Iterable[Item], decoded: bool) -> Result:
    """A `decoded` file's bad samples are damage; an array's are the caller's fault."""
    clock, found = SourceClock(), list[Event | Notice]()
    segmenter._stream.start_trace()
    for item in items:
        found += take(segmenter, clock, item) if decoded else segmenter.push(np.asarray(item))
    events = (*(event for event in found if not isinstance(event, Notice)), *segmenter.finish())
    notices = tuple(notice for notice in found if isinstance(notice, Notice))
    front_end = segmenter.model.front_end
    curves = Trace(*segmenter._stream.read_trace(), front_end.frame_length if front_end else 1)
    return Result(events, segmenter.time, segmenter.voiceprints, notices, clock, curves)


def segment(
    audio: Audio,
    sample_rate: int | None = None,
    preset: str | Settings | None = None,
    *,
    model: Model | PathLike | None = None,
    latency: float | None = None,
    speakers: Gallery | PathLike | None = None,
    program: int | str | None = None,
    track: int | None = None,
    channel: int | None = None,
    speaker_per_channel: bool = False,
    overlap: bool = False,
    offline: bool = False,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    frame_rate: float | None = None,
) -> Result:
    """Segment a file, (samples,) or (samples, channels) with their `sample_rate`, or frames with their `frame_rate`.

    The events are those of a live stream. `offline` relabels the turns in a second pass, and any number of speakers
    implies it. A recording with fewer turns than the least number gets one speaker for each turn.
    """
    settings, model, bank = configure(preset, model, latency, speakers)
    count = _second_pass(settings, offline, num_speakers, min_speakers, max_speakers)
    if speaker_per_channel:
        if any((num_speakers, min_speakers, max_speakers, frame_rate, channel is not None)):
            raise ValueError("a speaker for each channel does not go with one channel, frames or a number of speakers")
        return segment_call(audio, sample_rate, track, program, settings, model=model, speakers=bank, overlap=overlap)
    if frame_rate is not None:
        if is_file(audio) or (sample_rate, track, channel, program) != (None,) * 4:
            raise ValueError("frame_rate is for an array of frames, which has no sample rate, tracks or channels")
        segmenter = Segmenter(preset=settings, model=model, frame_rate=frame_rate)
        return _hear(segmenter, [np.asarray(audio)], False)
    with open_audio(audio, sample_rate, track, channel, program) as source:
        layout = source.sample_rate, source.channels, settings
        segmenter = _Remembering(*layout, model=model) if count else Segmenter(*layout, model=model, speakers=bank)
        result = _hear(segmenter, source.items, is_file(audio))
    if count and isinstance(segmenter, _Remembering) and isinstance(model, Encoder):
        voices = np.frombuffer(segmenter.voices, np.float32).reshape(-1, VOICE).astype(np.float64)
        return relabel(result, voices, count, model, None if bank is None else bank.name_of)
    return result


def voiceprint(audio: Audio, sample_rate: int | None = None, *, model: Model | PathLike | None = None) -> Voiceprint:
    """All the speech of a recording, taken as one voice."""
    settings, model, _ = configure("broadcast", model, None, None)
    heard = segment(audio, sample_rate, settings, model=model).voiceprints.values()
    return sum(heard, Voiceprint(np.zeros(VOICE), 0.0, fingerprint(model)))
