from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from signals import RATE, cut, write_wav

import ubmfast

torch = pytest.importorskip("torch", reason="training the encoder needs the `train` extra")

from ubmfast.train.broadcast import export, fit, layers, network, recipe, teacher  # noqa: E402
from ubmfast.train.broadcast.batches import as_ticks  # noqa: E402


@pytest.fixture
def folder(tmp_path, bulletin, truth, rng, monkeypatch):
    monkeypatch.setattr(fit, "TALKS", 3)
    monkeypatch.setattr(fit, "INTERLUDES", 1)
    monkeypatch.setattr(recipe, "PROGRAMME_SECONDS", 10)
    monkeypatch.setattr(fit, "FRESH", 2)
    for index, turn in enumerate(truth):
        write_wav(tmp_path / "data" / "speech" / turn.speaker / f"{index}.wav", cut(bulletin, turn))
    write_wav(tmp_path / "data" / "music" / "sting.wav", bulletin[: 2 * RATE])
    write_wav(tmp_path / "data" / "noise" / "hiss.wav", rng.normal(0, 0.1, RATE))
    write_wav(tmp_path / "data" / "rir" / "room.wav", rng.normal(0, 0.2, 4000) * np.exp(-np.arange(4000) / 500))
    return tmp_path / "data"


def test_the_core_matches_torch(bulletin):
    torch.manual_seed(0)
    model = network.Network()
    samples = np.pad(bulletin[: 10 * RATE + 192], (40 * RATE, 0))  # in 1000 ticks both forget how they started
    with torch.no_grad():
        for parameter in model.parameters():  # the file keeps weights as bfloat16
            parameter.copy_((parameter + 0.02 * torch.randn_like(parameter)).bfloat16())
        for _ in range(5):
            model(torch.randn(200, 160))  # gives the normalisation something to fold in
        encoder = replace(export.to_encoder(model.eval(), np.eye(63)), in_bytes=False)  # 16 bits show smaller faults
        expected = model(as_ticks(ubmfast.log_mel(samples, RATE, encoder.front_end)))
    for found, outputs in zip(encoder.encode(samples), expected, strict=True):
        wanted = outputs[1000 + encoder.delay :]
        assert wanted.std() > 0.01
        assert_allclose(found[1000 : -encoder.delay], wanted, atol=5e-3 * float(abs(wanted).max()))


@pytest.mark.parametrize("n_ticks", [1, 2, 7, 64])
def test_the_memory_and_its_gradient_follow_the_plain_recursion(n_ticks):
    torch.manual_seed(0)
    kept, added = (torch.rand(n_ticks, 3, dtype=torch.float64, requires_grad=True) for _ in range(2))
    states = [torch.zeros(3)]
    for keep, add in zip(kept, added, strict=True):
        states.append(keep * states[-1] + add)
    assert torch.allclose(layers._Recurrence.apply(kept, added), torch.stack(states[1:]))
    assert torch.autograd.gradcheck(layers._Recurrence.apply, (kept, added))


def test_the_convolution_has_the_gradient_that_autograd_finds():
    torch.manual_seed(0)
    layer, ticks, slopes = layers.Layer(4, 4, (5, 2, 0), skip=2), torch.randn(20, 4), torch.randn(20, 4)
    (plain,) = torch.autograd.grad(layer(ticks), layer.linear.weight, slopes)
    (written_out,) = torch.autograd.grad(layer(ticks.requires_grad_()), layer.linear.weight, slopes)
    assert torch.allclose(written_out, plain, atol=1e-5)
    weights = layer.linear.weight.detach()
    rows = ticks.detach().double().requires_grad_()
    assert torch.autograd.gradcheck(lambda rows: layers._Convolution.apply(rows, weights, (5, 2, 0)), rows)


def test_the_command_trains_with_a_teacher_and_tidies_up(cli, folder, tmp_path, bulletin):
    parts = torch.nn.ModuleDict({"lstm": torch.nn.LSTM(40, 256, 3), "linear": torch.nn.Linear(256, 256)})
    torch.save({"model_state": parts.state_dict()}, tmp_path / "teacher.pt")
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
    assert resumed.calibration == unbroken.calibration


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
