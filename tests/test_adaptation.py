import pickle

import formulas
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from signals import RATE, cut, write_wav

import ubmfast
from ubmfast import ISA, ExactISA, Relevance, map_adapt


@pytest.fixture(scope="module")
def ubm():
    return ubmfast.shipped_model("ubm")


@pytest.fixture(scope="module")
def frames(bulletin, truth):
    return ubmfast.speech_frames(cut(bulletin, truth[0]), RATE)


def parameters(model):
    return model.weights, model.means, model.variances


def assert_same_model(model, expected):
    for found, wanted in zip(parameters(model), expected, strict=False):
        assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


def random_chunks(frames, seed):
    rng = np.random.default_rng(seed)
    return np.split(frames, np.sort(rng.integers(len(frames), size=rng.integers(1, 60))))


@pytest.mark.parametrize("relevance", [1, 16])
def test_batch_map_matches_the_equations_in_one_pass_and_iterated(ubm, frames, relevance):
    expected = None
    for iterations in (1, 2, 3):
        expected = formulas.map_adapt(frames, ubm, relevance, expected)
        assert_same_model(map_adapt(ubm, frames, Relevance(*[relevance] * 3), iterations=iterations), expected)


def test_an_infinite_relevance_keeps_a_parameter(ubm, frames):
    assert_array_equal(map_adapt(ubm, frames).variances, ubm.variances)
    weights_only = map_adapt(ubm, frames, Relevance(means=np.inf))
    assert_array_equal(weights_only.means, ubm.means)
    assert_allclose(weights_only.weights, formulas.map_adapt(frames, ubm, 16)[0], rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_exact_isa_is_batch_map_under_any_chunking(ubm, frames, seed):
    isa = ExactISA(ubm, Relevance(4, 16, 8))
    for chunk in random_chunks(frames, seed):
        isa.update(chunk)
    assert_same_model(isa.model, parameters(map_adapt(ubm, frames, Relevance(4, 16, 8))))


def test_the_statistics_of_workers_merge(ubm, frames):
    parts = [pickle.loads(pickle.dumps(ubm.statistics(chunk))) for chunk in random_chunks(frames, 0)]
    expected = parameters(map_adapt(ubm, frames))
    assert_same_model(map_adapt(ubm, sum(parts)), expected)
    assert_same_model(ExactISA(ubm).update(parts[0]).update(sum(parts[1:])).model, expected)


@pytest.mark.parametrize("seed", range(5))
def test_isa_matches_the_printed_recursion_across_pickling(ubm, frames, seed):
    isa, expected = ISA(ubm, 4.0**seed / 16), formulas.Isa(ubm, 4.0**seed / 16)
    for chunk in random_chunks(frames, seed):
        isa = pickle.loads(pickle.dumps(isa.update(chunk)))
        expected.update(chunk)
    assert_same_model(isa.model, (expected.weights, expected.means, ubm.variances))


def test_without_data_a_speaker_is_the_ubm(ubm):
    for model in (ISA(ubm).model, ExactISA(ubm).model, map_adapt(ubm, np.zeros(RATE), sample_rate=RATE)):
        assert_same_model(model, parameters(ubm))


def test_likelihood_ratios_match_the_formula_and_find_the_speaker(ubm, bulletin, truth, tmp_path):
    speakers = [map_adapt(ubm, cut(bulletin, truth[index]), sample_rate=RATE) for index in (0, 1, 5)]
    clip = write_wav(tmp_path / "reporter.wav", cut(bulletin, truth[3]))
    frames = ubmfast.speech_frames(clip)
    scores = [formulas.log_likelihood(frames, *parameters(model)).mean() for model in (ubm, *speakers)]
    ratios = ubmfast.likelihood_ratios(ubm, speakers, clip)
    assert_allclose(ratios, np.subtract(scores[1:], scores[0]), atol=1e-4)
    assert ratios.argmax() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ubm: map_adapt(ubm, np.zeros(RATE)), "sample_rate"),
        (lambda ubm: map_adapt(ubm, np.zeros((9, 13))), "13 features"),
        (lambda ubm: map_adapt(ubm, np.zeros((9, 16)), 0), "positive"),
        (lambda ubm: map_adapt(ubm, ubm.statistics(np.zeros((9, 16))), iterations=2), "needs the frames"),
        (lambda ubm: ISA(ubm).update(np.full((9, 16), np.nan)), "finite"),
        (lambda ubm: ubmfast.likelihood_ratios(ubm, [ubm], np.zeros((0, 16))), "no frames"),
        (lambda ubm: ubmfast.likelihood_ratios(ubm, [ubmfast.Mixture([1], [[0]], [[1]])], np.zeros((2, 16))), "has 1"),
    ],
)
def test_misuse_gets_a_clear_error(ubm, call, message):
    with pytest.raises(ValueError, match=message):
        call(ubm)
