"""Bringing a stream's state from an earlier format to today's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.native import core
from ubmfast.storage.archive import Arrays
from ubmfast.stream.events import key_of

Named = dict[str, NDArray[Any]]


def _lift(stage: dict[str, Any], name: str, vectors: tuple[str, ...], arrays: Named) -> None:
    for vector in vectors:
        arrays[f"{name}.{vector}"] = np.array(stage.pop(vector), np.float32)


def _encoder(stages: dict[str, Any], arrays: Named, blank: Arrays) -> None:
    """Format 1 held each buffer whole: its history, and then a batch."""
    for name, array in blank.items():
        if name.startswith("stages.encoder.history"):
            arrays[name.removeprefix("stages.")] = arrays[name[7:].replace("history", "buffer")][: len(array)]
    batch = arrays["encoder.buffer0"][len(blank.get("stages.encoder.history0", ())) :]
    width = len(batch) // (8 if stages["latency"] >= 2 else 4)
    arrays["encoder.input"] = batch[: (stages["encoder"]["filled"] + 1) // 2 * width]
    arrays["encoder.peaks"] = np.empty(0, np.float32)


def _roster(stored: dict[str, Any], stages: dict[str, Any], arrays: Named) -> None:
    """Format 1 held names, in order of their last use."""
    seconds, shown = stored["seconds"], stored["shown_as"]
    run_key = key_of(stored["run_name"]) if stored["run_name"] else core.NOBODY
    stages["roster"] = {"n_turns": max(len(seconds), len(shown)), "run_key": run_key}
    lists = {
        "keys": map(key_of, seconds),
        "last_turns": range(len(seconds)),
        "labels": map(key_of, shown),
        "shown_as": map(key_of, shown.values()),
        "last_shown": range(len(shown)),
        "pinned": [0] * len(shown),
    }
    arrays |= {f"roster.{name}": np.fromiter(values, np.int64) for name, values in lists.items()}
    arrays["roster.seconds"] = np.fromiter(seconds.values(), np.float64)
    arrays["roster.sums"] = arrays.pop("roster.vectors").astype(np.float32)


def from_version_1(header: dict[str, Any], stored: Arrays, blank: Arrays) -> tuple[dict[str, Any], Arrays]:
    """`blank` has the arrays of a new stream with the same settings. The core passes over what it no longer reads."""
    stages, arrays = {name: dict(stage) for name, stage in header["stages"].items()}, dict(stored)
    for name in {"framer", "resampler"} & set(stages):
        arrays[f"{name}.samples"] = arrays[f"{name}.samples"][: stages[name]["filled"]]
    if header["detector"] == "paper":
        stages["detector"]["least_label"] = 0
    else:
        stages["tracker"] = stages["detector"]
        _lift(stages["tracker"], "tracker", ("step", "run", "turn", "judged"), arrays)
        _lift(stages["search"], "search", ("run",), arrays)
        for name in ("sums", "seconds", "labels", "last_runs"):
            arrays[f"speakers.{name}"] = arrays[f"speakers.{name}"][: stages["speakers"]["n_slots"]]
        _encoder(stages | {"latency": header["settings"]["latency"]}, arrays, blank)
        _roster(header["roster"], stages, arrays)
    names = list(header.get("roster", {}).get("seconds", ()))
    migrated = {"kind": "state", "version": 2, "frame_rate": header.get("frame_rate"), "stages": stages, "names": names}
    return header | migrated, {f"stages.{name}": array for name, array in arrays.items()}
