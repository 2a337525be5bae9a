"""A whole recording that has one person on each channel."""

from typing import Any

import numpy as np

from ubmfast.audio.clocks import SourceClock
from ubmfast.audio.opening import Audio, is_file, open_audio
from ubmfast.audio.source import Notice
from ubmfast.recordings.result import Result
from ubmfast.stream.channels import ChannelSegmenter
from ubmfast.stream.events import Event
from ubmfast.stream.listening import take
from ubmfast.stream.presets import Settings


class _WholeCall(ChannelSegmenter):
    """Holds names back until the end, so that each channel has one throughout."""

    def _named(self, event: Event) -> Event:
        return event

    def with_names(self, events: list[Event]) -> tuple[Event, ...]:
        return tuple(map(super()._named, events))


def segment_call(
    audio: Audio,
    sample_rate: int | None,
    track: int | None,
    program: int | str | None,
    preset: Settings,
    **options: Any,
) -> Result:
    clock, found = SourceClock(), list[Event | Notice]()
    with open_audio(audio, sample_rate, track, None, program) as source:
        call: Any = _WholeCall(source.sample_rate, source.channels, preset, **options)
        for item in source.items:
            found += take(call, clock, item) if is_file(audio) else call.push(np.asarray(item))
    events = call.with_names([event for event in found if not isinstance(event, Notice)] + call.finish())
    if events and call.hears_one_mix:
        raise ValueError("its channels all carry the same sound, so it does not have a speaker on each")
    return Result(events, call.time, call.voiceprints, tuple(each for each in found if isinstance(each, Notice)), clock)
