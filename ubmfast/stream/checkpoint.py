"""A stream's state as a header and named arrays. The core says what it holds (src/stream/state.pxd)."""

from dataclasses import fields
from typing import Any, Protocol

from ubmfast.models.files import Model, answers_to, as_model, fingerprint, shipped_for
from ubmfast.native import core
from ubmfast.storage.archive import Arrays, FormatError
from ubmfast.storage.files import PathLike
from ubmfast.storage.packs import pack, unpack
from ubmfast.stream.events import key_of
from ubmfast.stream.migration import from_version_1
from ubmfast.stream.presets import BroadcastSettings, PaperSettings, PreciseSettings, Settings, plain

SETTINGS: dict[str, type[Settings]] = {"broadcast": BroadcastSettings, "paper": PaperSettings}
FOR_THE_CORE = (
    "kind",
    "version",
    "sample_rate",
    "channels",
    "frame_rate",
    "detector",
    "settings",
    "finished",
    "stages",
)


class Parts(Protocol):
    """What a `Segmenter` is made of."""

    settings: Settings
    model: Model
    _stream: "core.Stream"
    _names: dict[int, str]


def settings_of(header: dict[str, Any]) -> Settings:
    kind = PreciseSettings if header.get("voice_model") else SETTINGS[header["detector"]]
    known = {field.name for field in fields(kind)}  # the C library writes those of `precise` for `broadcast` too
    stored = header["settings"] | {"max_speakers": header["settings"].get("max_speakers") or None}  # C's 0 is "any"
    return kind(**{name: value for name, value in stored.items() if name in known})


def model_of(header: dict[str, Any], given: Model | PathLike | None) -> Model | None:
    """The model that was given, or else the shipped one that the state ran on."""
    return shipped_for(header["model"]) if given is None else as_model(given)


def capture(segmenter: Parts) -> tuple[dict[str, Any], Arrays]:
    header, arrays = unpack(segmenter._stream.save())
    names = [segmenter._names[key] for key in arrays.get("stages.roster.keys", ()) if key in segmenter._names]
    return header | {"settings": plain(segmenter.settings), "names": names}, arrays


def restore(segmenter: Parts, header: dict[str, Any], arrays: Arrays) -> None:
    """Put a capture into a new segmenter with the same layout and settings."""
    if not isinstance(segmenter.settings, SETTINGS[header["detector"]]):
        raise FormatError("this state was saved with another preset or latency")
    if not answers_to(segmenter.model, header["model"]):
        raise FormatError("this state was saved with another model")
    if header.get("version", 1) == 1:
        header, arrays = from_version_1(header, arrays, capture(segmenter)[1])
    try:
        models = {"model": fingerprint(segmenter.model), "voice_model": header.get("voice_model")}
        segmenter._stream.restore(pack({name: header[name] for name in FOR_THE_CORE} | models, arrays))
    except core.Mismatch as error:
        raise FormatError(str(error)) from None
    segmenter._names |= {key_of(name): name for name in header.get("names", ())}
