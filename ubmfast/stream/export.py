"""Models, banks and states as packs, which is how the C library takes them."""

from dataclasses import asdict

from ubmfast.models.files import Model, load_model
from ubmfast.models.mixture import Mixture
from ubmfast.speakers.gallery import Gallery
from ubmfast.storage.archive import VERSIONS, read_archive
from ubmfast.storage.files import PathLike
from ubmfast.stream.presets import PRESETS
from ubmfast.stream.segmenter import Segmenter


def model_pack(model: Model) -> bytes:
    if isinstance(model, Mixture):
        return model._description.packed(presets={name: asdict(PRESETS[name]) for name in ("lite", "paper")})
    return model._description.packed()


def export(path: PathLike, model: Model | PathLike | None = None) -> tuple[str, bytes]:
    """A stored file's kind, and its pack. A bank or a state of your own model needs that `model`."""
    with read_archive(path, "model, bank or state", *VERSIONS) as (header, _):
        kind: str = header["kind"]
    if kind == "bank":
        return kind, Gallery(path, model=model).packed()
    if kind == "state":
        return kind, bytes(Segmenter.load(path, model=model)._stream.save())
    return kind, model_pack(load_model(path))
