"""Named speakers: a file of voiceprints, and matching a voice against them. It knows nothing of audio."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.names import printable
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, as_model, fingerprint, shipped_model
from ubmfast.speakers.voiceprints import VOICE, Voiceprint, clarity, lengths
from ubmfast.storage.archive import FormatError, read_archive, write_archive
from ubmfast.storage.files import PathLike, sole_writer

THRESHOLD = 0.765
NOISE = 0.5  # seconds; see `clarity`
LEAST_SECONDS = 1.0  # of speech, to enrol
LONGEST_NAME = 200
# Joiners are kept where they may shape a script's letters or an emoji: after anything but Latin, Greek or Cyrillic.
INVISIBLE = (
    r"[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
    r"|(?<![^\x00-\u052f])[\u200c\u200d]+|[\u200c\u200d]+$"
)


@dataclass(frozen=True)
class Match:
    """`name` is None for a stranger. `score` is that of the closest speaker: near 1 for the same voice, 0 for any."""

    name: str | None
    score: float


def _clarity(sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Under two seconds a voice is too vague to name, so the allowance for its noise stops growing there."""
    return clarity(np.maximum(sizes, 2), NOISE)


def _tidy_name(name: str) -> str:
    """One spelling for names that look the same: composed accents, single spaces, and nothing invisible."""
    name = re.sub(INVISIBLE, "", name)
    return " ".join(unicodedata.normalize("NFC", name).split())


def rttm_field(text: str) -> str:
    """A name as RTTM, whose fields hold no spaces, must write it."""
    return printable(re.sub(r"\s", "_", text))


def new_name(name: str, others: Mapping[str, Voiceprint]) -> str:
    name = _tidy_name(name)
    if not 0 < len(name) <= LONGEST_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise ValueError(f"a name needs 1 to {LONGEST_NAME} characters, with no control codes")
    if re.fullmatch(r"unknown|<NA>|SPEAKER[_ ]\d+", name):
        raise ValueError(f"the name {name!r} is reserved")
    field = rttm_field(name)
    for other in others if "_" in field else ():
        if other != name and rttm_field(other) == field:
            raise ValueError(f"{name!r} and {other!r} would be one name in RTTM files")
    return name


class Gallery(Mapping[str, Voiceprint]):
    """Voiceprints by name. Each change is written at once, and merges with what other writers have done.

    The file must exist, unless `create` is set; it is then made by the first change.
    """

    def __init__(self, path: PathLike, *, create: bool = False, model: Model | PathLike | None = None) -> None:
        encoder = shipped_model("encoder") if model is None else as_model(model)
        if not isinstance(encoder, Encoder):
            raise ValueError("named speakers need the broadcast preset and its encoder")
        self.path, self.model, self._create = Path(path).absolute(), encoder, create
        self._adopt(self._read())

    def __getitem__(self, name: str) -> Voiceprint:
        return self._speakers[_tidy_name(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._speakers)

    def __len__(self) -> int:
        return len(self._speakers)

    def _add(self, name: str, voiceprint: Voiceprint) -> None:
        with self._changing() as speakers:
            if (name := new_name(name, speakers)) in speakers:
                voiceprint += speakers[name]
            if voiceprint.seconds < LEAST_SECONDS:
                heard = voiceprint.seconds
                raise ValueError(f"{heard:.1f} s of speech is too little to enrol; give ten seconds or more")
            speakers[name] = voiceprint

    def rename(self, old: str, new: str) -> None:
        with self._changing() as speakers:
            voiceprint = self._take(speakers, old)
            if (new := new_name(new, speakers)) in speakers:
                raise ValueError(f"{self.path}: there is already a speaker {new!r}")
            speakers[new] = voiceprint

    def forget(self, name: str) -> None:
        with self._changing() as speakers:
            self._take(speakers, name)

    def match(self, vector: NDArray[np.float64], threshold: float = THRESHOLD) -> Match:
        """The closest speaker by cosine, corrected for how ordinary each voice is, and how little of it was heard."""
        names, directions, crowdings, clarities = self._index
        if not names or not vector.any():
            return Match(None, 0.0)
        length = lengths(vector)
        cosines = directions @ (vector / length).astype(np.float32)
        scores = (cosines - crowdings - self.model.crowding(vector[None])) / (clarities * _clarity(length))
        best = int(scores.argmax())
        return Match(names[best] if scores[best] >= threshold else None, float(scores[best]))

    def name_of(self, vector: NDArray[np.float64]) -> str | None:
        return self.match(vector).name

    def check_model(self, model: str) -> None:
        if model != fingerprint(self.model):
            raise ValueError(f"{self.path}: this bank belongs to another model")

    def _take(self, speakers: dict[str, Voiceprint], name: str) -> Voiceprint:
        if _tidy_name(name) not in speakers:
            raise ValueError(f"{self.path}: there is no speaker {name!r}")
        return speakers.pop(_tidy_name(name))

    def _adopt(self, speakers: dict[str, Voiceprint]) -> None:
        vectors = np.reshape([voiceprint.vector for voiceprint in speakers.values()], (-1, VOICE))
        sizes = lengths(vectors)
        directions = (vectors / sizes[:, None]).astype(np.float32)
        self._speakers = speakers
        # One assignment, because streams on other threads may be reading it.
        self._index = list(speakers), directions, self.model.crowding(vectors), _clarity(sizes)

    def _read(self) -> dict[str, Voiceprint]:
        if self._create and not self.path.exists():
            return {}
        with read_archive(self.path, "speaker bank", "bank") as (header, arrays):
            if header["model"] != fingerprint(self.model):
                raise FormatError("this bank was made with another model; use that one, or enrol again in a new bank")
            names, vectors, seconds = header["names"], arrays["vectors"].astype(np.float64), arrays["seconds"]
            if vectors.shape != (len(set(map(_tidy_name, names))), VOICE) or not are_sound(vectors, seconds):
                raise ValueError("its voiceprints are not valid")
            rows = zip(names, vectors, seconds.tolist(), strict=True)
            return {name: Voiceprint(vector, heard, header["model"]) for name, vector, heard in rows}

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Voiceprint]]:
        """The speakers as the file holds them now, written back when the block ends without error."""
        with sole_writer(self.path):
            speakers = self._read()
            yield speakers
            speakers = dict(sorted(speakers.items()))
            arrays = {
                "vectors": np.reshape([voiceprint.vector for voiceprint in speakers.values()], (-1, VOICE)),
                "seconds": np.array([voiceprint.seconds for voiceprint in speakers.values()]),
            }
            write_archive(self.path, "bank", {"model": fingerprint(self.model), "names": list(speakers)}, arrays, 0o600)
            self._adopt(speakers)


def are_sound(vectors: NDArray[np.float64], seconds: NDArray[np.float64]) -> bool:
    return bool((np.abs(vectors) < 1e12).all() and ((seconds >= 0) & (seconds < 1e12)).all())
