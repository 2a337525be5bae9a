"""Model files, and the models that ship with the package."""

import hashlib
import os
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, overload

from ubmfast.features.frontend import FrontEnd
from ubmfast.models.encoder import Encoder, Layer
from ubmfast.models.mixture import Mixture
from ubmfast.storage.archive import Arrays, read_archive, write_archive
from ubmfast.storage.files import PathLike

Model = Mixture | Encoder
LAYER_ARRAYS = ("weights", "scale", "bias")


def describe(model: Model) -> tuple[str, dict[str, Any], Arrays]:
    """A model's kind, header and arrays, as its file holds them."""
    header: dict[str, Any] = {"front_end": asdict(model.front_end) if model.front_end else None}
    if isinstance(model, Mixture):
        return "ubm", header, {"weights": model.weights, "means": model.means, "variances": model.variances}
    header["voice_layer"], header["typical_crowding"] = model.voice_layer, model.typical_crowding
    header["layers"] = [
        {name: getattr(layer, name) for name in ("source", "lags", "skip", "relu")} for layer in model.layers
    ]
    arrays = {f"{name}{i}": getattr(layer, name) for i, layer in enumerate(model.layers) for name in LAYER_ARRAYS}
    return "encoder", header, {**arrays, "crowd": model.crowd}


@lru_cache(8)
def fingerprint(model: Model) -> str:
    """A hash of the model's arrays, by which a bank knows its model. Banks store it, so it must never change."""
    digest, arrays = hashlib.sha256(), describe(model)[2]
    for name in sorted(arrays):
        digest.update(arrays[name].astype(arrays[name].dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()


def save_model(model: Model, path: PathLike) -> None:
    write_archive(path, *describe(model))


def load_model(path: PathLike) -> Model:
    with read_archive(path, "model", "ubm", "encoder") as (header, arrays):
        if header["kind"] == "ubm":
            front_end = FrontEnd(**header["front_end"]) if header["front_end"] else None
            return Mixture(arrays["weights"], arrays["means"], arrays["variances"], front_end)
        layers = tuple(
            Layer(
                spec["source"],
                tuple(spec["lags"]),
                spec["skip"],
                spec["relu"],
                *(arrays[f"{name}{i}"] for name in LAYER_ARRAYS),
            )
            for i, spec in enumerate(header["layers"])
        )
        return Encoder(
            layers, header["voice_layer"], arrays["crowd"], header["typical_crowding"], FrontEnd(**header["front_end"])
        )


@overload
def shipped_model(name: Literal["ubm"]) -> Mixture: ...
@overload
def shipped_model(name: Literal["encoder"]) -> Encoder: ...
def shipped_model(name: str) -> Model:
    """A bundled model, loaded once."""
    return _load_shipped(name)


@cache
def _load_shipped(name: str) -> Model:
    return load_model(Path(__file__).with_name(f"{name}.npz"))


def as_model(model: Model | PathLike) -> Model:
    return load_model(model) if isinstance(model, str | os.PathLike) else model
