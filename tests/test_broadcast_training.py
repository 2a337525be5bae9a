import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from signals import RATE, cut, write_wav

import ubmfast
from ubmfast.models.encoder import DELAY

torch = pytest.importorskip("torch", reason="training the encoder needs the `train` extra")

from ubmfast.train.broadcast import export, fit, network, recipe, teacher  # noqa: E402
from ubmfast.train.broadcast.examples import as_ticks  # noqa: E402


@pytest.fixture
def folder(tmp_path, bulletin, truth, rng, monkeypatch):
    monkeypatch.setattr(fit, "BATCH", 4)
    monkeypatch.setattr(fit, "FRESH", 2)
    for index, turn in enumerate(truth):
        write_wav(tmp_path / "data" / "speech" / turn.speaker / f"{index}.wav", cut(bulletin, turn))
    write_wav(tmp_path / "data" / "music" / "sting.wav", bulletin[: 2 * RATE])
    write_wav(tmp_path / "data" / "noise" / "hiss.wav", rng.normal(0, 0.1, RATE))
    write_wav(tmp_path / "data" / "rir" / "room.wav", rng.normal(0, 0.2, 4000) * np.exp(-np.arange(4000) / 500))
    return tmp_path / "data"


def test_the_core_matches_torch(bulletin):
    torch.manual_seed(0)
    model, samples = network.Network(), bulletin[: 10 * RATE + 192]
    with torch.no_grad():
        for parameter in model.parameters():  # the file keeps weights as bfloat16
            parameter.copy_((parameter + 0.02 * torch.randn_like(parameter)).bfloat16())
        for _ in range(5):
            model(torch.randn(202, 160))  # gives the normalisation something to fold in
        encoder = export.to_encoder(model.eval(), np.eye(63))
        log_mel = np.pad(ubmfast.log_mel(samples, RATE, encoder.front_end), ((200, 0), (0, 0)), constant_values=-99)
        expected = model(torch.from_numpy(as_ticks(log_mel)))
    for found, wanted in zip(encoder.encode(samples), expected, strict=True):
        assert wanted.std() > 0.01
        assert_allclose(found[:-DELAY], wanted[100 + DELAY :], atol=5e-3 * float(abs(wanted).max()))


def test_the_command_trains_with_a_teacher_and_tidies_up(cli, folder, tmp_path, bulletin):
    layers = torch.nn.ModuleDict({"lstm": torch.nn.LSTM(40, 256, 3), "linear": torch.nn.Linear(256, 256)})
    torch.save({"model_state": layers.state_dict()}, tmp_path / "teacher.pt")
    output = tmp_path / "own.model"
    assert (
        cli(
            "train", "broadcast", folder, "-o", output, "--steps", 2, "--jobs", 1, "--teacher", tmp_path / "teacher.pt"
        )[0]
        == 0
    )
    assert not (tmp_path / "own.model.work").exists()
    assert np.isfinite(ubmfast.load_model(output).encode(bulletin)[0]).all()
    assert cli("segment", folder / "music" / "sting.wav", "--model", output)[0] == 0


def test_a_stopped_run_resumes_to_the_same_model(folder, tmp_path, monkeypatch):
    unbroken = recipe.train_broadcast(folder, tmp_path / "a", steps=4, jobs=1)
    real, calls = fit.collate, []

    def stopping(*args):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(fit, "collate", stopping)
    monkeypatch.setattr(fit, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        recipe.train_broadcast(folder, tmp_path / "b", steps=4, jobs=1)
    with pytest.raises(ValueError, match="other data or settings"):
        recipe.train_broadcast(folder, tmp_path / "b", steps=5, jobs=1)
    resumed = recipe.train_broadcast(folder, tmp_path / "b", steps=4, jobs=1)
    assert len(calls) == 5  # two steps, the stop, and the other two
    for a, b in zip(unbroken.layers, resumed.layers, strict=True):
        assert_array_equal(a.weights, b.weights)


def test_training_lowers_the_loss(folder, tmp_path, monkeypatch):
    real, losses = recipe.Objective.forward, []

    def recording(*args):
        found = real(*args)
        losses.append(found["speech"].item())
        return found

    monkeypatch.setattr(recipe.Objective, "forward", recording)
    recipe.train_broadcast(folder, tmp_path / "work", steps=80, jobs=1)
    assert np.mean(losses[-10:]) < 0.85 * np.mean(losses[:10])


def test_a_wrong_folder_or_teacher_is_refused(cli, folder, tmp_path):
    assert "needs the folders" in cli("train", "broadcast", folder / "speech", "-o", tmp_path / "m")[2]
    with pytest.raises(ValueError, match="not Resemblyzer"):
        teacher.Teacher(folder / "noise" / "hiss.wav", torch.float32)
