"""A result as pyannote.core's annotation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyannote.core import Annotation, Segment

from ubmfast.recordings.result import Result
from ubmfast.speakers.gallery import rttm_field
from ubmfast.speakers.voiceprints import lengths

SECOND_VOICE = "overlap"  # how the names of their tracks begin


class Diarization(Annotation):  # type: ignore[misc]
    """The `Annotation` that pyannote 3 returns, with the fields of what pyannote 4 returns in its place."""

    speaker_embeddings: NDArray[np.float32] | None = None  # unit rows, in the order of `labels()`

    @classmethod
    def of(cls, result: Result, uri: str | None, width: int | None) -> "Diarization":
        """`width` is that of the voiceprints, or None for `lite` and `paper`, which have none."""
        diarization = cls(uri)
        for track, turn in enumerate(result.turns):
            diarization[Segment(turn.start, turn.end), track] = turn.speaker
        for track, overlap in enumerate(result.overlaps):
            diarization[Segment(overlap.start, overlap.end), f"{SECOND_VOICE}{track}"] = overlap.speaker
        if width:
            voices = np.zeros((len(diarization.labels()), width))
            for voice, label in zip(voices, map(str, diarization.labels()), strict=True):
                if label in result.voiceprints:  # one who only ever spoke over others has none
                    voice[:] = result.voiceprints[label].vector
            diarization.speaker_embeddings = (voices / lengths(voices)[:, None]).astype(np.float32)
        return diarization

    @property
    def speaker_diarization(self) -> Annotation:
        return self

    @property
    def exclusive_speaker_diarization(self) -> Annotation:
        """Without the second voices."""
        exclusive = type(self)(self.uri, self.modality)
        for segment, track, *_ in self.itertracks():
            if not str(track).startswith(SECOND_VOICE):
                exclusive[segment, track] = self[segment, track]
        return exclusive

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
                {"start": round(segment.start, 3), "end": round(segment.end, 3), "speaker": each[segment, track]}
                for segment, track, *_ in each.itertracks()
            ]
            for name, each in (("diarization", self), ("exclusive_diarization", self.exclusive_speaker_diarization))
        }
