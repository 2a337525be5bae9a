"""A stand-in for WhisperX's diarizer. It needs the `whisperx` extra."""

from collections.abc import Callable
from typing import Any

from ubmfast.audio.opening import Audio, is_file
from ubmfast.interop.pyannote import Pipeline

SAMPLE_RATE = 16000  # of WhisperX's arrays


class DiarizationPipeline:
    """WhisperX's own arguments are taken and ignored. Any others are those of `ubmfast.interop.pyannote.Pipeline`."""

    def __init__(
        self,
        model_name: object = None,
        token: object = None,
        device: object = None,
        cache_dir: object = None,
        *,
        use_auth_token: object = None,
        **options: Any,
    ) -> None:
        self.model = Pipeline(**{"overlap": False, **options})  # a word gets one speaker anyway

    def __call__(
        self,
        audio: Audio,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        return_embeddings: bool = False,
        progress_callback: Callable[[float], object] | None = None,
    ) -> Any:
        """The table that `assign_word_speakers` takes; with `return_embeddings`, that and a vector for each speaker."""
        import pandas as pd

        samples: Any = audio
        file = audio if is_file(audio) else {"waveform": samples[None], "sample_rate": SAMPLE_RATE}
        found = self.model(file, num_speakers, min_speakers, max_speakers)
        rows = [(*track, track[0].start, track[0].end) for track in found.itertracks(yield_label=True)]
        table = pd.DataFrame(rows, columns=["segment", "label", "speaker", "start", "end"])
        if progress_callback:
            progress_callback(100.0)
        if not return_embeddings:
            return table
        vectors = found.speaker_embeddings
        return table, None if vectors is None else dict(zip(found.labels(), vectors.tolist(), strict=True))
