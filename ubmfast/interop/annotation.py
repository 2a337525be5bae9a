"""A result as pyannote.core's annotation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyannote.core import Annotation, Segment

from ubmfast.recordings.result import Result
from ubmfast.speakers.gallery import rttm_field
from ubmfast.speakers.voiceprints import VOICE, lengths


class Diarization(Annotation):  # type: ignore[misc]
    """The `Annotation` that pyannote 3 returns, with the fields of what pyannote 4 returns in its place."""

    speaker_embeddings: NDArray[np.float32] | None = None  # unit rows, in the order of `labels()`

    @classmethod
    def of(cls, result: Result, uri: str | None) -> "Diarization":
        diarization = cls(uri)
        for track, turn in enumerate(result.turns):
            diarization[Segment(turn.start, turn.end), track] = turn.speaker
        if result.voiceprints or not result.turns:  # `lite` and `paper` have none
            voices = np.reshape([result.voiceprints[str(label)].vector for label in diarization.labels()], (-1, VOICE))
            diarization.speaker_embeddings = (voices / lengths(voices)[:, None]).astype(np.float32)
        return diarization

    @property
    def speaker_diarization(self) -> Annotation:
        return self

    @property
    def exclusive_speaker_diarization(self) -> Annotation:
        """The same, because turns never overlap."""
        return self

    def _without_spaces(self) -> Annotation:
        """pyannote refuses to write a name or a uri that holds a space, so it becomes `_`, as in ubmfast's own RTTM."""
        plain = Annotation(self.uri and rttm_field(str(self.uri)), self.modality)
        for segment, track, *_ in self.itertracks():
            plain[segment, track] = rttm_field(str(self[segment, track]))
        return plain

    def _iter_rttm(self) -> Iterator[str]:
        yield from self._without_spaces()._iter_rttm()

    def _iter_lab(self) -> Iterator[str]:
        yield from self._without_spaces()._iter_lab()

    def serialize(self) -> dict[str, list[dict[str, Any]]]:
        return {
            name: [
                {"start": round(segment.start, 3), "end": round(segment.end, 3), "speaker": self[segment, track]}
                for segment, track, *_ in self.itertracks()
            ]
            for name in ("diarization", "exclusive_diarization")
        }
