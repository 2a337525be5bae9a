"""Named speakers: a file of voiceprints, and matching a voice against them. It knows nothing of audio."""

import logging
import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ubmfast.audio.names import printable
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, answers_to, as_model, fingerprint, shipped_for, shipped_model
from ubmfast.models.mixture import as_float32
from ubmfast.native import core
from ubmfast.speakers.storing import People, as_stored, from_stored
from ubmfast.speakers.voiceprints import Voiceprint, fingerprint_of
from ubmfast.storage.archive import FormatError, read_archive, write_archive
from ubmfast.storage.files import PathLike, sole_writer
from ubmfast.storage.packs import pack
from ubmfast.voices.voice_model import VoiceModel, load_voice_model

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


def new_name(name: str, others: Iterable[str]) -> str:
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

    A person has a voiceprint from the bank's encoder, and may have one from each of any voice models. The mapping
    gives those of `voice_model` if the bank is opened for `precise`, and otherwise the encoder's. One that is
    missing is zeros. The file must exist, unless `create` is set; it is then made by the first change.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        create: bool = False,
        model: Model | PathLike | None = None,
        preset: str | None = None,
        voice_model: VoiceModel | PathLike | None = None,
    ) -> None:
        if model is None and not (create and not Path(path).exists()):
            with read_archive(path, "speaker bank", "bank") as (header, _):
                model = shipped_for(header["model"])
        encoder = shipped_model("encoder") if model is None else as_model(model)
        if not isinstance(encoder, Encoder) or preset not in (None, "broadcast", "precise"):
            raise ValueError("named speakers need the broadcast preset and its encoder, or the precise preset")
        if preset == "broadcast" and voice_model is not None:
            raise ValueError("only the precise preset takes a voice model")
        self.path, self.model, self._create = Path(path).absolute(), encoder, create
        self.voice_model = load_voice_model(voice_model) if preset == "precise" or voice_model is not None else None
        self._shown = fingerprint_of(self.voice_model or encoder)
        self._models: dict[str, Encoder | VoiceModel] = {fingerprint(encoder): encoder}
        self._people: People = {}
        self._lock = threading.RLock()
        self.refresh()
        if self.voice_model:
            self.use(self.voice_model)

    def __getitem__(self, name: str) -> Voiceprint:
        blank = Voiceprint(np.zeros(self.space.width), 0.0, self._shown)
        return self._people[_tidy_name(name)].get(self._shown, blank)

    def __iter__(self) -> Iterator[str]:
        return iter(self._people)

    def __len__(self) -> int:
        return len(self._people)

    @property
    def space(self) -> "core.VoiceSpace":
        """How the mapping's voiceprints are compared."""
        return (self.voice_model or self.model).space

    def use(self, voice_model: VoiceModel) -> None:
        """Match this model's voiceprints too."""
        with self._lock:
            if voice_model.fingerprint in self._models:
                return
            self._models = self._models | {voice_model.fingerprint: voice_model}
            self._adopt(self._people)
        if unheard := [name for name, heard in self._people.items() if voice_model.fingerprint not in heard]:
            logging.getLogger("ubmfast").warning(
                "ubmfast: %s: `precise` cannot name %s until they are enrolled with its voice model",
                self.path,
                ", ".join(unheard[:5]) + f" or {len(unheard) - 5} others" * (len(unheard) > 5),
            )

    def _add_all(self, added: Mapping[str, list[Voiceprint]]) -> None:
        with self._changing() as people:
            for name, voiceprints in added.items():
                person = people.setdefault(new_name(name, people), {})
                _extend(person, voiceprints)
                if (heard := min(person[voiceprint.model].seconds for voiceprint in voiceprints)) < LEAST_SECONDS:
                    raise ValueError(f"{heard:.1f} s of speech is too little to enrol; give ten seconds or more")

    def rename(self, old: str, new: str) -> None:
        with self._changing() as people:
            person = self._take(people, old)
            if (new := new_name(new, people)) in people:
                raise ValueError(f"{self.path}: there is already a speaker {new!r}")
            people[new] = person

    def merge(self, gone: str, kept: str) -> None:
        """Two names were one person: `kept` takes in the voiceprints of `gone`, who is forgotten."""
        if _tidy_name(gone) == _tidy_name(kept):
            raise ValueError("merging needs two different speakers")
        with self._changing() as people:
            person = people[_tidy_name(kept)] = self._take(people, kept)
            _extend(person, self._take(people, gone).values())

    def forget(self, name: str) -> None:
        with self._changing() as people:
            self._take(people, name)

    def save(self) -> None:
        """Write the file now, even if it holds nobody yet."""
        with self._changing():
            pass

    def refresh(self) -> None:
        """Take in what other processes have changed. Streams that were given this bank follow at once."""
        with self._lock:
            self._adopt(self._read())

    def match(
        self, vector: ArrayLike, threshold: float | None = None, others: ArrayLike = (), model: str | None = None
    ) -> Match:
        """The closest speaker, who is named only if they stand out from the rest, and from `others` heard beside them.

        `model` is the fingerprint of the vectors' model, if it is not the mapping's.
        """
        model = model or self._shown
        space = self._models[model].space
        bar, rivals = space.threshold if threshold is None else threshold, np.reshape(others, (-1, space.width))
        return Match(*self._banks[model.encode()].match(as_float32(vector), bar, as_float32(rivals)))

    def check_model(self, model: str) -> str:
        """Its fingerprint as this bank has it."""
        if model not in self._models and not answers_to(self.model, model):
            raise ValueError(f"{self.path}: this bank belongs to another model")
        return model if model in self._models else fingerprint(self.model)

    def packed(self) -> bytes:
        """The bank as the core takes it."""
        widths = {name: model.space.width for name, model in self._models.items()}
        header, arrays = as_stored(self._people, fingerprint(self.model), widths)
        return pack({"kind": "bank", **header, "version": 1}, arrays)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_banks", "_lock")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.RLock())
        self._adopt(self._people)

    def _take(self, people: People, name: str) -> dict[str, Voiceprint]:
        if _tidy_name(name) not in people:
            raise ValueError(f"{self.path}: there is no speaker {name!r}")
        return people.pop(_tidy_name(name))

    def _adopt(self, people: People) -> None:
        self._people = people
        packed, names = self.packed(), [(name.encode(), model.space) for name, model in self._models.items()]
        # Streams, on any thread, look at this before they name anyone.
        self._banks = {name: core.Bank(space, packed, name) for name, space in names}

    def _read(self) -> People:
        if self._create and not self.path.exists():
            return {}
        with read_archive(self.path, "speaker bank", "bank") as (header, arrays):
            if not answers_to(self.model, header["model"]):
                raise FormatError(
                    "this bank was made with another model than the one given, or than the stream's state has; "
                    "use its model, start a new state, or enrol again in a new bank"
                )
            people: People = {}
            for name, person in from_stored(header, arrays, fingerprint(self.model)).items():
                # 0.1.0 kept invisible characters, so two of its names may be one now.
                _extend(people.setdefault(_tidy_name(name) or ascii(name), {}), person.values())
            return people

    @contextmanager
    def _changing(self) -> Iterator[People]:
        """The people as the file holds them now, written back when the block ends without error."""
        with self._lock, sole_writer(self.path):
            people = self._read()
            yield people
            people = dict(sorted(people.items()))
            write_archive(self.path, "bank", *as_stored(people, fingerprint(self.model), {}), 0o600)
            self._adopt(people)


def _extend(person: dict[str, Voiceprint], voiceprints: Iterable[Voiceprint]) -> None:
    for heard in voiceprints:
        person[heard.model] = person[heard.model] + heard if heard.model in person else heard
