import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture as host
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import ubmfast
from ubmfast.interop.sklearn import GaussianMixture

FITTED = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bound_")


@pytest.fixture
def data(rng):
    return rng.normal(0, 2, (5, 6))[rng.integers(5, size=3000)] + rng.normal(size=(3000, 6)) * rng.uniform(0.5, 2, 6)


@parametrize_with_checks([GaussianMixture(), GaussianMixture(2)])
def test_the_estimator_checks(estimator, check):
    check(estimator)


def assert_same_fit(data, **options):
    ours = GaussianMixture(5, random_state=1, **options).fit(data)
    theirs = host.GaussianMixture(5, covariance_type="diag", random_state=1, **options).fit(data)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)
    for name in FITTED:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-3, 1e-4 * np.abs(getattr(theirs, name)).min())
    return ours, theirs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_init": 3, "reg_covar": 0.1},
        {"init_params": "k-means++"},
        {"init_params": "random_from_data", "tol": 1e-2},
        {"means_init": np.eye(5, 6), "precisions_init": np.ones((5, 6)), "weights_init": np.full(5, 0.2)},
    ],
    ids=lambda options: ",".join(options),
)
def test_it_fits_and_scores_as_scikit_learn_does(data, options):
    ours, theirs = assert_same_fit(data, **options)
    for method in ("score_samples", "predict_proba", "score", "aic", "bic"):
        assert_allclose(getattr(ours, method)(data), getattr(theirs, method)(data), rtol=1e-4, atol=1e-4)
    assert (ours.predict(data) == theirs.predict(data)).mean() > 0.999
    assert_allclose(ours.sample(9)[0], theirs.sample(9)[0], atol=1e-3)


@pytest.mark.parametrize(("offset", "scale"), [(1e5, 1), (0, 1e-9), (1e15, 1e13)])
def test_any_offset_and_scale(data, offset, scale):
    ours, theirs = assert_same_fit(data * scale + offset, reg_covar=0)
    assert_allclose(*(model.score_samples(data * scale + offset) for model in (ours, theirs)), atol=2e-3)


AWKWARD = {
    "constant in far clusters": lambda rng: rng.choice([3.0, 50_000.0, 70_001.0], 900),
    "constant in near clusters": lambda rng: rng.choice([0.3, 5.1, 17.7], 900),
    "a sentinel": lambda rng: np.append(rng.normal(size=899), 999_999),
    "mostly zero": lambda rng: rng.lognormal(10, 1, 900) * rng.integers(2, size=900),
    "all zero": lambda rng: np.zeros(900),
}


@pytest.mark.parametrize("column", AWKWARD)
def test_what_float32_cannot_resolve_is_still_right(rng, column):
    data = pd.DataFrame({"a": AWKWARD[column](rng), "b": rng.normal(size=900)})
    kinds = GaussianMixture, host.GaussianMixture
    ours, theirs = (kind(3, covariance_type="diag", random_state=0).fit(data) for kind in kinds)
    assert ours.bic(data) == pytest.approx(theirs.bic(data), rel=1e-4)
    assert_allclose(ours.score_samples(data + 1e9), theirs.score_samples(data + 1e9), rtol=1e-3)


def test_float32_stays_float32(data):
    model = GaussianMixture(3).fit(np.float32(data))
    assert model.means_.dtype == model.score_samples(np.float32(data)).dtype == np.float32


def test_a_warm_start_goes_on(data):
    stepped = GaussianMixture(5, random_state=0, max_iter=2, tol=0, warm_start=True)
    with pytest.warns(ConvergenceWarning):
        whole, *_ = GaussianMixture(5, random_state=0, max_iter=4, tol=0).fit(data), stepped.fit(data).fit(data)
    assert_allclose(stepped.means_, whole.means_, atol=1e-5)


def test_it_converts_both_ways(data):
    theirs = host.GaussianMixture(4, covariance_type="diag", tol=0.01).fit(data)
    ours = GaussianMixture.from_sklearn(theirs)
    back = GaussianMixture.from_mixture(ours.to_mixture()).to_sklearn()
    assert (type(back), ours.get_params()) == (host.GaussianMixture, theirs.get_params())
    assert_array_equal(back.means_, theirs.means_)
    assert_allclose([ours.score_samples(data), back.score_samples(data)], [theirs.score_samples(data)] * 2, rtol=1e-5)
    ours.means_ += 1  # as users do by hand; the original must not follow
    assert ours.score(data) < theirs.score(data) - 0.1


def test_only_diagonal_mixtures(data):
    with pytest.raises(ValueError, match="must be 'diag'"):
        GaussianMixture(covariance_type="full").fit(data)
    with pytest.raises(ValueError, match="not 'full'"):
        GaussianMixture.from_sklearn(host.GaussianMixture().fit(data))


def test_partial_fit_comes_close_to_fit(data):
    model = GaussianMixture(5, random_state=0)
    for batch in np.split(data, 30) * 3:
        model.partial_fit(batch)
    assert model.n_samples_seen_ == 9000
    assert model.score(data) > GaussianMixture(5, n_init=3, random_state=0).fit(data).score(data) - 0.05


def test_adapt_is_map_adaptation(data):
    ubm = GaussianMixture(5, random_state=0).fit(data)
    before, expected = ubm.means_.copy(), ubmfast.map_adapt(ubm.to_mixture(), data[:99] + 1, 4)
    assert_allclose(ubm.adapt(data[:99] + 1, 4).means_, expected.means, atol=1e-5)
    assert_array_equal(ubm.means_, before)


def test_memory_does_not_follow_rows_times_components(rng):
    data = rng.normal(size=(400_000, 8))
    tracemalloc.start()
    GaussianMixture(128, tol=1).fit_predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) * 128 * data.itemsize / 3
