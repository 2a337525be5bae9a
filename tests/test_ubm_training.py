import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from signals import RATE, write_wav

import ubmfast
from ubmfast.train import ubm


@pytest.fixture
def corpus(tmp_path, bulletin):
    for index, piece in enumerate(np.array_split(bulletin, 3)):
        write_wav(tmp_path / "corpus" / str(index) / "clip.WAV", piece)
    (tmp_path / "corpus" / "notes.txt").write_text("not audio")
    (tmp_path / "corpus" / "._clip.wav").write_text("not audio")
    return tmp_path / "corpus"


def test_em_recovers_a_known_mixture(rng):
    weights, means = np.array([0.5, 0.3, 0.2]), np.array([[-6.0, 0], [0, 5], [7, -2]])
    frames = means[rng.choice(3, 20000, p=weights)] + rng.normal(0, 0.8, (20000, 2))
    found = ubm.grow(lambda mixture: mixture.statistics(frames), 2, 3, iterations=30)
    order = np.argsort(found.means[:, 0])
    assert_allclose(found.weights[order], weights, atol=0.02)
    assert_allclose(found.means[order], means, atol=0.05)
    assert_allclose(found.variances, 0.64, atol=0.05)


def test_variances_stop_at_their_floor(rng):
    frames = np.concatenate([np.full((500, 2), 9.0), rng.normal(size=(500, 2))])
    found = ubm.grow(lambda mixture: mixture.statistics(frames), 2, 2, iterations=20)
    assert_allclose(found.variances.min(0), ubm.VARIANCE_FLOOR * frames.var(0), rtol=1e-3)


def test_the_seed_decides_the_model_and_threads_do_not(corpus, monkeypatch):
    monkeypatch.setattr(ubm, "CHUNK", 4800)
    one, three, other = (ubm.train_ubm(corpus, 6, seed=seed, jobs=jobs) for seed, jobs in [(0, 1), (0, 3), (1, 1)])
    assert_array_equal(one.means, three.means)
    assert not np.allclose(one.means, other.means)


def test_silence_is_left_out(tmp_path, bulletin, rng):
    padded = np.concatenate([bulletin[: 20 * RATE], rng.normal(0, 5e-5, 10 * RATE), np.zeros(40 * RATE)])
    assert 15 * 40 < len(ubmfast.speech_frames(write_wav(tmp_path / "a.wav", padded))) <= 20 * 40


def test_memory_does_not_grow_with_the_corpus(tmp_path, bulletin, monkeypatch):
    monkeypatch.setattr(ubm, "CHUNK", 16000)
    clip, peaks = write_wav(tmp_path / "clip.wav", bulletin), []
    for count in (4, 60):
        (tmp_path / str(count)).mkdir()
        for index in range(count):
            (tmp_path / str(count) / f"{index}.wav").symlink_to(clip)
        tracemalloc.start()
        ubm.train_ubm(tmp_path / str(count), 2, iterations=1, jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2e6  # the frames of the larger corpus take 8 MB


def test_the_command_trains_a_model_that_segments(cli, corpus, tmp_path):
    status, out, err = cli("train", "ubm", corpus, "-o", tmp_path / "own.ubm", "--components", 12)
    assert (status, out) == (0, "")
    assert "100%" in err
    model = ubmfast.load_model(tmp_path / "own.ubm")
    assert (model.means.shape, model.front_end) == ((12, 16), ubmfast.FrontEnd())
    assert "SPEAKER_00" in cli("segment", corpus / "0" / "clip.WAV", "--model", tmp_path / "own.ubm")[1]


def test_what_cannot_be_trained_is_refused(cli, corpus, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no audio files" in cli("train", "ubm", tmp_path / "empty", "-o", tmp_path / "m")[2]
    assert "components need" in cli("train", "ubm", corpus, "-o", tmp_path / "m", "--components", 4096)[2]
    assert "no folder" in cli("train", "ubm", corpus, "-o", tmp_path / "missing" / "m")[2]
    assert not (tmp_path / "m").exists()


def test_the_command_goes_on_past_a_bad_file(cli, corpus, tmp_path):
    (corpus / "broken.mp3").write_text("not audio")
    status, _, err = cli("train", "ubm", corpus, "-o", tmp_path / "m", "--components", 2, "-q")
    assert (status, "broken.mp3" in err, len(ubmfast.load_model(tmp_path / "m").weights)) == (1, True, 2)
    with pytest.raises(ubmfast.AudioError, match="broken"):
        ubm.train_ubm(corpus, 2)
