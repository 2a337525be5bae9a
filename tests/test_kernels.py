"""Kernels against float64 formulas. test_builds.py repeats this file on every instruction set."""

import formulas
import numpy as np
import pytest
import soxr
from numpy.testing import assert_allclose, assert_array_equal

import ubmfast
from ubmfast import FrontEnd, Mixture
from ubmfast.audio.pcm import mono_blocks, to_mono

SEEDS = range(12)


def random_mixture(rng, n_components, n_features, centre=0.0):
    shape = n_components, n_features
    return Mixture(rng.dirichlet(np.ones(n_components)), rng.normal(centre, 1, shape), rng.uniform(0.3, 3, shape))


@pytest.mark.parametrize("n_frames", [1, 3, 4, 15, 16, 17, 41])
def test_the_papers_mfcc(rng, n_frames):
    samples = rng.normal(0.2, 0.1, 400 * n_frames + 399).astype(np.float32)
    assert_allclose(ubmfast.mfcc(samples), formulas.features(samples, FrontEnd()), atol=2e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_front_end(seed):
    rng = np.random.default_rng(seed)
    size = 2 ** (5 + seed % 7)
    length, n_mels = int(rng.integers(size // 2 + 1, size + 1)), int(rng.integers(2, size // 8))
    front_end = FrontEnd(
        frame_length=length,
        hop_length=int(rng.integers(length // 4, length + 1)),
        fft_size=size,
        window=("hamming", "hann")[seed % 2],
        preemphasis=rng.uniform(0, 0.9),
        remove_dc=seed % 3 > 0,
        n_mels=n_mels,
        n_mfcc=int(rng.integers(n_mels)),
        first_mfcc=seed % 2,
    )
    samples = rng.normal(0.1, 0.3, 9 * length).astype(np.float32)
    assert_allclose(ubmfast.mfcc(samples, 16000, front_end), formulas.features(samples, front_end), atol=2e-3)


@pytest.mark.parametrize("size", [18, 30, 36, 60, 400, 441, 480, 551, 802, 1200, 2048, 8192])
def test_any_fft_size(rng, size):
    front_end = FrontEnd(frame_length=size, hop_length=size // 2, fft_size=size, n_mels=size // 18 + 1, n_mfcc=0)
    samples = rng.normal(0, 0.3, 11 * size).astype(np.float32)
    assert_allclose(ubmfast.mfcc(samples, 16000, front_end), formulas.features(samples, front_end), atol=2e-3)


def test_a_long_signal_gives_the_same_frames_in_pieces(rng):
    pcm, front_end = rng.integers(-9999, 9999, (65 * 22050, 2), np.int16), FrontEnd(hop_length=160)
    assert_array_equal(ubmfast.mfcc(pcm, 22050, front_end), ubmfast.mfcc(to_mono(pcm, 22050), 16000, front_end))


def test_log_mel_of_silence_is_the_floor_and_a_short_signal_has_no_frames():
    assert_allclose(ubmfast.log_mel(np.zeros(800)), np.full((2, 32), np.log(1e-13)), rtol=1e-6)
    assert ubmfast.mfcc(np.zeros(399)).shape == (0, 16)


@pytest.mark.parametrize("seed", SEEDS)
def test_mixture_kernels(seed):
    rng = np.random.default_rng(seed)
    n_components, n_features, n_frames = rng.integers(1, 100), rng.integers(1, 45), int(2.0 ** (seed))
    mixture = random_mixture(rng, n_components, n_features)
    frames = rng.normal(0, 1.5, (n_frames + seed, n_features)).astype(np.float32)
    parameters = mixture.weights, mixture.means, mixture.variances
    scores, shares = formulas.log_likelihood(frames, *parameters), formulas.posteriors(frames, *parameters)
    assert_allclose(mixture.log_likelihood(frames), scores, rtol=3e-6, atol=1e-6)
    assert_allclose(mixture.posteriors(frames), shares, atol=3e-5)
    assert_array_equal(mixture.likeliest(frames), shares.argmax(1))
    statistics = mixture.statistics(frames)
    assert_allclose(statistics.counts, shares.sum(0), rtol=1e-4, atol=1e-4)
    assert_allclose(statistics.sums, shares.T @ frames, rtol=1e-4, atol=1e-3)
    assert_allclose(statistics.squares, shares.T @ np.float64(frames) ** 2, rtol=1e-4, atol=1e-3)
    assert statistics.log_likelihood == pytest.approx(scores.sum(), rel=1e-6)


def test_means_far_from_zero_and_frames_far_from_all_means(rng):
    mixture = random_mixture(rng, 8, 5, centre=500)
    frames = np.float32(np.concatenate([rng.normal(500, 1, (400, 5)), np.full((1, 5), -1e4)]))
    parameters = mixture.weights, mixture.means, mixture.variances
    assert_allclose(mixture.log_likelihood(frames), formulas.log_likelihood(frames, *parameters), rtol=1e-4)
    statistics = mixture.statistics(frames[:-1])
    variance = statistics.squares.sum(0) / 400 - (statistics.sums.sum(0) / 400) ** 2
    assert_allclose(variance, np.float64(frames[:-1]).var(0), rtol=0.1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_speaker_learns_a_chunk_of_any_shape(seed):
    rng, centre = np.random.default_rng(seed), 500 * (seed % 2)
    n_components, n_features, n_frames = rng.integers(1, [100, 45, 400])
    mixture = random_mixture(rng, n_components, n_features, centre)
    frames = np.float32(rng.normal(centre, 1, (n_frames, n_features)))
    found, expected = ubmfast.ISA(mixture, 2).update(frames).model, formulas.Isa(mixture, 2)
    expected.update(frames)
    assert_allclose(found.weights, expected.weights, rtol=1e-3)
    assert_allclose(found.means, expected.means, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_a_view_is_read_as_its_copy_is(rng, dtype, channels):
    whole = rng.uniform(-9999, 9999, (6000, 2 * channels)).astype(dtype)
    views = [whole[:, :channels], whole[::2, ::2], whole[::-1, ::-2], np.asfortranarray(whole)[7:, channels:]]
    for view in [*views, np.broadcast_to(whole[:, :1], (6000, channels))]:
        assert_array_equal(to_mono(view, 48000), to_mono(view.copy("C"), 48000))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_only_a_views_own_samples_must_be_finite(dtype, order):
    whole = np.zeros((100, 3), dtype, order)
    whole[-1, -1] = np.nan
    assert not to_mono(whole[:, :2], 16000).any()
    with pytest.raises(ValueError, match="finite"):
        to_mono(whole[:, 1:], 16000)


def test_components_far_from_each_other(rng):
    mixture = Mixture([0.5, 0.5], [[0, 4096], [1, -4096]], [[1, 1e-5], [1, 1e-5]])
    frames = np.float32([[0.3, 4096.002], [2, -4096]])
    parameters = mixture.weights, mixture.means, mixture.variances
    assert_allclose(mixture.log_likelihood(frames), formulas.log_likelihood(frames, *parameters), rtol=1e-5)
    assert_allclose(ubmfast.ISA(mixture, 1).update(frames).model.means, (mixture.means + frames) / 2, atol=1e-3)


def test_no_frames_and_bad_frames(rng):
    mixture = random_mixture(rng, 4, 3)
    assert mixture.posteriors(np.empty((0, 3))).shape == (0, 4)
    assert mixture.statistics(np.empty((0, 3))).counts.sum() == 0
    for frames, message in [(np.ones((5, 2)), "2 features"), (np.ones(3), "shape"), ([[1, np.nan, 1]], "finite")]:
        with pytest.raises(ValueError, match=message):
            mixture.log_likelihood(frames)


@pytest.mark.parametrize("n_features", [1, 5, 16, 17, 39])
@pytest.mark.parametrize("means", [False, True])
def test_divergence(rng, n_features, means):
    mixing = np.eye(n_features) + rng.normal(0, 0.1, (n_features, n_features))
    former, latter = rng.normal(3, 1, (3, 120, n_features)) @ mixing, rng.normal(3.5, 2, (3, 97, n_features))
    expected = [formulas.divergence(a, b, means) for a, b in zip(former, latter, strict=True)]
    assert_allclose(ubmfast.divergence(former, latter, means=means), expected, rtol=1e-3)
    assert ubmfast.divergence(latter[0], former[0], means=means) == pytest.approx(expected[0], rel=1e-3)
    assert ubmfast.divergence(former[0], former[0], means=means) == 0


def test_a_singular_window_is_refused(rng):
    with pytest.raises(ValueError, match="singular"):
        ubmfast.divergence(np.ones((40, 16)), rng.normal(size=(40, 16)))


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 32000, 44100, 44101, 48000, 96000, 192000])
def test_resampling_agrees_with_soxr(rng, rate):
    time = np.arange(rate + 7) / rate
    tones = rng.uniform(50, 0.92 * min(rate, 16000) / 2, 20)
    samples = np.sin(2 * np.pi * (time[:, None] * tones + rng.random(20))).mean(1).astype(np.float32)
    resampled = to_mono(samples, rate)
    assert len(resampled) == -(-len(samples) * 16000 // rate)
    assert_allclose(resampled[400:15600], soxr.resample(samples, rate, 16000, "VHQ")[400:15600], atol=1.5e-3)
    pieces = np.split(samples, np.sort(rng.integers(len(samples), size=50)))
    assert_array_equal(np.concatenate(list(mono_blocks(pieces, rate, 1, 16000))), resampled)


@pytest.mark.parametrize("hertz", [8700, 12000, 23000])
def test_what_would_alias_into_the_mel_bands_is_removed(hertz):
    assert np.abs(to_mono(np.sin(2 * np.pi * hertz * np.arange(48000) / 48000), 48000)[200:-200]).max() < 2e-3


@pytest.mark.parametrize("rate", [32000, 48000, 96000])
def test_decimating_in_bulk_and_in_small_blocks_agrees_to_the_last_bit(rng, rate):
    pcm = rng.integers(-30000, 30000, (50_003, 2), np.int16)
    whole, small = (
        np.concatenate([*mono_blocks(blocks, rate, 2, 16000)]) for blocks in ([pcm], np.array_split(pcm, 499))
    )
    np.testing.assert_array_equal(whole, small)
