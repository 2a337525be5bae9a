import json
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from signals import RATE

import ubmfast
from ubmfast.models.files import ENCODERS, fingerprint, shipped_file
from ubmfast.storage import archive
from ubmfast.storage.packs import pack, unpack
from ubmfast.stream.export import model_pack


@pytest.mark.parametrize("name", ["ubm", "encoder"])
def test_a_model_survives_a_file_and_a_pickle(bulletin, tmp_path, name):
    model = ubmfast.shipped_model(name)
    ubmfast.save_model(model, tmp_path / "model")
    expected = ubmfast.segment(bulletin, RATE, model=model)
    for copy in (tmp_path / "model", pickle.loads(pickle.dumps(model))):
        assert ubmfast.segment(bulletin, RATE, model=copy) == expected
    header = json.loads(np.load(tmp_path / "model", allow_pickle=False)["header"].tobytes())
    assert (header["kind"], header["version"], header["front_end"]["sample_rate"]) == (
        name,
        archive.VERSIONS[name],
        16000,
    )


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
@pytest.mark.parametrize("as_pack", [False, True])
def test_a_damaged_file_is_refused_or_unchanged(tmp_path, rng, name, as_pack):
    ubmfast.save_model(ubmfast.shipped_model(name), tmp_path / "model")
    original, refused = (shipped_file(name) if as_pack else tmp_path / "model").read_bytes(), 0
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
            assert fingerprint(model) == fingerprint(ubmfast.shipped_model(name))
    assert refused > 30


@pytest.mark.parametrize("name", ["ubm", *ENCODERS])
def test_the_shipped_packs_hold_what_an_export_would(name):
    """The C library reads their tables and presets, which Python works out for itself."""
    header, arrays = unpack(shipped_file(name).read_bytes())
    fresh_header, fresh = unpack(model_pack(ubmfast.shipped_model(name)))
    assert (header, list(arrays)) == (fresh_header, list(fresh))
    for key, array in arrays.items():
        np.testing.assert_allclose(array, fresh[key], rtol=1e-6, atol=1e-7)


def test_the_fingerprint_covers_all_that_describes_a_model():
    model = ubmfast.shipped_model("encoder")
    changes = [
        {},
        {"delay": model.delay + 1},
        {"front_end": replace(model.front_end, preemphasis=0.5)},
        {"levelling": replace(model.levelling, fall=0.5)},
        {"calibration": {**model.calibration, "twin": 0.5}},
        {"naming": replace(model.naming, threshold=0.5)},
    ]
    fingerprints = [fingerprint(replace(model, **change)) for change in changes]
    assert fingerprints[0] == fingerprint(model)
    assert len(set(fingerprints)) == len(changes)


def test_a_pack_gives_back_its_header_and_arrays(rng):
    header = {"a": None, "b": [{"c": [1, -(2**62)], "d": "李 雷"}, {"c": [], "d": ""}], "e": {"f": True, "g": 0.1}}
    arrays = {"x": rng.normal(size=(2, 3, 5)), "y.z": np.arange(3, dtype=np.uint8), "none": np.empty((0, 4), "f4")}
    np.testing.assert_equal(unpack(pack(header, arrays)), (header, arrays))
