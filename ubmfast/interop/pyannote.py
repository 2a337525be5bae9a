"""A stand-in for pyannote.audio's speaker diarization pipeline. It needs the `pyannote` extra."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ubmfast.audio.opening import is_file
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model
from ubmfast.recordings.whole import segment
from ubmfast.speakers.gallery import Gallery
from ubmfast.storage.files import PathLike, read_text
from ubmfast.stream.configuration import configure
from ubmfast.stream.presets import PreciseSettings, Settings, voice_model_of
from ubmfast.voices.voice_model import VoiceModel

if TYPE_CHECKING:
    from ubmfast.interop.annotation import Diarization


def _described(file: Any) -> Mapping[str, Any]:
    """The mapping form of any of pyannote's ways to give a file, with its `uri`."""
    described = file if isinstance(file, Mapping) else {"audio": os.fspath(file) if isinstance(file, Path) else file}
    if "waveform" not in described and not is_file(described.get("audio")):
        raise ValueError('give a path, a binary file, {"audio": path} or {"waveform": samples, "sample_rate": rate}')
    if "uri" in described:
        return described
    uri = "waveform" if "waveform" in described else "stream" if _is_open(described) else Path(described["audio"]).stem
    return {**described, "uri": uri}


def _pipeline_name(checkpoint: object, subfolder: str | None) -> str:
    """What a checkpoint calls its pipeline: the class in its configuration, or else its name on the hub."""
    if isinstance(checkpoint, Mapping):
        return str(checkpoint.get("pipeline", {}).get("name"))
    path = Path(str(checkpoint))
    path = path / (subfolder or "") / "config.yaml" if path.is_dir() else path
    if not (path.is_file() or path.suffix in (".yaml", ".yml")):
        return f"{checkpoint}/{subfolder}" if subfolder else str(checkpoint)
    return " ".join(re.findall(r"\bname:\s*(\S+)", read_text(path))) or str(path)


def _is_open(file: Mapping[str, Any]) -> bool:
    return hasattr(file.get("audio"), "read")


def _input(file: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `segment` that name the audio."""
    channel = None if file.get("channel") in ("downmix", "all") else file.get("channel")
    if not isinstance(channel, int | np.integer | None):
        raise ValueError(f"channel must be a number or 'downmix', not {channel!r}")
    if "waveform" not in file:
        return {"audio": file["audio"] if _is_open(file) else Path(file["audio"]), "channel": channel}
    waveform = file["waveform"]
    if hasattr(waveform, "detach"):  # a torch tensor, on any device
        waveform = waveform.detach().cpu()
        waveform = waveform.float() if waveform.is_floating_point() else waveform
    waveform = np.asarray(waveform)
    if waveform.ndim != 2 or len(waveform) > max(waveform.shape[1], 2) or "sample_rate" not in file:
        raise ValueError("a waveform must be (channels, samples), and come with its sample_rate")
    return {"audio": waveform.T, "sample_rate": file["sample_rate"], "channel": channel}


class Pipeline:
    """Called as pyannote's pipeline is. Its options are those of `ubmfast.segment`, and it makes the second pass.

    `overlap` is on by default for `precise`, as it is in pyannote.
    """

    def __init__(
        self,
        preset: str | Settings | None = None,
        *,
        model: Model | PathLike | None = None,
        speakers: Gallery | PathLike | None = None,
        voice_model: VoiceModel | PathLike | None = None,
        overlap: bool | None = None,
        overlap_model: PathLike | None = None,
        speaker_per_channel: bool = False,
    ) -> None:
        self.settings, self.model, self.speakers = configure(
            preset, model, None, speakers, voice_model=voice_model, overlap=overlap, overlap_model=overlap_model
        )
        if overlap is None and isinstance(self.settings, PreciseSettings):
            self.settings = replace(self.settings, overlap=True)
        self.speaker_per_channel = speaker_per_channel

    @classmethod
    def from_pretrained(
        cls, checkpoint: object = "speaker-diarization", *_: object, subfolder: str | None = None, **options: Any
    ) -> "Pipeline":
        """For a name on the hub or a configuration. It takes this class's options, and ignores pyannote's others."""
        name = _pipeline_name(checkpoint, subfolder)
        if not re.search("diarization|pyannote/.*(community|precision)-", name, re.IGNORECASE):
            raise ValueError(f"ubmfast stands in for speaker diarization only, and not for {name}")
        return cls(**{name: value for name, value in options.items() if name in signature(cls).parameters})

    def to(self, device: object) -> "Pipeline":
        """It runs on the CPU, whatever the device."""
        return self

    def cuda(self, device: object = None) -> "Pipeline":
        return self

    def __call__(
        self,
        file: Any,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        hook: Callable[..., object] | None = None,
        return_embeddings: bool = False,
        *,
        preload: bool = False,
    ) -> Any:
        """A `Diarization`; with `return_embeddings`, that and its embeddings; for a list, pairs of mapping and result.

        A mapping's `pipeline_kwargs` are arguments for that file alone. `preload` changes nothing: audio is read once.
        """
        arguments: dict[str, Any] = {"num_speakers": num_speakers, "min_speakers": min_speakers}
        arguments |= {"max_speakers": max_speakers, "hook": hook, "return_embeddings": return_embeddings}

        def apply(file: Mapping[str, Any]) -> Any:
            return self.apply(file, **{**arguments, **file.get("pipeline_kwargs", {})})

        if isinstance(file, list):
            return ((each, apply(each)) for each in list(map(_described, file)))
        return apply(_described(file))

    def apply(
        self,
        file: Any,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        hook: Callable[..., object] | None = None,
        return_embeddings: bool = False,
    ) -> Any:
        """The same for one file."""
        counts = {"num_speakers": num_speakers}  # which overrides the bounds, as in pyannote
        counts = counts if num_speakers else {"min_speakers": min_speakers, "max_speakers": max_speakers}
        diarization = self._diarize(_described(file), counts, hook or (lambda *_, **__: None))
        return (diarization, diarization.speaker_embeddings) if return_embeddings else diarization

    def _diarize(self, file: Mapping[str, Any], counts: dict[str, Any], hook: Callable[..., object]) -> "Diarization":
        from ubmfast.interop.annotation import Diarization

        audio = _input(file)
        hook("segmentation", None, file=file, total=1, completed=0)
        position = file["audio"].tell() if _is_open(file) and file["audio"].seekable() else None
        encoder = self.model if isinstance(self.model, Encoder) else None
        options: dict[str, Any] = {"offline": encoder is not None, "speaker_per_channel": self.speaker_per_channel}
        result = segment(preset=self.settings, model=self.model, speakers=self.speakers, **options, **audio, **counts)
        if position is not None:
            file["audio"].seek(position)
        voices = voice_model_of(self.settings) or encoder
        diarization = Diarization.of(result, file["uri"], voices.space.width if voices else None)
        hook("segmentation", diarization, file=file, total=1, completed=1)
        hook("embeddings", diarization.speaker_embeddings, file=file)
        return diarization
