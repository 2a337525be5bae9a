"""A training folder, decoded once: speech/<speaker>/, music/, noise/ and rir/."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ubmfast.audio.folders import find_audio
from ubmfast.audio.opening import open_audio
from ubmfast.parallel import map_ahead
from ubmfast.storage.files import replacing
from ubmfast.train.broadcast.bands import RATE
from ubmfast.train.broadcast.voices import Voice, label_voice

MOST_SAMPLES = 600 * RATE  # of one speaker or one background; more adds little
KINDS = ("speech", "music", "noise", "rir")
HELD_OUT_EVERY, HELD_OUT_SECONDS = 8, 25  # one in so many of the speakers with so much speech
SONG_PREFIX = "sung"  # of the names of the files in music/ that hold singing


@dataclass(frozen=True)
class Material:
    voices: list[Voice]
    held_out: list[Voice]  # never trained on, so that thresholds can be set on voices as new as a stream's
    music: list[NDArray[np.int16]]
    songs: list[NDArray[np.int16]]
    noise: list[NDArray[np.int16]]
    rooms: list[NDArray[np.int16]]


def list_sources(folder: Path) -> list[tuple[str, list[Path]]]:
    """The kind and the files of each speaker and each background."""
    for kind in KINDS[:3]:
        if not (folder / kind).is_dir():
            raise ValueError(f"{folder}: needs the folders speech/<speaker>/, music/ and noise/, and may have rir/")
    sources = []
    for speaker, files in groupby(find_audio(folder / "speech"), lambda path: path.relative_to(folder).parts[1]):
        if not (folder / "speech" / speaker).is_dir():
            raise ValueError(f"{folder / 'speech' / speaker}: put each speaker's files in a folder of their own")
        sources.append(("speech", list(files)))
    backgrounds = [kind for kind in KINDS[1:] if (folder / kind).is_dir()]
    return sources + [
        ("songs" if kind == "music" and path.name.startswith(SONG_PREFIX) else kind, [path])
        for kind in backgrounds
        for path in find_audio(folder / kind)
    ]


def fingerprint(folder: Path) -> str:
    """Changes when a file is added, removed, renamed or resized."""
    files = [
        (str(path.relative_to(folder)), path.stat().st_size) for _, paths in list_sources(folder) for path in paths
    ]
    return hashlib.sha256(repr(files).encode()).hexdigest()


def _decode(paths: list[Path]) -> NDArray[np.int16]:
    """An equal share of each file, at full scale."""
    pieces = []
    for path in paths:
        blocks, size, share = [], 0, max(10 * RATE, MOST_SAMPLES // len(paths))
        with open_audio(path) as source:
            for block in source.mono(RATE):
                blocks.append(block)
                if (size := size + len(block)) >= share:
                    break
        samples = np.concatenate(blocks)[:share]
        pieces.append((samples * (32000 / np.abs(samples).max(initial=1e-6))).round().astype(np.int16))
        if sum(map(len, pieces)) >= MOST_SAMPLES:
            break
    return np.concatenate(pieces)


def load_material(folder: Path, cache: Path, jobs: int, progress: bool) -> Material:
    """Decode into `cache` if that is not done yet. The samples stay on disk, mapped into memory."""
    sources = list_sources(folder)
    if not (cache / "lengths.npy").exists():
        with ThreadPoolExecutor(jobs) as executor, replacing(cache / "samples.s16") as file:
            decoded = map_ahead(executor, _decode, [paths for _, paths in sources], 2 * jobs)
            sizes = [
                file.write(samples.data) // 2
                for samples in tqdm(decoded, "Reading", len(sources), disable=not progress)
            ]
        with replacing(cache / "lengths.npy") as file:
            np.save(file, sizes)
    everything = np.asarray(np.memmap(cache / "samples.s16", np.int16, "r"))
    recordings = np.split(everything, np.cumsum(np.load(cache / "lengths.npy"))[:-1])
    speech, music, noise, rooms, songs = (
        [samples for (kind, _), samples in zip(sources, recordings, strict=True) if kind == wanted and samples.any()]
        for wanted in (*KINDS, "songs")
    )
    labelled = map(label_voice, tqdm(speech, "Finding speech", disable=not progress))
    voices = [voice for voice in labelled if voice]
    if len(voices) < 2 or not (music or songs) or not noise:
        raise ValueError(f"{folder}: needs two speakers with a second of speech each, some music and some noise")
    talkative = [index for index, voice in enumerate(voices) if voice.seconds >= HELD_OUT_SECONDS]
    held_out = [voices.pop(index) for index in reversed(talkative[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY])]
    return Material(voices, held_out, music or songs, songs or music, noise, rooms)
