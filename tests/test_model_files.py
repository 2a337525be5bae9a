import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from signals import RATE

import ubmfast
from ubmfast.models.files import describe
from ubmfast.storage import archive

SHIPPED = Path(ubmfast.models.__file__).parent


@pytest.mark.parametrize("name", ["ubm", "encoder"])
def test_a_model_survives_a_file_and_a_pickle(bulletin, tmp_path, name):
    model = ubmfast.shipped_model(name)
    ubmfast.save_model(model, tmp_path / "model")
    expected = ubmfast.segment(bulletin, RATE, model=model)
    for copy in (tmp_path / "model", pickle.loads(pickle.dumps(model))):
        assert ubmfast.segment(bulletin, RATE, model=copy) == expected
    header = json.loads(np.load(tmp_path / "model", allow_pickle=False)["header"].tobytes())
    assert (header["kind"], header["version"], header["front_end"]["sample_rate"]) == (name, 1, 16000)


def test_a_newer_format_is_refused(tmp_path):
    archive.write_archive(tmp_path / "model", "ubm", {"version": 2}, {})
    with pytest.raises(ubmfast.FormatError, match="version 2 needs a newer"):
        ubmfast.load_model(tmp_path / "model")


def test_a_pickled_array_is_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    np.savez(tmp_path / "model.npz", header=np.array([Trap()]))
    with pytest.raises(ubmfast.FormatError):
        ubmfast.load_model(tmp_path / "model.npz")
    assert not (tmp_path / "sprung").exists()


def test_an_oversized_file_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST", 1 << 20)
    with zipfile.ZipFile(tmp_path / "model", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("header.npy", bytes(2 << 20))
    with pytest.raises(ubmfast.FormatError, match="limit of 1 MB"):
        ubmfast.load_model(tmp_path / "model")


@pytest.mark.parametrize("name", ["ubm", "encoder"])
def test_a_damaged_file_is_refused_or_unchanged(tmp_path, rng, name):
    original, refused = (SHIPPED / f"{name}.npz").read_bytes(), 0
    for trial in range(60):
        damaged = bytearray(original[: rng.integers(len(original))] if trial % 3 == 0 else original)
        if trial % 3:
            damaged[int(rng.integers(-3000, 3000))] ^= 1 << int(rng.integers(8))
        (tmp_path / "model").write_bytes(damaged)
        try:
            model = ubmfast.load_model(tmp_path / "model")
        except ubmfast.FormatError:
            refused += 1
        else:  # the bit lay in a field that zip ignores
            np.testing.assert_equal(describe(model), describe(ubmfast.shipped_model(name)))
    assert refused > 30
