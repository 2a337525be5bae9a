"""Segmenting a whole recording."""

from collections.abc import Iterable

import numpy as np

from ubmfast.audio.clocks import SourceClock
from ubmfast.audio.opening import Audio, is_file, open_audio
from ubmfast.audio.source import Item, Notice
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, fingerprint
from ubmfast.offline.grouping import SpeakerCount
from ubmfast.offline.speakers import as_one_voice
from ubmfast.recordings.calls import segment_call
from ubmfast.recordings.relabelling import first_pass, relabel
from ubmfast.recordings.result import Result
from ubmfast.recordings.trace import Trace
from ubmfast.speakers.gallery import Gallery
from ubmfast.speakers.guards import check_one_voice
from ubmfast.speakers.voiceprints import VOICE, Voiceprint
from ubmfast.storage.files import PathLike
from ubmfast.stream.configuration import configure
from ubmfast.stream.events import Event
from ubmfast.stream.listening import take
from ubmfast.stream.presets import BroadcastSettings, PreciseSettings, Settings, voice_model_of
from ubmfast.stream.segmenter import Segmenter
from ubmfast.voices.voice_model import VoiceModel


def _second_pass(
    settings: Settings, offline: bool, num_speakers: int | None, min_speakers: int | None, max_speakers: int | None
) -> SpeakerCount | None:
    """How many speakers the second pass may find, or None if there is to be none."""
    count = SpeakerCount.of(num_speakers, min_speakers, max_speakers)
    if not any((offline, num_speakers, min_speakers, max_speakers)):
        return None
    if not isinstance(settings, BroadcastSettings):
        raise ValueError("only the broadcast and precise presets tell speakers apart, so only they have a second pass")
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
    voice_model: VoiceModel | PathLike | None = None,
    latency: float | None = None,
    speakers: Gallery | PathLike | None = None,
    program: int | str | None = None,
    track: int | None = None,
    channel: int | None = None,
    speaker_per_channel: bool = False,
    overlap: bool = False,
    overlap_model: PathLike | None = None,
    offline: bool = False,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    frame_rate: float | None = None,
) -> Result:
    """Segment a file, (samples,) or (samples, channels) with their `sample_rate`, or frames with their `frame_rate`.

    The events are those of a live stream. `offline` decides the turns again in a second pass, and any number of
    speakers implies it. A recording with too little speech for the least number gets fewer speakers.
    """
    settings, model, bank = configure(
        preset, model, latency, speakers, voice_model=voice_model, overlap=overlap, overlap_model=overlap_model
    )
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
        layout = source.sample_rate, source.channels
        if not (count and isinstance(settings, BroadcastSettings) and isinstance(model, Encoder)):
            return _hear(Segmenter(*layout, settings, model=model, speakers=bank), source.items, is_file(audio))
        with first_pass(*layout, settings, model) as heard:
            return relabel(_hear(heard, source.items, is_file(audio)), heard, settings, count, bank)


def voiceprints(
    audio: Audio, sample_rate: int | None, model: Encoder, voice_model: VoiceModel | None, alone: bool = False
) -> list[Voiceprint]:
    """All the speech of a recording, taken as one voice: by the encoder, and then by any voice model.

    With `alone`, a recording of several people is refused.
    """
    settings = PreciseSettings(latency=3, voice_model=voice_model) if voice_model else BroadcastSettings()
    with (
        open_audio(audio, sample_rate) as source,
        first_pass(source.sample_rate, source.channels, settings, model) as heard,
    ):
        live = _hear(heard, source.items, is_file(audio))
        if alone:
            offline = relabel(live, heard, settings, SpeakerCount(), None)
            check_one_voice(voice_model or model, offline.voiceprints)
        found = [sum(live.voiceprints.values(), Voiceprint(np.zeros(VOICE), 0.0, fingerprint(model)))]
        if voice_model and heard.spool:
            vector = as_one_voice(heard.steps, heard.spool, voice_model)
            found.append(Voiceprint(vector, found[0].seconds, voice_model.fingerprint))
    return found


def voiceprint(
    audio: Audio,
    sample_rate: int | None = None,
    *,
    model: Model | PathLike | None = None,
    preset: str | Settings | None = None,
    voice_model: VoiceModel | PathLike | None = None,
) -> Voiceprint:
    """All the speech of a recording, taken as one voice. With `precise`, it is the voice model's."""
    settings, encoder, _ = configure(preset, model, None, None, voice_model=voice_model)
    if not isinstance(encoder, Encoder):
        raise ValueError("a voiceprint needs an encoder, with the broadcast or the precise preset")
    return voiceprints(audio, sample_rate, encoder, voice_model_of(settings))[-1]
