"""A stand-in for pyannote.audio's speaker diarization pipeline. It needs the `pyannote` extra."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ubmfast.audio.opening import is_file
from ubmfast.models.files import Model
from ubmfast.recordings.whole import segment
from ubmfast.speakers.gallery import Gallery
from ubmfast.storage.files import PathLike
from ubmfast.stream.configuration import configure
from ubmfast.stream.presets import BroadcastSettings, Settings

if TYPE_CHECKING:
    from ubmfast.interop.annotation import Diarization


def _described(file: Any) -> Mapping[str, Any]:
    """The mapping form of any of pyannote's ways to give a file."""
    described = file if isinstance(file, Mapping) else {"audio": file}
    if "waveform" not in described and not is_file(described.get("audio")):
        raise ValueError('give a path, a binary file, {"audio": path} or {"waveform": samples, "sample_rate": rate}')
    return described


def _is_open(file: Mapping[str, Any]) -> bool:
    return hasattr(file.get("audio"), "read")


def _input(file: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The default uri, and the arguments of `segment` that name the audio."""
    channel = None if file.get("channel") in ("downmix", "all") else file.get("channel")
    if not isinstance(channel, int | np.integer | None):
        raise ValueError(f"channel must be a number or 'downmix', not {channel!r}")
    if "waveform" not in file:
        audio = file["audio"] if _is_open(file) else Path(file["audio"])
        return "stream" if _is_open(file) else audio.stem, {"audio": audio, "channel": channel}
    waveform = file["waveform"]
    if hasattr(waveform, "detach"):  # a torch tensor, on any device
        waveform = waveform.detach().cpu()
        waveform = waveform.float() if waveform.is_floating_point() else waveform
    waveform = np.asarray(waveform)
    if waveform.ndim != 2 or len(waveform) > max(waveform.shape[1], 2) or "sample_rate" not in file:
        raise ValueError("a waveform must be (channels, samples), and come with its sample_rate")
    return "waveform", {"audio": waveform.T, "sample_rate": file["sample_rate"], "channel": channel}


class Pipeline:
    """Called as pyannote's pipeline is. Its options are those of `ubmfast.segment`, and it makes the second pass."""

    def __init__(
        self,
        preset: str | Settings | None = None,
        *,
        model: Model | PathLike | None = None,
        speakers: Gallery | PathLike | None = None,
    ) -> None:
        self.settings, self.model, self.speakers = configure(preset, model, None, speakers)

    @classmethod
    def from_pretrained(cls, checkpoint: object = "speaker-diarization", *_: object, **__: object) -> "Pipeline":
        """The default pipeline. Nothing is downloaded, so a token or a revision is ignored."""
        if "diarization" not in str(checkpoint):
            raise ValueError(f"ubmfast stands in for speaker diarization only, and not for {checkpoint}")
        return cls()

    def to(self, device: object) -> "Pipeline":
        """It runs on the CPU, whatever the device."""
        return self

    def __call__(
        self,
        file: Any,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        hook: Callable[..., object] | None = None,
        return_embeddings: bool = False,
    ) -> Any:
        """A `Diarization`; with `return_embeddings`, that and its embeddings; for a list, pairs of file and result."""
        counts = {"num_speakers": num_speakers}  # which overrides the bounds, as in pyannote
        counts = counts if num_speakers else {"min_speakers": min_speakers, "max_speakers": max_speakers}

        def apply(file: Any) -> Any:
            diarization = self._diarize(_described(file), counts, hook or (lambda *_, **__: None))
            return (diarization, diarization.speaker_embeddings) if return_embeddings else diarization

        return ((each, apply(each)) for each in file) if isinstance(file, list) else apply(file)

    def _diarize(self, file: Mapping[str, Any], counts: dict[str, Any], hook: Callable[..., object]) -> "Diarization":
        from ubmfast.interop.annotation import Diarization

        uri, audio = _input(file)
        hook("segmentation", None, file=file, total=1, completed=0)
        position = file["audio"].tell() if _is_open(file) and file["audio"].seekable() else None
        offline = isinstance(self.settings, BroadcastSettings)
        result = segment(
            preset=self.settings, model=self.model, speakers=self.speakers, offline=offline, **audio, **counts
        )
        if position is not None:
            file["audio"].seek(position)
        diarization = Diarization.of(result, file.get("uri", uri))
        hook("segmentation", diarization, file=file, total=1, completed=1)
        hook("embeddings", diarization.speaker_embeddings, file=file)
        return diarization
