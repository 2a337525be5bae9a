"""The offline pass as a whole: a stream that keeps what it hears, and the events that are made from that."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import ArrayLike

from ubmfast.models.encoder import Encoder
from ubmfast.offline import overlaps, speakers
from ubmfast.offline.grouping import SpeakerCount, Vectors, compact
from ubmfast.offline.spool import Spool
from ubmfast.offline.steps import Collector, Indices, Steps
from ubmfast.recordings.result import Result
from ubmfast.speakers.gallery import Gallery
from ubmfast.speakers.voiceprints import Voiceprint, fingerprint_of
from ubmfast.stream.events import Change, Content, Event, Overlap, Speech, Turn, speaker_label, speaking_time
from ubmfast.stream.presets import BroadcastSettings, PreciseSettings, turn_limits, voice_model_of
from ubmfast.stream.segmenter import Segmenter
from ubmfast.voices.overlap_model import load_overlap_model

SHARE = 0.25  # of a recording that the voice model hears, unless the settings say
SHORTEST_OVERLAP = 8  # ticks
FOR_SPEECH = ("latency", "speech_on", "speech_off", "min_pause", "min_speech", "music_on", "tone_on", "overlap_on")


class FirstPass(Segmenter):
    """A `broadcast` stream that keeps its ticks, and with a spool its samples too."""

    def __init__(self, rate: int, channels: int, settings: BroadcastSettings, model: Encoder, spool: Spool | None):
        super().__init__(rate, channels, settings, model=model)
        self.encoder, self.spool, self._collector, self._turns = model, spool, Collector(), list[Turn]()
        self._stream.start_taps(spool is not None)

    def _keep(self, events: list[Event]) -> list[Event]:
        ticks, samples = self._stream.read_taps()
        self._collector.add(ticks)
        if self.spool:
            self.spool.add(samples)
        self._turns += [event for event in events if isinstance(event, Turn)]
        return events

    def push(self, pcm: ArrayLike, speech: ArrayLike | None = None) -> list[Event]:
        return self._keep(super().push(pcm, speech))

    def finish(self) -> list[Event]:
        return self._keep(super().finish())

    @cached_property
    def steps(self) -> Steps:
        """Once it is finished."""
        turns = [(turn.start, turn.end) for turn in self._turns]
        return self._collector.steps(turns, 2 / self.encoder.front_end.frame_rate)


@contextmanager
def first_pass(sample_rate: int, channels: int, settings: BroadcastSettings, model: Encoder) -> Iterator[FirstPass]:
    with ExitStack() as stack:
        spool = None
        if isinstance(settings, PreciseSettings):
            if settings.overlap:  # one that cannot be had is said now, and not after hours of listening
                load_overlap_model(settings.overlap_model)
            spool = Spool(stack.enter_context(TemporaryFile()))
            settings = BroadcastSettings(**{name: getattr(settings, name) for name in FOR_SPEECH})
        yield FirstPass(sample_rate, channels, replace(settings, overlap=False, max_speakers=None), model, spool)


def _who_speaks(heard: FirstPass, settings: BroadcastSettings, count: SpeakerCount) -> tuple[Indices, Indices, Vectors]:
    """The first and the second speaker of each tick, and each speaker's voiceprint."""
    steps, voice_model = heard.steps, voice_model_of(settings)
    if not (isinstance(settings, PreciseSettings) and voice_model and heard.spool):
        found = speakers.by_encoder(steps, heard.encoder, count)
        first = steps.by_tick(found.labels)
        return first, overlaps.by_nearness(first, (steps.ticks["overlap"] > 0) & settings.overlap), found.voiceprints
    share = SHARE if settings.share is None else settings.share
    found = speakers.by_voice_model(steps, heard.spool, heard.encoder, voice_model, share, count)
    first, second = steps.by_tick(found.labels), np.full(len(steps.speech), -1)
    if settings.overlap:
        model, has_room = load_overlap_model(settings.overlap_model), len(np.unique(found.labels)) != count.most
        first, second = overlaps.by_model(first, steps, heard.spool, model, has_room)
    return first, second, found.voiceprints


