import hashlib
import os
import pickle
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from signals import RATE, write_wav
from stand_ins import SPEAKER_3D, WESPEAKER, calibrated_voice_model, mixing, write_voice_model

import ubmfast
from ubmfast.train.calibration import from_vectors
from ubmfast.voices import voice_model
from ubmfast.voices.calibration import calibration_file


@pytest.mark.parametrize(("metadata", "window"), [(SPEAKER_3D, "povey"), (WESPEAKER, "hamming")])
def test_a_model_gets_the_filter_banks_that_it_was_trained_on(tmp_path, bulletin, metadata, window):
    kaldi = pytest.importorskip("kaldi_native_fbank")
    clip, options = bulletin[3 * RATE : 5 * RATE], kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
    banks = kaldi.OnlineFbank(options)
    banks.accept_waveform(RATE, (clip * 0.05 / clip.std()).tolist())
    frames = np.array([banks.get_frame(index) for index in range(banks.num_frames_ready)])
    expected = np.abs(frames - frames.mean(0)).mean(0) @ mixing(32)
    model = ubmfast.load_voice_model(write_voice_model(tmp_path / "m.onnx", metadata))
    np.testing.assert_allclose(model.embed([clip])[0], expected / np.linalg.norm(expected), atol=2e-3)


def test_vectors_keep_their_order_and_do_not_depend_on_level(tmp_path, bulletin):
    model = ubmfast.load_voice_model(write_voice_model(tmp_path / "m.onnx"))
    clips = [bulletin[start * RATE :][: RATE * (1 + start % 2)] for start in range(3, 23)]
    alone = np.concatenate([model.embed([clip / 1000]) for clip in clips])
    np.testing.assert_allclose(model.embed(clips), alone, atol=1e-3)
    assert np.isfinite(model.embed([np.zeros(RATE)])).all()
    assert pickle.loads(pickle.dumps(model)) is model


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metadata": {}}, "not that of a 3D-Speaker or WeSpeaker"),
        ({"metadata": SPEAKER_3D | {"framework": "nemo"}}, "not that of a 3D-Speaker or WeSpeaker"),
        ({"metadata": SPEAKER_3D | {"feature_normalize_type": "per_feature"}}, "normalised in a way"),
        ({"width": 7}, "one vector a clip"),
    ],
)
def test_other_models_are_refused(tmp_path, options, message):
    with pytest.raises(ubmfast.FormatError, match=message):
        ubmfast.load_voice_model(write_voice_model(tmp_path / "m.onnx", **options))


def test_a_damaged_or_missing_file_is_named(tmp_path, monkeypatch):
    path = write_voice_model(tmp_path / "m.onnx")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ubmfast.FormatError, match=r"m\.onnx: not an ONNX model"):
        ubmfast.load_voice_model(path)
    monkeypatch.chdir(tmp_path.parent)
    for name in ("gone.onnx", "models/gone.onnx", f"{tmp_path.name}/models/gone.onnx"):
        with pytest.raises(FileNotFoundError, match="OWNER/REPOSITORY"):
            ubmfast.load_voice_model(name)


def test_a_model_needs_its_own_calibration(tmp_path):
    model = ubmfast.load_voice_model(write_voice_model(tmp_path / "new.onnx"))
    with pytest.raises(ubmfast.FormatError, match="run `ubmfast calibrate`"):
        _ = model.calibration
    other = calibrated_voice_model(tmp_path / "other.onnx", seed=1)
    calibration_file(other.path).rename(calibration_file(model.path))
    with pytest.raises(ubmfast.FormatError, match="another model's"):
        _ = model.calibration


def test_any_export_of_the_default_model_is_known(campp):
    assert campp.fingerprint == voice_model.DEFAULT_FINGERPRINT
    assert campp.calibration == voice_model.DEFAULT_CALIBRATION


