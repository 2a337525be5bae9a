"""Model files, and the models that ship with the package."""

import logging
import os
from functools import cache
from pathlib import Path
from typing import Any, Literal, overload

from ubmfast.features.frontend import FrontEnd
from ubmfast.models.encoder import LAYER_ARRAYS, STATED, Encoder, Layer, Levelling
from ubmfast.models.mixture import Mixture
from ubmfast.models.naming import Naming
from ubmfast.storage.archive import Arrays, read_archive, write_archive
from ubmfast.storage.files import PathLike

Model = Mixture | Encoder
# The default comes first. Earlier ones stay for the banks and states that were made with them.
ENCODERS = ("encoder-2", "encoder-1")


def fingerprint(model: Model) -> str:
    return model._description.fingerprint


def answers_to(model: Model, stored: str) -> bool:
    """Whether a fingerprint that a file holds is this model's."""
    return model._description.answers_to(stored)


def save_model(model: Model, path: PathLike) -> None:
    description = model._description
    write_archive(path, description.kind, description.header, description.arrays)


def _encoder(header: dict[str, Any], arrays: Arrays) -> Encoder:
    layers = tuple(
        Layer(**facts | {"lags": tuple(facts["lags"])} | {name: arrays[f"{name}{i}"] for name in LAYER_ARRAYS})
        for i, facts in enumerate(header["layers"])
    )
    stated = {}
    if header["version"] > 1:
        stated = {name: header[name] for name in (*STATED, "calibration")}
        stated |= {"levelling": Levelling(**header["levelling"]), "naming": Naming(**header["naming"])}
    front_end = FrontEnd(**header["front_end"])
    return Encoder(layers, header["voice_layer"], arrays["crowd"], header["typical_crowding"], front_end, **stated)


def load_model(path: PathLike) -> Model:
    with read_archive(path, "model", "ubm", "encoder") as (header, arrays):
        if header["kind"] == "encoder":
            return _encoder(header, arrays)
        front_end = FrontEnd(**header["front_end"]) if header["front_end"] else None
        return Mixture(arrays["weights"], arrays["means"], arrays["variances"], front_end)


def shipped_file(name: str) -> Path:
    """They are packs, so that the C library can hold the very same bytes."""
    return Path(__file__).with_name(f"{ENCODERS[0] if name == 'encoder' else name}.pack")


@overload
def shipped_model(name: Literal["ubm"]) -> Mixture: ...
@overload
def shipped_model(name: Literal["encoder", "encoder-1"]) -> Encoder: ...
def shipped_model(name: str) -> Model:
    """A bundled model, loaded once."""
    return _load_once(shipped_file(name))


@cache
def _load_once(path: Path) -> Model:
    return load_model(path)


@cache
def shipped_for(stored: str) -> Model | None:
    """The bundled model that a bank or a state was made with, if any was."""
    for name in (ENCODERS[0], "ubm", *ENCODERS[1:]):
        if answers_to(model := _load_once(shipped_file(name)), stored):
            if name in ENCODERS[1:]:
                _recommend_the_default()
            return model
    return None


@cache
def _recommend_the_default() -> None:
    logging.getLogger("ubmfast").warning(
        "ubmfast: this bank or state was made with the model of 0.1.0, so that model is used. The default model hears "
        "quiet voices and ignores songs. To move to it, enrol the speakers in a new bank, and start a new state."
    )


def as_model(model: Model | PathLike) -> Model:
    return load_model(model) if isinstance(model, str | os.PathLike) else model
