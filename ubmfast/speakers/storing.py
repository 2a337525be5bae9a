"""A bank's voiceprints as its file holds them: a table for each model, with a row for each name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.speakers.voiceprints import VOICE, Voiceprint
from ubmfast.storage.packs import Arrays

People = dict[str, dict[str, Voiceprint]]  # by name, and then by the model's fingerprint


def are_sound(vectors: NDArray[np.float64], seconds: NDArray[np.float64]) -> bool:
    return bool((np.abs(vectors) < 1e12).all() and ((seconds >= 0) & (seconds < 1e12)).all())


def _suffixes(encoder: str, voice_models: list[str]) -> dict[str, str]:
    return {encoder: ""} | {model: f".{index}" for index, model in enumerate(voice_models)}


def as_stored(people: People, encoder: str, widths: Mapping[str, int]) -> tuple[dict[str, Any], Arrays]:
    """The models in `widths` get a table even if it is all zeros. With the encoder's alone, it is format 1."""
    widths = {**widths, **{model: len(heard.vector) for each in people.values() for model, heard in each.items()}}
    voice_models, arrays = sorted(set(widths) - {encoder}), dict[str, NDArray[np.float64]]()
    for model, suffix in _suffixes(encoder, voice_models).items():
        vectors, seconds = np.zeros((len(people), widths.get(model, VOICE))), np.zeros(len(people))
        for row, person in enumerate(people.values()):
            if model in person:
                vectors[row], seconds[row] = person[model].vector, person[model].seconds
        arrays |= {f"vectors{suffix}": vectors, f"seconds{suffix}": seconds}
    header = {"version": 1, "model": encoder, "names": list(people)}
    return header | {"version": 2, "voice_models": voice_models} if voice_models else header, arrays


def from_stored(header: dict[str, Any], arrays: Arrays, encoder: str) -> People:
    people: People = {name: {} for name in header["names"]}
    for model, suffix in _suffixes(encoder, header.get("voice_models", [])).items():
        vectors, seconds = arrays[f"vectors{suffix}"].astype(np.float64), arrays[f"seconds{suffix}"]
        if vectors.shape != (len(people), vectors.shape[1] if suffix else VOICE) or not are_sound(vectors, seconds):
            raise ValueError("its voiceprints are not valid")
        for person, vector, heard in zip(people.values(), vectors, seconds.tolist(), strict=True):
            if heard:
                person[model] = Voiceprint(vector, heard, model)
    return people
