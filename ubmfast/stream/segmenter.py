"""Segmenting a stream."""

from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from ubmfast.audio.pcm import check_format, filter_bank, tidy
from ubmfast.features.frontend import analyser
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, as_model, fingerprint, shipped_model
from ubmfast.models.mixture import Mixture
from ubmfast.native import core
from ubmfast.recordings.bank import SpeakerBank
from ubmfast.speakers.roster import Roster
from ubmfast.speakers.voiceprints import Voiceprint
from ubmfast.storage.archive import Arrays, blaming, read_archive, write_archive
from ubmfast.storage.files import PathLike
from ubmfast.stream import checkpoint
from ubmfast.stream.events import Change, Event, Speech, Turn, speaker_label
from ubmfast.stream.presets import DEFAULT_PRESET, PRESETS, BroadcastSettings, Settings

CHANGE, SPEECH_ON, SPEECH_OFF, TURN = range(4)


def configure(
    preset: str | Settings | None,
    model: Model | PathLike | None,
    latency: float | None,
    speakers: SpeakerBank | PathLike | None,
) -> tuple[Settings, Model, SpeakerBank | None]:
    """Settings, a model and a bank that suit each other. A UBM with no preset named means `lite`."""
    model = None if model is None else as_model(model)
    if preset is None:
        preset = "lite" if isinstance(model, Mixture) else DEFAULT_PRESET
    settings = PRESETS.get(preset) if isinstance(preset, str) else preset
    if not isinstance(settings, Settings):
        raise ValueError(f"no preset {preset!r}; choose from {', '.join(PRESETS)}")
    if not isinstance(settings, BroadcastSettings):
        if isinstance(model, Encoder):
            raise ValueError("`lite` and `paper` need a UBM; an encoder is for the broadcast preset")
        if latency is not None or speakers is not None:
            raise ValueError("only the broadcast preset takes a latency or named speakers")
        return settings, model or shipped_model("ubm"), None
    if isinstance(model, Mixture):
        raise ValueError("the broadcast preset needs an encoder; a UBM is for `lite` and `paper`")
    bank = speakers if isinstance(speakers, SpeakerBank | None) else SpeakerBank(speakers, model=model)
    model = model or (shipped_model("encoder") if bank is None else bank.model)
    if bank is not None:
        bank.check_model(fingerprint(model))
    return settings if latency is None else replace(settings, latency=latency), model, bank


class Segmenter:
    """One stream. Push PCM as it comes; how it is cut into chunks never changes the events."""

    def __init__(
        self,
        sample_rate: int = 16000,
        channels: int = 1,
        preset: str | Settings | None = None,
        *,
        model: Model | PathLike | None = None,
        latency: float | None = None,
        speakers: SpeakerBank | PathLike | None = None,
    ) -> None:
        self.sample_rate, self.channels = check_format(sample_rate, channels)
        self.settings, self.model, self.speakers = configure(preset, model, latency, speakers)
        if self.model.front_end is None:
            raise ValueError("this model does not say how its frames are made, so it cannot take audio")
        self._front_end = self.model.front_end
        self._tick = self._front_end.hop_length * (2 if isinstance(self.model, Encoder) else 1)
        self._filters = filter_bank(self.sample_rate, self._front_end.sample_rate)
        self.reset()

    def reset(self) -> None:
        """Start a new stream."""
        detector: core.Detector
        self._roster = None
        if isinstance(self.model, Encoder):
            self._roster = Roster(fingerprint(self.model), None if self.speakers is None else self.speakers.name_of)
            detector = self.model._detector(self.settings)
        else:
            detector = core.PaperDetector(
                self.settings, self.model._scorer, self.model.covariance, self._front_end.frame_rate
            )
        self._stream = core.Stream(core.Converter(self.channels, self._filters), analyser(self._front_end), detector)
        self._finished = False

    def save(self, path: PathLike) -> None:
        """Write the stream's state, atomically. It holds voiceprints and a little audio, so it is private."""
        write_archive(path, "state", *checkpoint.capture(self), 0o600)

    @classmethod
    def load(
        cls, path: PathLike, *, model: Model | PathLike | None = None, speakers: SpeakerBank | PathLike | None = None
    ) -> "Segmenter":
        """Go on from a saved state, with the same events as an unbroken run. It needs the model that it ran on."""
        with read_archive(path, "stream state", "state") as (header, arrays):
            layout = *check_format(header["sample_rate"], header["channels"]), checkpoint.settings_of(header)
        segmenter = cls(*layout, model=model, speakers=speakers)
        with blaming(path, "stream state"):
            checkpoint.restore(segmenter, header, arrays)
        return segmenter

    def __reduce__(self) -> tuple[Any, ...]:
        new = partial(type(self), model=self.model, speakers=self.speakers)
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
        """Seconds of audio pushed so far."""
        return self._stream.n_samples / self.sample_rate

    @property
    def voiceprints(self) -> dict[str, Voiceprint]:
        """The voices of the closed turns' most recent speakers, ready to enrol. Only `broadcast` has them."""
        return dict(self._roster.voiceprints) if self._roster else {}

    def push(self, pcm: ArrayLike) -> list[Event]:
        """Take (samples,) or (samples, channels) of int16, int32, or floats in +-1, and return the events decided."""
        if self._finished:
            raise ValueError("this stream is finished; call reset() to start another")
        raw = self._stream.push(pcm)
        if raw is None:
            raw = self._stream.push(tidy(pcm, self.channels))
        return [self._event(*event) for event in raw] if raw else []

    def finish(self) -> list[Event]:
        """End the stream, and return the events that were still open."""
        if self._finished:
            return []
        raw = self._stream.finish()
        self._finished = True
        return [self._event(*event) for event in raw]

    def _event(
        self, kind: int, start: int, end: int, speaker: int, confidence: float, frames_heard: int, voices: bytes
    ) -> Event:
        front_end, now = self._front_end, self.time
        needed = (frames_heard - 1) * front_end.hop_length + front_end.frame_length
        if self._filters:
            needed = self._filters.samples_needed(needed)
        decided_at = now if self._finished else needed / self.sample_rate
        time, until = (min(now, tick * self._tick / front_end.sample_rate) for tick in (start, end))
        label, roster = speaker_label(speaker), self._roster
        if kind == TURN:
            return Turn(time, until, roster.turn(label, voices, until - time) if roster else label, decided_at)
        if kind == CHANGE:
            return Change(time, confidence, roster.change(label, voices) if roster else label, decided_at)
        return Speech(time, kind == SPEECH_ON, decided_at)
