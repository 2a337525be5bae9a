"""From a folder of recordings to an encoder."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ubmfast.models.encoder import Encoder
from ubmfast.storage.files import PathLike, replacing
from ubmfast.train.broadcast.backgrounds import Backgrounds
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.conversations import Simulator
from ubmfast.train.broadcast.export import doubt_speech_in_music, standardise, to_encoder
from ubmfast.train.broadcast.fit import fastest_dtype, fit
from ubmfast.train.broadcast.material import Material, fingerprint, load_material
from ubmfast.train.broadcast.mixing import Mixer
from ubmfast.train.broadcast.naming import measure_naming, unfamiliar
from ubmfast.train.broadcast.network import Network
from ubmfast.train.broadcast.objective import Objective
from ubmfast.train.broadcast.programmes import programme
from ubmfast.train.broadcast.teacher import Teacher, describe_voices
from ubmfast.train.broadcast.thresholds import Heard, search_thresholds

PROGRAMME_SECONDS = 60
LEAST_HELD_OUT = 8  # speakers; with fewer, the calibration uses those that were trained on
ROUNDS = 40  # of the calibration's search, in a run of full length


def _claim(work: Path, recipe: dict[str, object]) -> None:
    """Start a work folder, or check that an existing one belongs to this very run."""
    note = work / "recipe.json"
    work.mkdir(mode=0o700, exist_ok=True)  # it holds decoded speech
    if not any(work.iterdir()):
        note.write_text(json.dumps(recipe))
    if not note.exists() or note.read_text() != json.dumps(recipe):
        raise ValueError(f"{work}: holds a run with other data or settings; repeat those, or delete the folder")


def calibrate(rng: np.random.Generator, model: Encoder, material: Material, rounds: int, progress: bool) -> Encoder:
    """The model with its thresholds set on speakers that it was not trained on."""
    strangers = unfamiliar(model, material.held_out) if len(material.held_out) >= LEAST_HELD_OUT else []
    programmes = (programme(rng, strangers or material.voices, material, PROGRAMME_SECONDS) for _ in range(6 * rounds))
    heard = [Heard(*model.encode(sound), turns) for sound, turns in programmes]
    calibration = search_thresholds(rng, model, heard, rounds, progress)
    return replace(model, calibration=calibration, naming=measure_naming(rng.spawn(1)[0], model, strangers))


def train_broadcast(
    folder: PathLike,
    work: PathLike,
    *,
    steps: int,
    teacher: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = False,
) -> Encoder:
    """Train on `folder`, keeping decoded audio and checkpoints in `work`. The same call resumes a stopped run."""
    folder, work, jobs = Path(folder), Path(work), (os.cpu_count() or 1) if jobs is None else jobs
    if min(steps, jobs) < 1:
        raise ValueError("steps and jobs must be at least 1")
    torch.set_num_threads(max(1, jobs - 1))  # one core is left to the simulation
    guide = Teacher(Path(teacher), fastest_dtype()) if teacher else None
    _claim(work, {"data": fingerprint(folder), "steps": steps, "seed": seed, "teacher": bool(guide)})
    material = load_material(folder, work, jobs, progress)
    described = work / "teacher.npy"
    if guide and not described.exists():
        with replacing(described) as file:
            np.save(file, describe_voices(guide, material.voices, progress))

    rng, bank_size = np.random.default_rng([seed, 0]), min(500, 10 + steps // 4)
    channels = Channels(rng, material.rooms, bank_size)
    simulator = Simulator(material.voices, channels)
    mixer = Mixer(channels, Backgrounds(rng, material, channels, 3 * bank_size))
    torch.manual_seed(seed)
    network, objective = Network(), Objective(simulator.n_identities, np.load(described) if guide else None)
    fit(network, objective, simulator, mixer, steps, seed, work / "checkpoint.pt", progress)
    doubt_speech_in_music(network)
    rng = np.random.default_rng([seed, 3])
    model = to_encoder(network, standardise(rng, network, simulator, mixer, 4 * bank_size))
    return calibrate(np.random.default_rng([seed, 4]), model, material, min(ROUNDS, 1 + steps // 200), progress)