def _names(first: Indices, second: Indices, voiceprints: Vectors, bank: Gallery | None, model: str) -> list[str]:
    """What each speaker is shown as. Labels are numbered in order of first appearance."""
    spoken = np.concatenate([first[first >= 0], second[second >= 0]])
    names = [""] * (spoken.max(initial=-1) + 1)
    for number, speaker in sorted(set(zip(compact(spoken).tolist(), spoken.tolist(), strict=True))):
        names[speaker] = speaker_label(number)
        if bank is not None and speaker < len(voiceprints):
            others = np.delete(voiceprints, speaker, 0)
            names[speaker] = bank.match(voiceprints[speaker], others=others, model=model).name or names[speaker]
    return names


def _stretches(speakers: Indices, min_pause: int) -> Iterator[tuple[int, int, int]]:
    """The start, end and speaker of each stretch of ticks. A shorter pause does not end one."""
    ticks = np.flatnonzero(speakers >= 0)
    breaks = np.flatnonzero((np.diff(ticks) > min_pause) | (np.diff(speakers[ticks]) != 0)) + 1
    for stretch in np.split(ticks, breaks) if len(ticks) else ():
        yield int(stretch[0]), int(stretch[-1]) + 1, int(speakers[stretch[0]])


def _events(
    live: Result, first: Indices, second: Indices, names: list[str], tick: float, min_pause: int
) -> Iterator[Event]:
    end, changes, before = live.duration, live.changes, None
    same_name = np.array([*map(names.index, names), -1])  # two speakers may have earned one name
    first, second = same_name[first], same_name[second]

    def at(ticks: int) -> float:
        return min(round(ticks * tick, 9), end)

    for start, stop, _ in _stretches(first.clip(max=0), min_pause):
        yield from (Speech(at(start), True, end), Speech(at(stop), False, end))
    for start, stop, speaker in _stretches(first, min_pause):
        if before not in (None, speaker):
            near = changes[bisect_left(changes, at(start) - 0.5, key=lambda change: change.time) :][:1]
            confidence = near[0].confidence if near and near[0].time <= at(start) + 0.5 else 0.5
            yield Change(at(start), confidence, names[speaker], end)
        yield Turn(at(start), at(stop), names[speaker], end)
        before = speaker
    for start, stop, speaker in _stretches(np.where(second == first, -1, second), 1):
        if stop - start >= SHORTEST_OVERLAP:
            yield Overlap(at(start), at(stop), names[speaker], end)


def _order(event: Event) -> tuple[float, int]:
    """As a live stream has them: a turn when it ends, and before what starts then."""
    if isinstance(event, Turn | Overlap):
        return event.end, isinstance(event, Overlap)
    return event.time, 2 + isinstance(event, Change)


def relabel(
    live: Result, heard: FirstPass, settings: BroadcastSettings, count: SpeakerCount, bank: Gallery | None
) -> Result:
    """The first pass's result with new turns, all decided at its end."""
    if not len(heard.steps):
        return live
    first, second, vectors = _who_speaks(heard, settings, count)
    model, tick = fingerprint_of(voice_model_of(settings) or heard.encoder), heard.steps.tick_seconds
    names = _names(first, second, vectors, bank, model)
    events: list[Event] = [replace(each, decided_at=live.duration) for each in live.events if isinstance(each, Content)]
    events += _events(live, first, second, names, tick, round(turn_limits(settings, heard.encoder)[0] / tick))
    seconds = speaking_time(event for event in events if isinstance(event, Turn))
    sums = {name: np.zeros(vectors.shape[1]) for name in seconds}
    for name, vector in zip(names, vectors, strict=False):
        if name in sums:
            sums[name] += vector
    voiceprints = {name: Voiceprint(vector, seconds[name], model) for name, vector in sums.items()}
    return replace(live, events=tuple(sorted(events, key=_order)), voiceprints=voiceprints)
