"""Our front end in the place of librosa's and Kaldi's, and their features in the place of ours."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from signals import RATE, cut, push_all

import ubmfast
from ubmfast import Segmenter
from ubmfast.interop import kaldi, librosa
from ubmfast.train.ubm import train_ubm


@pytest.fixture(scope="module")
def clip(bulletin):
    """Speech, digital silence, and a length that is no multiple of any hop."""
    return np.concatenate([bulletin[3 * RATE : 6 * RATE], np.zeros(4000, np.float32), bulletin[20 * RATE :][:9123]])


def kaldi_features(samples, kind="Mfcc", gain=1, **options):
    knf = pytest.importorskip("kaldi_native_fbank")
    settings = getattr(knf, f"{kind}Options")()
    settings.frame_opts.dither = 0
    for name, value in options.items():
        owner = next(part for part in (settings, settings.frame_opts, settings.mel_opts) if hasattr(part, name))
        setattr(owner, name, value)
    extractor = getattr(knf, f"Online{kind}")(settings)
    extractor.accept_waveform(options.get("samp_freq", RATE), samples * gain)
    extractor.input_finished()
    return np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])


def librosa_features(samples, **options):
    return pytest.importorskip("librosa").feature.mfcc(y=samples, **options).T


def assert_matches(ours, theirs):
    """Both sides round in float32, which shows most in the bands that lie far below the loudest."""
    assert ours.shape == theirs.shape
    assert_allclose(ours, theirs, atol=2e-4 * np.abs(theirs).max())
    assert np.abs(ours - theirs).mean() < 5e-6 * np.abs(theirs).max()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gain": 32768},
        {"snip_edges": False, "num_bins": 40, "num_ceps": 40, "high_freq": -400, "use_energy": False},
        {"samp_freq": 8000, "window_type": "hamming", "cepstral_lifter": 0, "remove_dc_offset": False},
        {"samp_freq": 22050, "window_type": "hanning", "preemph_coeff": 0, "snip_edges": False},
        {"round_to_power_of_two": False, "window_type": "blackman", "low_freq": 100, "high_freq": 7000},
        {"window_type": "rectangular", "frame_length_ms": 32, "frame_shift_ms": 16},
    ],
    ids=str,
)
def test_kaldis_mfcc(clip, options):
    ours = ubmfast.mfcc(clip, options.get("samp_freq", RATE), kaldi.front_end(**options))
    assert_matches(ours, kaldi_features(clip, **options))


def test_kaldis_fbank(clip):
    options = {"num_bins": 80, "snip_edges": False}
    assert_matches(ubmfast.log_mel(clip, RATE, kaldi.front_end(**options)), kaldi_features(clip, "Fbank", **options))


@pytest.mark.parametrize(
    "options",
    [
        {"sr": 22050},
        {"sr": RATE, "n_fft": 400, "hop_length": 160, "n_mels": 80, "pad_mode": "reflect"},
        {"sr": RATE, "n_fft": 512, "win_length": 401, "hop_length": 160, "n_mels": 40, "center": False, "lifter": 22},
        {"sr": 22050, "n_fft": 551, "hop_length": 220, "n_mels": 26, "htk": True, "window": "hamming", "n_mfcc": 13},
        {"sr": 44100, "fmin": 50, "fmax": 8000, "n_mels": 64, "mel_norm": None},
    ],
    ids=str,
)
def test_librosas_mfcc(clip, options):
    assert_matches(ubmfast.mfcc(clip, options["sr"], librosa.front_end(**options)), librosa_features(clip, **options))


@pytest.mark.parametrize("top_db", [80, None])
def test_librosas_log_mel(clip, top_db):
    host = pytest.importorskip("librosa")
    theirs = host.power_to_db(host.feature.melspectrogram(y=clip, sr=RATE), top_db=top_db).T
    assert_matches(ubmfast.log_mel(clip, RATE, librosa.front_end(sr=RATE, top_db=top_db)), theirs)


@pytest.mark.parametrize(
    "front_end", [kaldi.front_end(snip_edges=False), librosa.front_end(sr=RATE, pad_mode="reflect")]
)
def test_padded_front_ends_take_the_shortest_signals(front_end):
    assert [len(ubmfast.mfcc(np.ones(n), RATE, front_end)) for n in (0, 100)] == [0, 1]


FOREIGN = {
    "librosa": (lambda samples: librosa_features(samples, sr=RATE), RATE / 512),
    "kaldi": (kaldi_features, 100),
    "ours, far from zero": (lambda samples: np.float64(ubmfast.mfcc(samples)) * 10 + 1e4, 40),
}


@pytest.fixture(scope="module", params=FOREIGN)
def foreign(request, bulletin):
    extract, frame_rate = FOREIGN[request.param]
    frames = extract(np.array(bulletin))
    return frames, frame_rate, train_ubm(frames, 8, iterations=5)


def test_training_takes_frames_whole_or_streamed(foreign):
    frames, _, ubm = foreign
    assert_array_equal(train_ubm(iter(np.array_split(frames, 7)), 8, iterations=5).means, ubm.means)
    assert_allclose(ubm.covariance.diagonal(), frames.var(0, dtype=float), rtol=0.02)


def test_adapted_models_tell_the_speakers_apart(foreign, truth):
    frames, frame_rate, ubm = foreign
    turns = [frames[round(turn.start * frame_rate) : round(turn.end * frame_rate)] for turn in truth]
    models = [ubmfast.map_adapt(ubm, turns[0]), ubmfast.ExactISA(ubm).update(turns[1]).model]
    assert [ubmfast.likelihood_ratios(ubm, models, turn).argmax() for turn in turns[2:5]] == [0, 1, 0]


@pytest.mark.parametrize("preset", ["lite", "paper"])
def test_segmenting_frames_whole_or_streamed(foreign, truth, preset, tmp_path):
    frames, frame_rate, ubm = foreign
    result = ubmfast.segment(frames, preset=preset, model=ubm, frame_rate=frame_rate)
    assert result.duration == len(frames) / frame_rate
    assert result.turns
    assert preset == "paper" or ubmfast.score(truth, result.turns).f1 >= 0.7
    segmenter = Segmenter(preset=preset, model=ubm, frame_rate=frame_rate)
    events = segmenter.push(frames[:777])
    pickle.loads(pickle.dumps(segmenter)).save(tmp_path / "state")
    events += push_all(Segmenter.load(tmp_path / "state", model=ubm), frames[777:], (1, 50, 7))
    assert tuple(events) == result.events


def test_digital_silence_and_flagged_frames_are_no_speech(bulletin, truth):
    samples = np.concatenate([cut(bulletin, truth[0])[: 10 * RATE], np.zeros(10 * RATE), bulletin[3 * RATE : 8 * RATE]])
    frames = ubmfast.mfcc(samples)
    flagged = Segmenter(preset="lite", frame_rate=40)
    events = flagged.push(frames, speech=np.arange(len(frames)) < 200) + flagged.finish()
    assert [(event.start, event.end) for event in events if isinstance(event, ubmfast.Turn)] == [(0, 5)]
    turns = ubmfast.segment(frames, preset="lite", frame_rate=40).turns
    assert not any(turn.start < 19.9 and turn.end > 10.1 for turn in turns)
    assert sum(turn.duration for turn in turns) > 14


def test_what_frames_cannot_do_is_refused():
    frames, lite = np.ones((50, 16)), Segmenter(preset="lite", frame_rate=40)
    for call, message in [
        (lambda: ubmfast.segment(frames, frame_rate=40), "need `lite` or `paper`"),
        (lambda: ubmfast.segment(frames, RATE, "lite", frame_rate=40), "no sample rate"),
        (lambda: Segmenter(preset="lite", frame_rate=0.01), "frame rate must be"),
        (lambda: lite.push(frames.T), "50 features"),
        (lambda: lite.push(frames * np.nan), "finite"),
        (lambda: lite.push(frames, speech=[True]), "1 speech flags"),
        (lambda: Segmenter().push(np.zeros(9), speech=[True]), "stream of frames"),
        (lambda: train_ubm([frames, frames[:, 1:]], 1), "16 features, and others 15"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert lite.time == 0


def test_a_model_trained_on_kaldis_features_takes_audio(bulletin, truth, tmp_path):
    front_end = kaldi.front_end(use_energy=False)
    ubmfast.save_model(train_ubm(ubmfast.mfcc(bulletin, RATE, front_end), 8, front_end=front_end), tmp_path / "ubm")
    assert ubmfast.load_model(tmp_path / "ubm").front_end == front_end
    assert ubmfast.score(truth, ubmfast.segment(bulletin, RATE, model=tmp_path / "ubm").turns).f1 >= 0.7