def test_calibration_finds_the_figures_of_made_up_voices(rng):
    def units(*shape):
        vectors = rng.normal(size=(*shape, 256))
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    voices = 0.2**0.5 * units() + 0.8**0.5 * units(60, 1)
    found = from_vectors(list(0.5**0.5 * (voices + units(60, 10))))
    assert (found.noise, found.strangers, found.spread) == pytest.approx((2, 0.2, 0.066), rel=0.15)
    with pytest.raises(ValueError, match="each folder must hold one person"):
        from_vectors(list(units(60, 10)))


def test_the_calibrate_command(tmp_path, cli, shared, campp):
    (path := tmp_path / "m.onnx").symlink_to(campp.path)
    for person in sorted((shared / "data" / "dev" / "speakers").iterdir())[::4]:
        (tmp_path / person.name).symlink_to(person)
    assert cli("calibrate", path, tmp_path, "-q")[0] == 0
    found, shipped = ubmfast.load_voice_model(path).calibration, voice_model.DEFAULT_CALIBRATION
    assert found != shipped
    assert found.noise == pytest.approx(shipped.noise, rel=0.6)
    assert found.strangers == pytest.approx(shipped.strangers, abs=0.15)


def test_calibrating_needs_enough_people(tmp_path, cli, bulletin):
    write_wav(tmp_path / "alone" / "a.wav", bulletin)
    status, _, message = cli("calibrate", write_voice_model(tmp_path / "m.onnx"), tmp_path, "-q")
    assert status == 1
    assert "needs 10 people" in message


@pytest.fixture
def hub(tmp_path):
    """Loads a voice model in a new process, whose hub is on loopback and has the default model alone."""
    pytest.importorskip("huggingface_hub")
    body = write_voice_model(tmp_path / "served.onnx").read_bytes()
    served = f"/{voice_model.DEFAULT_REPOSITORY}/resolve/{voice_model.DEFAULT_REVISION}/{voice_model.DEFAULT_FILE}"

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            load.requests.append(self.command)
            self.send_response(200 if self.path == served else 404)
            self.send_header("X-Repo-Commit", voice_model.DEFAULT_REVISION)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", len(body) * (self.path == served))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body * (self.path == served))

    def load(source=None, code=None, **variables):
        kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "cache")}
        code = code or f"import ubmfast; print(ubmfast.load_voice_model({source!r}).width)"
        environment = kept | hub | {"no_proxy": "127.0.0.1"} | variables
        return subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120
        )

    load.requests = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield load
        server.shutdown()


def test_the_default_is_downloaded_once_with_progress(hub):
    first = hub(TQDM_POSITION="-1")  # the hub's own switch for a bar that is not on a terminal
    assert first.stdout == "32\n"
    assert "100%" in first.stderr
    hub.requests.clear()
    name = f"{voice_model.DEFAULT_REPOSITORY}/{voice_model.DEFAULT_FILE}@{voice_model.DEFAULT_REVISION}"
    assert hub(name).stdout == "32\n"
    assert not hub.requests


@pytest.mark.parametrize(
    ("options", "variables", "wanted"),
    [
        (["--preset", "precise"], {"HF_HUB_OFFLINE": "1"}, (voice_model.DEFAULT_FILE, voice_model.DEFAULT_REPOSITORY)),
        (["--voice-model", "owner/repository/absent.onnx"], {}, ("absent.onnx", "owner/repository")),
    ],
)
def test_a_failed_download_says_what_to_fetch_and_how_to_give_it(hub, news, options, variables, wanted):
    done = hub(code=f"from ubmfast.cli import main; exit(main({['segment', str(news), *options]}))", **variables)
    assert done.returncode == 1
    assert all(part in done.stderr.splitlines()[-1] for part in (*wanted, "give the file with --voice-model"))


def test_no_other_preset_downloads(hub, news):
    done = hub(code=f"import ubmfast; ubmfast.segment({str(news)!r}, offline=True, overlap=True)")
    assert (done.returncode, hub.requests) == (0, [])
