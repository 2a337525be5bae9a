"""The speech that the benchmarks run on. It is not in the repository; see docs/accuracy.md for its layout."""

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ubmfast import Turn, VoiceModel, load_voice_model
from ubmfast.audio.folders import find_audio
from ubmfast.audio.opening import open_audio
from ubmfast.audio.pcm import to_mono
from ubmfast.io.rttm import read_rttm
from ubmfast.storage.files import replacing

RATE = 16000
DATA = Path(os.environ.get("UBMFAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ubmfast-benchmarks"
DEV_SETS = ("studio", "bulletin", "talk", "tv", "meetings")


@dataclass(frozen=True)
class Programme:
    samples: NDArray[np.int16]
    turns: list[Turn]


def folder(name: str) -> Path:
    if not (DATA / name).is_dir():
        sys.exit(f"no folder {DATA / name}; set UBMFAST_DATA to the folder that holds dev/ and train/")
    return DATA / name


def decode(path: Path) -> NDArray[np.int16]:
    """Mono 16 kHz samples, decoded once."""
    cached = CACHE / f"{hashlib.sha256(path.read_bytes()).hexdigest()}.npy"
    if not cached.exists():
        with open_audio(path) as source:
            samples = np.concatenate(list(source.mono(RATE)))
        CACHE.mkdir(parents=True, exist_ok=True)
        with replacing(cached) as file:
            np.save(file, np.clip(samples * 32768, -32768, 32767).round().astype(np.int16))
    return np.load(cached)


def dev_set(name: str) -> list[Programme]:
    paths = find_audio(folder(f"dev/{name}"))
    return [Programme(decode(path), read_rttm(path.with_suffix(".rttm"))[path.stem]) for path in paths]


def spliced_speech() -> NDArray[np.int16]:
    """An hour and a half of programmes, end to end."""
    return np.concatenate([programme.samples for name in DEV_SETS[:3] for programme in dev_set(name)])


def as_stereo(mono: NDArray[np.int16], rate: int = 48000) -> NDArray[np.int16]:
    return np.outer(to_mono(mono, RATE, rate), (16000, 12000)).astype(np.int16)


def dev_speakers() -> dict[str, NDArray[np.int16]]:
    """Each speaker's files, end to end."""
    speakers = sorted(folder("dev/speakers").iterdir())
    return {speaker.name: np.concatenate([decode(path) for path in find_audio(speaker)]) for speaker in speakers}


def situation(name: str) -> list[Programme]:
    """One of the sets that cases/situations.py makes, which is run the first time."""
    made = Path(os.environ.get("UBMFAST_SITUATIONS", CACHE / "situations"))
    if not made.is_dir():
        subprocess.run([sys.executable, DATA.parent / "cases" / "situations.py", made], check=True)
    paths = find_audio(made / name)
    return [Programme(decode(path), read_rttm(path.with_suffix(".rttm"))[path.stem]) for path in paths]


def voice_model() -> VoiceModel:
    """The default one, or the file in UBMFAST_VOICE_MODEL."""
    return load_voice_model(os.environ.get("UBMFAST_VOICE_MODEL"))
