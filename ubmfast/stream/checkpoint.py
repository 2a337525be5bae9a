"""A stream's state as a header and named arrays, for files and for pickle."""

from dataclasses import asdict
from typing import Any, Protocol

import numpy as np

from ubmfast.models.files import Model, fingerprint
from ubmfast.native import core
from ubmfast.speakers.gallery import Gallery
from ubmfast.speakers.roster import Roster
from ubmfast.speakers.voiceprints import VOICE, Voiceprint
from ubmfast.storage.archive import Arrays, FormatError
from ubmfast.stream.presets import BroadcastSettings, PaperSettings, Settings

SETTINGS: dict[str, type[Settings]] = {"broadcast": BroadcastSettings, "paper": PaperSettings}
SHAPING = ("latency", "window", "step", "window_steps", "reliable_share", "history", "peak_reach", "exact_adaptation")


class Parts(Protocol):
    """What a `Segmenter` is made of."""

    sample_rate: int
    channels: int
    frame_rate: float | None
    settings: Settings
    model: Model
    speakers: Gallery | None
    _stream: "core.Stream"
    _roster: Roster | None


def settings_of(header: dict[str, Any]) -> Settings:
    return SETTINGS[header["detector"]](**header["settings"])


def capture(segmenter: Parts) -> tuple[dict[str, Any], Arrays]:
    snapshots = segmenter._stream.snapshot()
    header = {
        "sample_rate": segmenter.sample_rate,
        "channels": segmenter.channels,
        "frame_rate": segmenter.frame_rate,
        "detector": next(name for name, kind in SETTINGS.items() if isinstance(segmenter.settings, kind)),
        "settings": asdict(segmenter.settings),
        "model": fingerprint(segmenter.model),
        "finished": segmenter._stream.finished,
        "stages": {stage: state for stage, (state, _) in snapshots.items()},
    }
    arrays = {f"{stage}.{name}": array for stage, (_, named) in snapshots.items() for name, array in named.items()}
    if roster := segmenter._roster:
        seconds = {name: voiceprint.seconds for name, voiceprint in roster.voiceprints.items()}
        header["roster"] = {"seconds": seconds, "shown_as": dict(roster.shown_as), "run_name": roster.run_name}
        arrays["roster.vectors"] = np.reshape(
            [voiceprint.vector for voiceprint in roster.voiceprints.values()], (-1, VOICE)
        )
    return header, arrays


def restore(segmenter: Parts, header: dict[str, Any], arrays: Arrays) -> None:
    """Put a capture into a new segmenter with the same layout and settings."""
    if header["model"] != fingerprint(segmenter.model):
        raise FormatError("this state was saved with another model")
    saved = settings_of(header)  # thresholds may differ, as after an upgrade; what shapes the state may not
    if type(saved) is not type(segmenter.settings) or any(
        getattr(saved, name, None) != getattr(segmenter.settings, name, None) for name in SHAPING
    ):
        raise FormatError("this state was saved with another preset or latency")
    if header.get("frame_rate") != segmenter.frame_rate:
        raise FormatError("this state was saved from a stream of other frames")
    if any(np.isnan(array).any() for array in arrays.values()):
        raise ValueError("it holds values that are not numbers")
    for name, stage in segmenter._stream.stages.items():
        stage.restore(header["stages"][name], {array: arrays[f"{name}.{array}"] for array in stage.arrays})
    if not segmenter._stream.resume(bool(header["finished"])):
        raise ValueError("its counters do not agree")
    if roster := segmenter._roster:
        stored, vectors = header["roster"], arrays["roster.vectors"].astype(np.float64).reshape(-1, VOICE)
        for (name, seconds), vector in zip(stored["seconds"].items(), vectors, strict=True):
            roster.voiceprints[name] = Voiceprint(vector, float(seconds), roster.model)
        roster.shown_as = {label: str(name) for label, name in stored["shown_as"].items()}
        roster.run_name = stored["run_name"] and str(stored["run_name"])
        if segmenter.speakers is not None:
            roster.keep_names(segmenter.speakers)
