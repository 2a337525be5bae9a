"""Segmenting a call that has one person on each channel."""

import math
from collections import defaultdict, deque
from dataclasses import astuple, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.audio.crosstalk import CrosstalkGate
from ubmfast.audio.pcm import check_format, shaped
from ubmfast.models.encoder import Encoder
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.storage.archive import Arrays, FormatError
from ubmfast.stream import checkpoint
from ubmfast.stream.events import Change, Event, Overlap, Speech, Turn, is_label, speaker_label
from ubmfast.stream.floor import Edge, Floor
from ubmfast.stream.presets import BroadcastSettings, PreciseSettings, Settings, turn_limits
from ubmfast.stream.segmenter import Segmenter

BATCH = 5  # frames of the gate that wait to be heard together, which keeps small pushes cheap
MOST_BATCHES = 200  # heard at once, which bounds the memory of a large push
SHORTEST_PAUSE, SHORTEST_SPEECH = 0.3, 0.16  # seconds, within a channel: room for a reply, and a reply
# Taken off the speech thresholds, in logits. With so short a pause, speech must start afresh at nearly every phrase.
LENIENCE = 1.25
LOUDEST = 1e10  # of a sample; a stream takes more for damage


class ChannelSegmenter:
    """A `Segmenter` that takes each channel for one person: channel 0 is SPEAKER_00, unless a bank names them.

    Each channel is cleared of the others' crosstalk, and has a `Segmenter` of its own that finds its speech. With
    `overlap`, one who speaks during another's turn is reported too. The other `options` are those of `Segmenter`.
    """

    def __init__(
        self,
        sample_rate: int = 16000,
        channels: int = 2,
        preset: str | Settings | None = None,
        *,
        overlap: bool = False,
        **options: Any,
    ) -> None:
        self.sample_rate, self.channels = check_format(sample_rate, channels)
        if self.channels < 2:
            raise ValueError("a speaker for each channel needs two channels or more, and this input has one")
        asked = Segmenter(self.sample_rate, 1, preset, **options)
        if not isinstance(asked.settings, BroadcastSettings) or not isinstance(asked.model, Encoder):
            raise ValueError("`lite` and `paper` cannot take a speaker for each channel")
        if asked.settings.max_speakers:
            raise ValueError("a speaker for each channel does not go with a number of speakers")
        self.settings, self.model, self.speakers = asked.settings, asked.model, asked.speakers
        self.overlap = overlap or asked.settings.overlap
        self._options: dict[str, Any] = options | {"model": self.model, "speakers": self.speakers, "latency": None}
        self.reset()

    def reset(self) -> None:
        """Start a new stream."""
        self._gate = CrosstalkGate(self.sample_rate, self.channels)
        self._floor = Floor(*turn_limits(self.settings, self.model))
        batch = BATCH * self._gate.frame_length
        # A channel's speech must be known this long before the events that depend on it are due.
        head_start = self._floor.min_pause + batch / self.sample_rate
        latency = max(2 if isinstance(self.settings, PreciseSettings) else 1, self.settings.latency - head_start)
        self._latency = latency + head_start
        usual = self.model.calibration
        settings = replace(
            self.settings, latency=latency, min_pause=SHORTEST_PAUSE, min_speech=SHORTEST_SPEECH, overlap=False
        )
        settings = replace(
            settings,
            speech_on=usual["speech_on"] - LENIENCE if settings.speech_on is None else settings.speech_on,
            speech_off=usual["speech_off"] - LENIENCE if settings.speech_off is None else settings.speech_off,
        )
        self._segmenters = [Segmenter(self.sample_rate, 1, settings, **self._options) for _ in range(self.channels)]
        self._waiting = np.zeros((self.channels, batch), np.float32)  # the samples since the last whole batch
        self._n_samples, self._finished = 0, False
        self._labels = [speaker_label(channel) for channel in range(self.channels)]
        self._votes = [defaultdict[str, float](float) for _ in self._labels]  # the seconds that were given each name
        self._uncounted = [deque[Turn]() for _ in self._labels]
        self._names = dict(zip(self._labels, self._labels, strict=True))

    @property
    def time(self) -> float:
        """Seconds pushed so far."""
        return self._n_samples / self.sample_rate

    @property
    def n_speakers(self) -> int:
        """How many channels have spoken."""
        return len(self.voiceprints)

    @property
    def voiceprints(self) -> dict[str, Voiceprint]:
        """The voice of each channel that has spoken, by its present name or label."""
        heard = zip(self._names.values(), (each.voiceprints.values() for each in self._segmenters), strict=True)
        return {name: reduce(add, voices) for name, voices in heard if voices}

    @property
    def hears_one_mix(self) -> bool:
        """Whether all channels have carried the same sound so far, so that they cannot be different people."""
        return self._gate.hears_one_mix

    def push(self, pcm: ArrayLike) -> list[Event]:
        """Take (samples, channels) of int16, int32, or floats in +-1, and return the events decided."""
        if self._finished:
            raise ValueError("this stream is finished; call reset() to start another")
        samples, batch = shaped(pcm, self.channels), self._waiting.shape[1]
        if samples.dtype.kind == "f" and samples.size and not np.abs(samples).max().item() <= LOUDEST:
            raise ValueError("the samples must be finite")
        scale = np.float32(2.0 ** (1 - 8 * samples.itemsize) if samples.dtype.kind == "i" else 1)
        while len(samples):
            n_waiting = self._n_samples % batch
            n_batches = min((n_waiting + len(samples)) // batch, MOST_BATCHES)
            tracks = self._waiting
            if n_batches > 1:
                tracks = np.empty((self.channels, n_batches * batch), np.float32)
                tracks[:, :n_waiting] = self._waiting[:, :n_waiting]
            n_taken = min(len(samples), tracks.shape[1] - n_waiting)
            np.multiply(samples[:n_taken].T, scale, out=tracks[:, n_waiting : n_waiting + n_taken])
            self._n_samples, samples = self._n_samples + n_taken, samples[n_taken:]
            if n_batches:
                self._hear(tracks)
        return self._decide(self.time - self._latency)

    def finish(self) -> list[Event]:
        """End the stream, and return the events that were still open. Under 0.1 s at its end may go unheard."""
        if not self._finished:
            self._finished = True
            for channel, segmenter in enumerate(self._segmenters):
                self._note(channel, segmenter.finish())
        return self._decide(math.inf)

    def _hear(self, tracks: NDArray[np.float32]) -> None:
        self._gate.silence_leaks(tracks)
        for channel, segmenter in enumerate(self._segmenters):
            self._note(channel, segmenter.push(tracks[channel]))

    def _note(self, channel: int, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, Speech):
                self._floor.add(Edge(event.time, event.active, channel))
            elif isinstance(event, Turn) and self.speakers is not None:
                self._uncounted[channel].append(event)

    def _count_votes(self, until: float) -> None:
        """A channel is called what most of its speech has been called, unless another has more right to that name."""
        if not any(turns and turns[0].end <= until for turns in self._uncounted):
            return
        for label, votes, turns in zip(self._labels, self._votes, self._uncounted, strict=True):
            while turns and turns[0].end <= until:
                turn = turns.popleft()
                votes[label if is_label(turn.speaker) else turn.speaker] += turn.duration
        self._elect()

    def _elect(self) -> None:
        for label, votes in zip(self._labels, self._votes, strict=True):
            name = max(votes, key=votes.__getitem__, default=label)
            is_theirs = max(self._votes, key=lambda others: others.get(name, 0)) is votes
            self._names[label] = name if is_theirs else label

    def _named(self, event: Event) -> Event:
        return (
            replace(event, speaker=self._names[event.speaker]) if isinstance(event, Change | Turn | Overlap) else event
        )

    def _decide(self, until: float) -> list[Event]:
        events = []
        for event in self._floor.decide(until):
            self._count_votes(event.decided_at)
            if self.overlap or not isinstance(event, Overlap):
                events.append(replace(self._named(event), decided_at=min(event.decided_at + self._latency, self.time)))
        self._count_votes(until)
        return events

    def capture(self) -> tuple[dict[str, Any], Arrays]:
        """The stream's state, as a header and arrays."""
        gate, arrays = self._gate.state()
        stored: dict[str, NDArray[Any]] = {"waiting": self._waiting.copy(), **arrays}
        headers = []
        for channel, segmenter in enumerate(self._segmenters):
            header, own = checkpoint.capture(segmenter)
            headers.append(header)
            stored |= {f"{channel}/{name}": array for name, array in own.items()}
        call = {"channels": headers, "gate": gate, "floor": self._floor.state(), "n_samples": self._n_samples}
        call |= {"finished": self._finished, "votes": [dict(votes) for votes in self._votes]}
        call["uncounted"] = [[astuple(turn) for turn in turns] for turns in self._uncounted]
        return {"sample_rate": self.sample_rate, "channels": self.channels, "call": call}, stored

    def restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        """Put a capture into a new segmenter with the same layout and settings."""
        if (call := header.get("call")) is None:
            raise FormatError("this state was saved without a speaker for each channel")
        for channel, (segmenter, own) in enumerate(zip(self._segmenters, call["channels"], strict=True)):
            theirs = {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{channel}/")}
            checkpoint.restore(segmenter, own, theirs)
        self._gate.restore(call["gate"], arrays)
        self._floor.restore(call["floor"])
        self._waiting[...], self._n_samples, self._finished = arrays["waiting"], call["n_samples"], call["finished"]

        def is_known(name: str) -> bool:  # the bank may have forgotten it since
            return is_label(name) or name in (self.speakers or ())

        for channel, (votes, turns) in enumerate(zip(call["votes"], call["uncounted"], strict=True)):
            self._votes[channel].update({name: seconds for name, seconds in votes.items() if is_known(name)})
            self._uncounted[channel].extend(Turn(*turn) for turn in turns if is_known(turn[2]))
        self._elect()

    def __reduce__(self) -> tuple[Any, ...]:
        new = partial(type(self), overlap=self.overlap, **self._options)
        return new, (self.sample_rate, self.channels, self.settings), self.capture()

    def __setstate__(self, captured: tuple[dict[str, Any], Arrays]) -> None:
        self.restore(*captured)
