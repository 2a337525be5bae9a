"""Segmenting a stream."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ubmfast.audio.pcm import check_format, filter_bank, tidy
from ubmfast.features.extraction import analyser
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, fingerprint
from ubmfast.models.mixture import Mixture, as_frames
from ubmfast.native import core
from ubmfast.speakers.gallery import Gallery
from ubmfast.speakers.roster import Roster
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.storage.archive import Arrays, blaming, read_archive, write_archive
from ubmfast.storage.files import PathLike
from ubmfast.stream import checkpoint
from ubmfast.stream.configuration import configure
from ubmfast.stream.events import Change, Event, Speech, Turn, speaker_label
from ubmfast.stream.presets import Settings

CHANGE, SPEECH_START, SPEECH_END, TURN = range(4)  # the kinds of ubmfast/capi.pxd
LOWEST_FRAME_RATE, HIGHEST_FRAME_RATE = 2, 2000


class Segmenter:
    """One stream. Push PCM as it comes; how it is cut into chunks never changes the events.

    With a `frame_rate` it takes any front end's frames in place of PCM, and `model` is a UBM of such frames.
    """

    def __init__(
        self,
        sample_rate: int = 16000,
        channels: int = 1,
        preset: str | Settings | None = None,
        *,
        model: Model | PathLike | None = None,
        latency: float | None = None,
        speakers: Gallery | PathLike | None = None,
        frame_rate: float | None = None,
    ) -> None:
        self.sample_rate, self.channels = check_format(sample_rate, channels)
        self.settings, self.model, self.speakers = configure(preset, model, latency, speakers)
        self.frame_rate = None if frame_rate is None else float(frame_rate)
        if self.frame_rate is not None and not LOWEST_FRAME_RATE <= self.frame_rate <= HIGHEST_FRAME_RATE:
            raise ValueError(f"the frame rate must be from {LOWEST_FRAME_RATE} to {HIGHEST_FRAME_RATE} a second")
        self.reset()

    def reset(self) -> None:
        """Start a new stream."""
        self._stream: core.Stream = self._new_stream()
        namer = None if self.speakers is None else self.speakers.name_of
        self._roster = Roster(fingerprint(self.model), namer) if isinstance(self.model, Encoder) else None

    def _new_stream(self) -> "core.Stream":
        model, front_end = self.model, self.model.front_end
        if self.frame_rate is not None:
            if not isinstance(model, Mixture):
                raise ValueError("frames need `lite` or `paper`, with a UBM that was trained on such frames")
            return core.FrameStream(model._detector(self.settings, self.frame_rate), self.frame_rate)
        if front_end is None:
            raise ValueError("this model does not say how its frames are made; push frames, with their frame_rate")
        converter = core.Converter(self.channels, filter_bank(self.sample_rate, front_end.sample_rate))
        detector = model._detector(self.settings, front_end.frame_rate)
        return core.SampleStream(converter, analyser(front_end), detector, self.sample_rate, front_end.sample_rate)

    def save(self, path: PathLike) -> None:
        """Write the stream's state, atomically. It holds voiceprints and a little audio, so it is private."""
        write_archive(path, "state", *checkpoint.capture(self), 0o600)

    @classmethod
    def load(
        cls, path: PathLike, *, model: Model | PathLike | None = None, speakers: Gallery | PathLike | None = None
    ) -> "Segmenter":
        """Go on from a saved state, with the same events as an unbroken run. It needs the model that it ran on."""
        with read_archive(path, "stream state", "state") as (header, arrays):
            layout = *check_format(header["sample_rate"], header["channels"]), checkpoint.settings_of(header)
            frame_rate = header.get("frame_rate") and float(header["frame_rate"])
        segmenter = cls(*layout, model=model, speakers=speakers, frame_rate=frame_rate)
        with blaming(path, "stream state"):
            checkpoint.restore(segmenter, header, arrays)
        return segmenter

    def __reduce__(self) -> tuple[Any, ...]:
        new = partial(type(self), model=self.model, speakers=self.speakers, frame_rate=self.frame_rate)
        return new, (self.sample_rate, self.channels, self.settings), checkpoint.capture(self)

    def __setstate__(self, captured: tuple[dict[str, Any], Arrays]) -> None:
        checkpoint.restore(self, *captured)

    @property
    def n_speakers(self) -> int:
        """How many voices the stream remembers, besides a new one that is still speaking."""
        speakers = self._stream.stages.get("speakers")
        return speakers.state["n_slots"] - 1 if speakers else 0

    @property
    def time(self) -> float:
        """Seconds pushed so far."""
        return self._stream.time

    @property
    def voiceprints(self) -> dict[str, Voiceprint]:
        """The voices of the closed turns' most recent speakers, ready to enrol. Only `broadcast` has them."""
        return dict(self._roster.voiceprints) if self._roster else {}

    def push(self, pcm: ArrayLike, speech: ArrayLike | None = None) -> list[Event]:
        """Take (samples,) or (samples, channels) of int16, int32, or floats in +-1, and return the events decided.

        A stream of frames takes (n_frames, n_features), and optionally a flag for each that says it holds `speech`.
        """
        stream: Any = self._stream
        if self.frame_rate is not None:
            flags = None if speech is None else np.ascontiguousarray(speech, bool).reshape(-1).view(np.uint8)
            raw = stream.push(as_frames(pcm), flags)
        elif speech is not None:
            raise ValueError("speech flags are for a stream of frames")
        elif (raw := stream.push(pcm)) is None:
            raw = stream.push(tidy(pcm, self.channels))
        return [self._event(*event) for event in raw] if raw else []

    def finish(self) -> list[Event]:
        """End the stream, and return the events that were still open."""
        return [self._event(*event) for event in self._stream.finish()]

    def _event(
        self, kind: int, start: float, end: float, speaker: int, confidence: float, decided_at: float, voices: bytes
    ) -> Event:
        label, roster = speaker_label(speaker), self._roster
        if kind == TURN:
            return Turn(start, end, roster.turn(label, voices, end - start) if roster else label, decided_at)
        if kind == CHANGE:
            return Change(start, confidence, roster.change(label, voices) if roster else label, decided_at)
        return Speech(start, kind == SPEECH_START, decided_at)
