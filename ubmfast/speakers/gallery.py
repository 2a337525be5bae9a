"""Named speakers: a file of voiceprints, and matching a voice against them. It knows nothing of audio."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.names import printable
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, answers_to, as_model, fingerprint, shipped_for, shipped_model
from ubmfast.models.mixture import as_float32
from ubmfast.native import core
from ubmfast.speakers.voiceprints import VOICE, Voiceprint
from ubmfast.storage.archive import FormatError, read_archive, write_archive
from ubmfast.storage.files import PathLike, sole_writer
from ubmfast.storage.packs import Arrays, pack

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
        if model is None and not (create and not Path(path).exists()):
            with read_archive(path, "speaker bank", "bank") as (header, _):
                model = shipped_for(header["model"])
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

    def save(self) -> None:
        """Write the file now, even if it holds nobody yet."""
        with self._changing():
            pass

    def refresh(self) -> None:
        """Take in what other processes have changed. Streams that were given this bank follow at once."""
        self._adopt(self._read())

    def match(
        self, vector: NDArray[np.float64], threshold: float | None = None, others: Sequence[NDArray[np.float64]] = ()
    ) -> Match:
        """The closest speaker, named only if they stand out from the rest, and from `others` of the same source."""
        bar = self.model.naming.threshold if threshold is None else threshold
        return Match(*self._bank.match(as_float32(vector), bar, as_float32(np.reshape(others, (-1, VOICE)))))

    def name_of(self, vector: NDArray[np.float64]) -> str | None:
        return self.match(vector).name

    def check_model(self, model: str) -> None:
        if not answers_to(self.model, model):
            raise ValueError(f"{self.path}: this bank belongs to another model")

    def packed(self) -> bytes:
        """The bank as the core takes it."""
        header, arrays = self._stored(self._speakers)
        return pack({"kind": "bank", "version": 1, **header}, arrays)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_bank"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._adopt(self._speakers)

    def _take(self, speakers: dict[str, Voiceprint], name: str) -> Voiceprint:
        if _tidy_name(name) not in speakers:
            raise ValueError(f"{self.path}: there is no speaker {name!r}")
        return speakers.pop(_tidy_name(name))

    def _adopt(self, speakers: dict[str, Voiceprint]) -> None:
        self._speakers = speakers
        # Streams, on any thread, look at this before they name anyone.
        self._bank = core.Bank(self.model.space, self.packed(), fingerprint(self.model).encode())

    def _stored(self, speakers: dict[str, Voiceprint]) -> tuple[dict[str, object], Arrays]:
        arrays = {
            "vectors": np.array([heard.vector for heard in speakers.values()], np.float64).reshape(-1, VOICE),
            "seconds": np.array([heard.seconds for heard in speakers.values()], np.float64),
        }
        return {"model": fingerprint(self.model), "names": list(speakers)}, arrays

    def _read(self) -> dict[str, Voiceprint]:
        if self._create and not self.path.exists():
            return {}
        with read_archive(self.path, "speaker bank", "bank") as (header, arrays):
            if not answers_to(self.model, header["model"]):
                raise FormatError("this bank was made with another model; use that one, or enrol again in a new bank")
            names, vectors, seconds = header["names"], arrays["vectors"].astype(np.float64), arrays["seconds"]
            if vectors.shape != (len(set(map(_tidy_name, names))), VOICE) or not are_sound(vectors, seconds):
                raise ValueError("its voiceprints are not valid")
            rows = zip(names, vectors, seconds.tolist(), strict=True)
            return {name: Voiceprint(vector, heard, fingerprint(self.model)) for name, vector, heard in rows}

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Voiceprint]]:
        """The speakers as the file holds them now, written back when the block ends without error."""
        with sole_writer(self.path):
            speakers = self._read()
            yield speakers
            speakers = dict(sorted(speakers.items()))
            write_archive(self.path, "bank", *self._stored(speakers), 0o600)
            self._adopt(speakers)


def are_sound(vectors: NDArray[np.float64], seconds: NDArray[np.float64]) -> bool:
    return bool((np.abs(vectors) < 1e12).all() and ((seconds >= 0) & (seconds < 1e12)).all())
