"""Staying with one selection of audio, from one demuxer and connection to the next."""

from dataclasses import replace
from typing import Any

import av
from av.container import InputContainer

from ubmfast.audio.link import Link
from ubmfast.audio.origins import timing
from ubmfast.audio.programs import Choice, choose, listing, programmes
from ubmfast.audio.source import AudioError, Layout, Notice, Selection
from ubmfast.audio.timeline import Timeline, Timing

FILE_BLOCK = 1 << 17  # samples gathered at most, as a call for each packet would cost more than decoding it
LIVE_BLOCK = 1 << 13  # fewer for a feed, of which one process may hear many


class Tuner:
    def __init__(self, selection: Selection, layout: Layout | None = None) -> None:
        self.selection = selection
        self.timeline = Timeline(layout, selection.channel, FILE_BLOCK)
        self.stream: av.AudioStream | None = None
        self.programme: int | None = None
        self.fault: ValueError | None = None  # why there is no audio, if that is known
        self.n_frames = 0
        self.n_damaged = 0  # packets in a row
        self._known: Choice | None = None
        self._carried_as = ""

    def tune(self, container: InputContainer, link: Link) -> None:
        """Find the selection among a container's streams, or else the reason that it is not there."""
        found, streams = programmes(container), list(container.streams)
        self.stream = self.programme = self.fault = None
        try:
            programme, track = choose(found, self._within(link), self._known)
            if programme.tracks[track].codec_context is None:
                raise AudioError("there is no decoder for its audio")
        except ValueError as error:
            self.fault = error
        else:
            self.stream, self.programme, streams = programme.tracks[track], programme.number, programme.streams
            if programme.number is not None:
                if len(found) > 1 and self.selection.program is None and not self._known:
                    others = listing([each for each in found if each is not programme])
                    self.timeline.note(Notice("program", f"this is programme {programme}; there is also {others}"))
                self._known = Choice(programme.number, track, self._known.was_alone if self._known else len(found) == 1)
                self._note_carriage(f"PID {self.stream.id}, as {self.stream.codec_context.codec.canonical_name}")
        self._set_timing(timing(container, link, self.stream, streams), link)

    def _within(self, link: Link) -> Selection:
        if link.rendition is None:
            return self.selection
        if link.rendition != (self.selection.track or 0):
            raise ValueError("each track of an HLS feed needs a connection of its own")
        return replace(self.selection, track=None)

    def _note_carriage(self, carried_as: str) -> None:
        if self.n_frames and carried_as != self._carried_as:
            self.timeline.note(Notice("format", f"the audio is now on {carried_as}"))
        self._carried_as = carried_as

    def _set_timing(self, found: Timing, link: Link) -> None:
        timeline = self.timeline
        if timeline.timing.zero is not None and not link.is_live:  # a track that joins a recording later keeps its zero
            found = replace(found, zero=timeline.timing.zero)
        timeline.least_block = LIVE_BLOCK if link.is_live else FILE_BLOCK
        timeline.timing, timeline.live, timeline.paced = found, link.is_live, not link.segment

    def take(self, frames: list[av.AudioFrame], timestamps: list[float | None], packet: Any) -> None:
        try:
            for frame, timestamp in zip(frames, timestamps, strict=True):
                self.timeline.add(frame, timestamp, packet)
                self.n_frames += 1
                self.n_damaged = 0
        except ValueError as error:
            self.fault = error
            self.note_damage(str(error), packet)

    def note_damage(self, detail: str, packet: Any) -> None:
        """One notice for a run of bad packets. The next timestamp says how much was lost."""
        timeline = self.timeline
        if not self.n_damaged:
            timeline.note(Notice("corrupt", detail))
        if not self.n_frames and timeline.timing.zero is None and packet.pts is not None and not timeline.live:
            timeline.timing = replace(timeline.timing, zero=float(packet.pts * packet.time_base))
        self.n_damaged += 1

    def failure(self) -> ValueError:
        """Why an input that has ended gave no audio."""
        return self.fault or AudioError("the audio track holds no samples that can be decoded")
