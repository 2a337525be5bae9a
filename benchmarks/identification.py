"""Figure 4 of both papers: naming 50 speakers, each learned from 30 s, against the length of the test clip.

    python benchmarks/identification.py

A speaker's first 99 s are cut into pieces of 3 s. Ten pieces train: either spread evenly, or the first ten, which
are often from another day than the rest. The others are cut into test clips, less those that are mostly pause.
The incremental methods get half a second at a time.
"""

from collections.abc import Callable, Iterable
from functools import reduce

from report import publish, table

# isort: split
import numpy as np
from dataset import RATE, dev_speakers
from numpy.typing import NDArray
from plots import save_plot

import ubmfast
from ubmfast.speakers.voiceprints import lengths
from ubmfast.train.broadcast.voices import STEP, label_voice

Samples = NDArray[np.int16]
Scorer = Callable[[Samples], NDArray[np.float64]]  # a clip's score for each speaker

UBM = ubmfast.shipped_model("ubm")
PIECE, CHUNK = 3 * RATE, 20  # samples; frames
LENGTHS = (0.4, 0.8, 1.6, 3.0)
ENROLMENTS = {"spread": np.linspace(0, 32, 10).round().astype(int), "first": np.arange(10)}


def divide(samples: Samples, enrolment: str, seconds: float) -> tuple[Samples, list[Samples]]:
    """A speaker's 30 s for training, and their test clips."""
    voice, size, chosen = label_voice(samples), round(seconds * RATE), ENROLMENTS[enrolment]
    assert voice
    pieces = np.setdiff1d(np.arange(33), chosen)
    starts = [piece * PIECE + offset for piece in pieces for offset in range(0, PIECE - size + 1, max(size, RATE))]
    clips = [samples[at : at + size] for at in starts if voice.speech[at // STEP : (at + size) // STEP].mean() >= 0.5]
    return samples[: 33 * PIECE].reshape(33, -1)[chosen].ravel(), clips


def chunks(frames: NDArray[np.float32]) -> Iterable[NDArray[np.float32]]:
    return np.split(frames, range(CHUNK, len(frames), CHUNK))


def by_mixtures(adapt: Callable[[NDArray[np.float32]], ubmfast.Mixture]) -> Callable[[list[Samples]], Scorer]:
    def enrol(speakers: list[Samples]) -> Scorer:
        models = [adapt(ubmfast.speech_frames(samples, RATE)) for samples in speakers]
        return lambda clip: ubmfast.likelihood_ratios(UBM, models, clip, RATE)

    return enrol


def incrementally(kind: type, relevance: float) -> Callable[[list[Samples]], Scorer]:
    return by_mixtures(lambda frames: reduce(kind.update, chunks(frames), kind(UBM, relevance)).model)


def distances(frames: NDArray[np.float32], codebook: NDArray[np.float64]) -> NDArray[np.float64]:
    """Squared distances, with each feature scaled by its overall spread."""
    frames, codebook = (rows / np.sqrt(UBM.covariance.diagonal()) for rows in (frames, codebook))
    return (frames**2).sum(1)[:, None] - 2 * frames @ codebook.T + (codebook**2).sum(1)


def by_vq(speakers: list[Samples]) -> Scorer:
    """Each codeword starts at one of the UBM's means, and becomes the running mean of the frames nearest to it."""
    books = []
    for samples in speakers:
        sums, counts = UBM.means.copy(), np.ones((len(UBM.means), 1))
        for chunk in chunks(ubmfast.speech_frames(samples, RATE)):
            nearest = distances(chunk, sums / counts).argmin(1)
            np.add.at(sums, nearest, chunk)
            np.add.at(counts, nearest, 1)
        books.append(sums / counts)
    words = np.concatenate(books)
    return lambda clip: (
        -distances(ubmfast.speech_frames(clip, RATE), words).reshape(-1, len(books), len(UBM.means)).min(2).mean(0)
    )


def by_voiceprints(speakers: list[Samples]) -> Scorer:
    vectors = np.array([ubmfast.voiceprint(samples, RATE).vector for samples in speakers])
    crowdings = ubmfast.shipped_model("encoder").crowding(vectors)

    def scorer(clip: Samples) -> NDArray[np.float64]:
        vector = ubmfast.voiceprint(clip, RATE).vector
        return vectors @ vector / (lengths(vectors) * lengths(vector)) - crowdings

    return scorer


METHODS = {
    "batch MAP": by_mixtures(lambda frames: ubmfast.map_adapt(UBM, frames)),
    "exact ISA": incrementally(ubmfast.ExactISA, 16),
    "ISA, relevance 16": incrementally(ubmfast.ISA, 16),
    "ISA, relevance 0.5": incrementally(ubmfast.ISA, 0.5),
    "incremental VQ": by_vq,
    "broadcast model": by_voiceprints,
}


def main() -> None:
    speakers, panels = list(dev_speakers().values()), {}
    for enrolment in ENROLMENTS:
        divided = [[divide(samples, enrolment, seconds) for samples in speakers] for seconds in LENGTHS]
        tests = [[(who, clip) for who, (_, clips) in enumerate(parts) for clip in clips] for parts in divided]
        curves = panels[f"30 s to learn from: {enrolment}"] = {}
        for name, enrol in METHODS.items():
            scorer = enrol([training for training, _ in divided[0]])
            curves[name] = (
                LENGTHS,
                [100 * np.mean([scorer(clip).argmax() == who for who, clip in test]) for test in tests],
            )
        rows = [[name, *(f"{rate:.1f}%" for rate in rates)] for name, (_, rates) in curves.items()]
        heading = [f"Enrolment: {enrolment}", *(f"{seconds} s" for seconds in LENGTHS)]
        publish(f"identification {enrolment}", table(heading, [*rows, ["clips", *map(len, tests)]]))
    save_plot("identification", panels, "test length, s", "named right, of 50 speakers, %", ylim=(0, 100))


if __name__ == "__main__":
    main()
