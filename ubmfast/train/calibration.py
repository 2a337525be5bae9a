"""Measuring a voice model's calibration, on a folder of speech for each of some people."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ubmfast.audio.folders import find_audio
from ubmfast.audio.opening import open_audio
from ubmfast.recordings.whole import segment
from ubmfast.storage.files import PathLike
from ubmfast.voices.calibration import SAMPLE_SECONDS, Calibration
from ubmfast.voices.voice_model import RATE, VoiceModel

LEAST_SPEAKERS, MOST_SPEAKERS = 10, 200
LEAST_CLIPS, MOST_CLIPS = 4, 10  # of each speaker
LONGEST_READ = 60 * RATE  # samples of each file


def _clips_of(path: Path) -> NDArray[np.float32]:
    """(n_clips, n_samples) of the speech at the start of a file."""
    samples, length = np.empty(0, np.float32), round(SAMPLE_SECONDS * RATE)
    with open_audio(path) as source:
        for block in source.mono(RATE):
            if len(samples := np.append(samples, block)) >= LONGEST_READ:
                break
    turns = segment(samples, RATE).turns
    speech = np.concatenate([samples[:0], *(samples[round(t.start * RATE) : round(t.end * RATE)] for t in turns)])
    return speech[: len(speech) // length * length].reshape(-1, length)


def _speakers_clips(files: list[Path]) -> Iterator[NDArray[np.float32]]:
    """One from each file in turn, because a voice varies more between files than within one."""
    for row in zip_longest(*map(_clips_of, files[:MOST_CLIPS])):
        yield from (clip for clip in row if clip is not None)


def from_vectors(speakers: list[NDArray[np.float32]]) -> Calibration:
    """From the unit vectors of each speaker's clips."""
    sums, counts = np.array([vectors.sum(0) for vectors in speakers], np.float64), np.array(list(map(len, speakers)))
    same = float(np.mean(((sums**2).sum(1) - counts) / (counts * (counts - 1))))  # the cosine of a person's clips
    if same < 0.1:
        raise ValueError("this model does not find the clips of one folder alike; each folder must hold one person")
    means = sums / counts[:, None]
    others = (means @ means.T / same)[np.triu_indices(len(speakers), 1)]
    figures = SAMPLE_SECONDS * (1 - same) / same, others.mean(), others.std()
    return Calibration(*(round(float(figure), 4) for figure in figures))


def calibrate(model: VoiceModel, folder: PathLike, progress: bool = False) -> Calibration:
    """`folder` has a folder of recordings for each person."""
    files: dict[str, list[Path]] = {}
    for path in find_audio(folder):
        if len(parts := path.relative_to(folder).parts) > 1:
            files.setdefault(parts[0], []).append(path)
    chosen, speakers = list(files.values())[:: -(-len(files) // MOST_SPEAKERS) or 1], []
    for paths in tqdm(chosen, "Listening", unit="speaker", disable=not progress):
        if len(clips := list(islice(_speakers_clips(paths), MOST_CLIPS))) >= LEAST_CLIPS:
            speakers.append(model.embed(clips))
    if len(speakers) < LEAST_SPEAKERS:
        need = f"{LEAST_SPEAKERS} people, each in a folder with {LEAST_CLIPS * SAMPLE_SECONDS:.0f} s of speech or more"
        raise ValueError(f"{folder}: calibrating needs {need}; found {len(speakers)}")
    return from_vectors(speakers)
