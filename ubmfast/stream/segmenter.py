"""Segmenting a stream."""

from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ubmfast.audio.pcm import check_format, tidy
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model
from ubmfast.models.mixture import as_frames
from ubmfast.native import core
from ubmfast.speakers.gallery import Gallery
from ubmfast.speakers.voiceprints import Voiceprint, fingerprint_of
from ubmfast.storage.archive import Arrays, blaming, read_archive, write_archive
from ubmfast.storage.files import PathLike
from ubmfast.stream import checkpoint
from ubmfast.stream.configuration import configure
from ubmfast.stream.events import Event, event_of, key_of, shown
from ubmfast.stream.presets import Settings, packed, voice_model_of
from ubmfast.voices.voice_model import VoiceModel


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
        voice_model: VoiceModel | PathLike | None = None,
        max_speakers: int | None = None,
        overlap: bool = False,
    ) -> None:
        self.sample_rate, self.channels = check_format(sample_rate, channels)
        self.settings, self.model, self.speakers = configure(
            preset, model, latency, speakers, voice_model=voice_model, max_speakers=max_speakers, overlap=overlap
        )
        self.voice_model = voice_model_of(self.settings)
        self.frame_rate = None if frame_rate is None else float(frame_rate)
        if self.frame_rate is not None and isinstance(self.model, Encoder):
            raise ValueError("frames need `lite` or `paper`, with a UBM that was trained on such frames")
        self.reset()

    def reset(self) -> None:
        """Start a new stream."""
        compiled, settings = self.model._description.compiled, packed(self.settings)
        host = self.voice_model.host if self.voice_model else None
        self._stream = core.Stream(compiled, settings, self.sample_rate, self.channels, self.frame_rate, host)
        self._stream.follow(self.speakers)
        self._names: dict[int, str] = {}  # the core knows a name by its key alone

    def save(self, path: PathLike) -> None:
        """Write the stream's state, atomically. It holds voiceprints and a little audio, so it is private."""
        write_archive(path, "state", *checkpoint.capture(self), 0o600)

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        model: Model | PathLike | None = None,
        speakers: Gallery | PathLike | None = None,
        voice_model: VoiceModel | PathLike | None = None,
    ) -> "Segmenter":
        """Go on from a saved state, with the same events as an unbroken run. A model of your own must be given."""
        with read_archive(path, "stream state", "state") as (header, arrays):
            layout = *check_format(header["sample_rate"], header["channels"]), checkpoint.settings_of(header)
            frame_rate = header.get("frame_rate") and float(header["frame_rate"])
            model = model or checkpoint.model_of(header, None)
        segmenter = cls(*layout, model=model, speakers=speakers, frame_rate=frame_rate, voice_model=voice_model)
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
        return self._stream.n_speakers

    @property
    def time(self) -> float:
        """Seconds pushed so far."""
        return self._stream.time

    @property
    def speaker(self) -> str | None:
        """The best guess at whose turn is open, or None if nobody is speaking."""
        return shown(now[0]) if (now := self._stream.speaking()) else None

    @property
    def voiceprints(self) -> dict[str, Voiceprint]:
        """The voices of the closed turns' most recent speakers, ready to enrol. The papers' presets have none."""
        heard, model = (
            sorted(self._stream.voiceprints(), key=lambda voice: voice[0]),
            fingerprint_of(self.voice_model or self.model),
        )
        if any(key < 0 and key not in self._names for _, key, _, _ in heard):  # as in a state that C has saved
            self._names |= {key_of(name): name for name in self.speakers or ()}
        return {
            shown(self._names.get(key, key)): Voiceprint(vector, seconds, model)
            for _, key, seconds, vector in heard
            if key >= 0 or key in self._names
        }

    def voiceprint_of(self, speaker: str) -> Voiceprint | None:
        """All that has been heard of a speaker, their open turn included."""
        closed, now = self.voiceprints.get(speaker), self._stream.speaking()
        if not now or shown(now[0]) != speaker or now[1] is None:
            return closed
        open_turn = Voiceprint(now[1], now[2], fingerprint_of(self.voice_model or self.model))
        return closed + open_turn if closed else open_turn

    def rename(self, speaker: str, name: str) -> None:
        """Show a speaker by a name in the stream's bank from now on, even where the voice alone would not earn it."""
        if self.speakers is None or name not in self.speakers:
            raise ValueError(f"this stream's bank has no speaker {name!r}")
        self._names[key_of(name)] = name
        self._stream.rename(key_of(speaker), key_of(name))

    def skip_labels(self, n: int) -> None:
        """Give no new speaker a number below `n`, as when a log already holds those."""
        self._stream.skip_labels(n)

    def push(self, pcm: ArrayLike, speech: ArrayLike | None = None) -> list[Event]:
        """Take (samples,) or (samples, channels) of int16, int32, or floats in +-1, and return the events decided.

        A stream of frames takes (n_frames, n_features), and optionally a flag for each that says it holds `speech`.
        """
        raw: list[Any] | None
        if self.frame_rate is not None:
            flags = None if speech is None else np.ascontiguousarray(speech, bool).reshape(-1).view(np.uint8)
            raw = self._stream.push_rows(as_frames(pcm), flags, None)
        elif speech is not None:
            raise ValueError("speech flags are for a stream of frames")
        elif (raw := self._stream.push(pcm)) is None:
            raw = self._stream.push(tidy(pcm, self.channels))
        return list(starmap(self._event, raw)) if raw else []

    def finish(self) -> list[Event]:
        """End the stream, and return the events that were still open."""
        return [self._event(*event) for event in self._stream.finish()]

    def _event(self, *raw: Any) -> Event:
        if isinstance(name := raw[3], str):
            self._names[key_of(name)] = name
        return event_of(*raw)
