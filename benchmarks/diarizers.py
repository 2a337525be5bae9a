"""Accuracy and CPU time beside senko and sherpa-onnx, in one run on one thread.

    pip install senko sherpa-onnx onnx
    python benchmarks/diarizers.py [--write]

Both peers have the same CAM++ weights as `precise`. Models are loaded and warmed up before the clock starts.
"""

import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from timing import race

# isort: split
import numpy as np
import onnx
import senko
import sherpa_onnx
import torch
from dataset import DEV_SETS, RATE, Programme, dev_set, voice_model
from matplotlib.figure import Figure
from numpy.typing import NDArray
from report import DOCS, MACHINE, WRITE, figure, publish, table

import ubmfast
from ubmfast import Turn
from ubmfast.voices import overlap_model
from ubmfast.voices.hub import download

Diarizer = Callable[[NDArray[np.float32]], list[Turn]]

BROADCASTS = DEV_SETS[:4]
ONE_PASS = "CAM++ alone, once over the audio"
SHERPA_THRESHOLD = 0.7  # of its clustering
# What sherpa-onnx's own export of the segmentation model says of it.
SEGMENTATION = {
    "num_speakers": 3, "powerset_max_classes": 2, "num_classes": 7, "sample_rate": RATE, "window_size": 10 * RATE,
    "receptive_field_size": 991, "receptive_field_shift": 270,
}  # fmt: skip


def ours(preset: str, **options: bool) -> Diarizer:
    model = voice_model() if preset == "precise" else None

    def run(samples: NDArray[np.float32]) -> list[Turn]:
        result = ubmfast.segment(samples, RATE, preset, voice_model=model, **options)
        return sorted(Turn(each.start, each.end, each.speaker) for each in (*result.turns, *result.overlaps))

    return run


def by_senko() -> Diarizer:
    diarizer = senko.Diarizer(device="cpu", warmup=False)
    diarizer.logical_cores = 1
    torch.set_num_threads(1)

    def run(samples: NDArray[np.float32]) -> list[Turn]:
        found = diarizer.diarize_samples(samples, RATE) or {"merged_segments": []}
        return [Turn(each["start"], each["end"], each["speaker"]) for each in found["merged_segments"]]

    return run


def by_sherpa() -> Diarizer:
    graph = onnx.load(download(*overlap_model.DEFAULT, "Hugging Face's cache"))
    onnx.helper.set_model_props(graph, {name: str(value) for name, value in SEGMENTATION.items()})
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(graph, path := str(Path(folder, "segmentation.onnx")))
        segmentation = sherpa_onnx.OfflineSpeakerSegmentationPyannoteModelConfig(model=path)
        diarizer = sherpa_onnx.OfflineSpeakerDiarization(
            sherpa_onnx.OfflineSpeakerDiarizationConfig(
                segmentation=sherpa_onnx.OfflineSpeakerSegmentationModelConfig(pyannote=segmentation),
                embedding=sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(voice_model().path)),
                clustering=sherpa_onnx.FastClusteringConfig(threshold=SHERPA_THRESHOLD),
            )
        )
    return lambda samples: [
        Turn(each.start, each.end, str(each.speaker)) for each in diarizer.process(samples).sort_by_start_time()
    ]


def one_pass(samples: NDArray[np.float32]) -> list[Turn]:
    for start in range(0, len(samples) - RATE, 3 * RATE):
        voice_model().embed([samples[start : start + 3 * RATE]])
    return []


def measure(entrants: dict[str, Diarizer], programme: Programme) -> dict[str, tuple[ubmfast.Score, float]]:
    """Each one's score and CPU seconds."""
    samples, found = programme.samples / np.float32(32768), {}
    for name, run in entrants.items():
        started = time.process_time()
        turns = run(samples)
        found[name] = ubmfast.score(programme.turns, turns), time.process_time() - started
    return found


def draw(points: dict[str, tuple[float, float]]) -> None:
    picture = Figure(figsize=(7.5, 4), layout="constrained")
    axes = picture.subplots()
    for index, (name, point) in enumerate(points.items()):
        axes.plot(*point, "osD^vPX"[index], markersize=9, color=f"C{index}", label=name.replace("`", ""))
    axes.set(xscale="log", ylim=0, xlabel="CPU seconds for an hour of broadcasts", ylabel="diarization error rate, %")
    axes.grid(alpha=0.3)
    picture.legend(loc="outside right center")
    picture.savefig((DOCS / "figures" if WRITE else Path()) / "diarizers.png", dpi=90, metadata={"Software": None})


def main() -> None:
    entrants = {
        "`broadcast`": ours("broadcast"),
        "`broadcast --offline`": ours("broadcast", offline=True),
        "`precise`": ours("precise"),
        "`precise --offline`": ours("precise", offline=True),
        "`precise --offline --overlap`": ours("precise", offline=True, overlap=True),
        "senko": by_senko(),
        "sherpa-onnx": by_sherpa(),
        ONE_PASS: one_pass,
    }
    sets = {name: dev_set(name)[: 1 if name in DEV_SETS[:3] else None] for name in DEV_SETS}  # the peers are slow
    warm_up = sets["studio"][0].samples[: 20 * RATE] / np.float32(32768)
    race({name: lambda run=run: run(warm_up) for name, run in entrants.items()}, 1)
    found = {name: [measure(entrants, programme) for programme in programmes] for name, programmes in sets.items()}

    def total(entrant: str, names: tuple[str, ...]) -> tuple[ubmfast.Score, float]:
        """Its score, and its CPU seconds for an hour."""
        scores, seconds = zip(*(each[entrant] for name in names for each in found[name]), strict=True)
        hours = sum(len(programme.samples) for name in names for programme in sets[name]) / RATE / 3600
        return sum(scores, ubmfast.Score()), sum(seconds) / hours

    def cell(entrant: str, name: str) -> str:
        score = total(entrant, (name,))[0]
        return "" if entrant == ONE_PASS else f"{score.f1:.2f} / {score.der:.1f}%"

    rows = [
        [entrant, *(cell(entrant, name) for name in sets)]
        + [figure(total(entrant, names)[1]) for names in (BROADCASTS, ("meetings",))]
        for entrant in entrants
    ]
    heading = ["F1 / DER", *sets, "CPU s an hour: broadcasts", "meetings"]
    versions = ", ".join(f"{name} {version(name)}" for name in ("senko", "sherpa-onnx"))
    publish("diarizers", f"{table(heading, rows)}\n{MACHINE}; {versions}.")
    totals = {entrant: total(entrant, BROADCASTS) for entrant in entrants if entrant != ONE_PASS}
    draw({entrant: (seconds, score.der) for entrant, (score, seconds) in totals.items()})


if __name__ == "__main__":
    main()
