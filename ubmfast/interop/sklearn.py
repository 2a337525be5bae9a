"""scikit-learn's diagonal `GaussianMixture` on ubmfast's kernels. It needs the `sklearn` extra."""

import copy
import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import mixture as host
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ubmfast.interop.units import LEAST_VARIANCE, Units
from ubmfast.models.adaptation import Relevance, map_adapt
from ubmfast.models.estimation import maximise
from ubmfast.models.mixture import Floats, Mixture, Statistics

START_BUDGET = 1 << 21  # rows times components on which scikit-learn finds the starting point
LEAST_START_ROWS = 8  # for each component
FORGETTING = 0.6  # stepwise EM converges for exponents from 0.5 to 1, and faster for the smaller
ASSUMED_ROWS = 100  # for each component, behind a model that was fitted elsewhere
ARRAYS = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")

Parameters = tuple[Floats, Floats, Floats]  # weights, means and variances


@lru_cache(8)
def _prepare(weights: bytes, means: bytes, precision_roots: bytes) -> tuple[Units, Mixture]:
    """Keyed by value, because users set the fitted attributes by hand."""
    shares = np.frombuffer(weights)
    centres, roots = (np.frombuffer(values).reshape(len(shares), -1) for values in (means, precision_roots))
    units = Units.around(centres, roots**-2)
    return units, _resolved(units.mixture(shares, centres, roots**-2))


def _resolved(mixture: Mixture) -> Mixture:
    if not Units.can_hold(mixture):
        raise ValueError("a component is too narrow for float32; standardise the features, or raise reg_covar")
    return mixture


def _transfer(source: Any, target: Any) -> Any:
    if source.covariance_type != "diag":
        raise ValueError(f"only a mixture with covariance_type='diag' converts, not {source.covariance_type!r}")
    vars(target).update(copy.deepcopy(vars(source)))
    return target


class GaussianMixture(host.GaussianMixture):  # type: ignore[misc]
    """Takes scikit-learn's parameters, with "diag" as the default and only `covariance_type`.

    It computes in float32, and leaves to scikit-learn the rare data that float32 cannot resolve.
    """

    lower_bound_: float

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "diag",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        super().__init__(**{name: value for name, value in locals().items() if name not in ("self", "__class__")})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags

    @classmethod
    def from_sklearn(cls, model: host.GaussianMixture) -> "GaussianMixture":
        return _transfer(model, cls())  # type: ignore[no-any-return]

    def to_sklearn(self) -> host.GaussianMixture:
        return _transfer(self, host.GaussianMixture())

    @classmethod
    def from_mixture(cls, mixture: Mixture) -> "GaussianMixture":
        model = cls(len(mixture.weights))
        model._adopt((mixture.weights, mixture.means, mixture.variances), np.float64)
        model.n_features_in_, model.converged_, model.n_iter_, model.lower_bound_ = (
            model.means_.shape[1],
            True,
            0,
            -np.inf,
        )
        return model

    def to_mixture(self) -> Mixture:
        check_is_fitted(self)
        return Mixture(self.weights_, self.means_, self.covariances_)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        warm = self.warm_start and hasattr(self, "converged_")
        data, random = self._training_data(X, reset=not warm), check_random_state(self.random_state)
        try:
            runs = (
                self._run(self._fitted() if warm else self._start(data, random), data, warm)
                for _ in range(1 if warm else self.n_init)
            )
            parameters, bounds, self.converged_ = max(runs, key=lambda run: run[1][-1:])
        except ValueError:  # beyond float32; if the fault is the caller's, scikit-learn raises it again
            exact = self._in_float64().fit(np.asarray(data, np.float64))
            self.__dict__.update({name: value for name, value in vars(exact).items() if name.endswith("_")})
            self._adopt((self.weights_, self.means_, self.covariances_), data.dtype)
            self.n_samples_seen_ = len(data)
            return self
        self._adopt(parameters, data.dtype)
        self.lower_bounds_, self.n_iter_, self.n_samples_seen_ = bounds, len(bounds), len(data)
        self.lower_bound_ = bounds[-1] if bounds else -np.inf
        if self.max_iter and not self.converged_:
            warnings.warn("EM did not converge; raise max_iter or tol, or start elsewhere", ConvergenceWarning, 2)
        return self

    def fit_predict(self, X: ArrayLike, y: None = None) -> NDArray[np.intp]:
        return self.fit(X).predict(X)

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """One step of online EM (Cappé and Moulines, 2009). Batches should be shuffled; the first gives the start."""
        first = not hasattr(self, "means_")
        data = self._training_data(X, reset=True) if first else self._data(X)
        units, mixture = self._start(data, check_random_state(self.random_state)) if first else self._fitted()
        seen = 0 if first else getattr(self, "n_samples_seen_", ASSUMED_ROWS * self.n_components)
        found = units.statistics(mixture, data)
        past = (len(data) * ((1 + seen / len(data)) ** FORGETTING - 1)) * mixture.weights[:, None]  # in rows
        squares = np.maximum(mixture.variances - self.reg_covar / units.scale**2, 0) + mixture.means**2
        blend = found + Statistics(past[:, 0], past * mixture.means, past * squares, 0, 0.0)
        self._adopt(units.parameters(_resolved(self._maximise(units, mixture, blend))), data.dtype)
        self.lower_bound_, self.converged_ = found.log_likelihood / len(data) - units.log_volume, False
        self.n_samples_seen_, self.n_iter_ = seen + len(data), getattr(self, "n_iter_", 0) + 1
        return self

    def adapt(self, X: ArrayLike, relevance: float | Relevance = 16.0, iterations: int = 1) -> "GaussianMixture":
        """A new model, MAP-adapted from this one as by `ubmfast.map_adapt`."""
        data, (units, ubm) = self._data(X), self._fitted()
        adapted, frames = copy.deepcopy(self), np.concatenate(list(units.blocks(data)))
        adapted._adopt(units.parameters(map_adapt(ubm, frames, relevance, iterations=iterations)), self.means_.dtype)
        return adapted

    def score_samples(self, X: ArrayLike) -> NDArray[Any]:
        return self._each_row(X, "score_samples", Mixture.log_likelihood)

    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        return self._each_row(X, "predict_proba", Mixture.posteriors)

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        return self._each_row(X, "predict", Mixture.likeliest)

    def _each_row(self, X: ArrayLike, name: str, kernel: Callable[[Mixture, Any], Any]) -> NDArray[Any]:
        data = self._data(X)
        dtype = np.intp if name == "predict" else data.dtype
        try:
            units, mixture = self._fitted()
            found = units.apply(partial(kernel, mixture), data, len(mixture.weights), dtype)
        except ValueError:  # as in `fit`
            return np.asarray(getattr(self._in_float64(), name)(np.asarray(data, np.float64)), dtype)
        if name == "score_samples" and not units.plain:
            found -= units.log_volume
        return found

    def _in_float64(self) -> host.GaussianMixture:
        """scikit-learn's own, for data that has been checked."""
        model = self.to_sklearn()
        vars(model).pop("feature_names_in_", None)
        vars(model).update({name: np.asarray(vars(model)[name], np.float64) for name in ARRAYS if name in vars(model)})
        return model

    def _data(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        # The kernels check for NaN and infinity while the rows are in the cache.
        return np.asarray(validate_data(self, X, dtype=[np.float64, np.float32], reset=False, ensure_all_finite=False))

    def _training_data(self, X: ArrayLike, reset: bool) -> NDArray[Any]:
        self._validate_params()
        if self.covariance_type != "diag":
            raise ValueError(f"covariance_type must be 'diag', not {self.covariance_type!r}")
        least = max(2, self.n_components)
        return np.asarray(validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_samples=least, reset=reset))

    def _fitted(self) -> tuple[Units, Mixture]:
        values = self.weights_, self.means_, self.precisions_cholesky_
        return _prepare(*(np.asarray(array, np.float64).tobytes() for array in values))

    def _adopt(self, parameters: Parameters, dtype: Any) -> None:
        weights, means, variances = parameters
        roots = 1 / np.sqrt(variances)
        arrays = weights, means, variances, roots**2, roots
        self.__dict__.update(zip(ARRAYS, (array.astype(dtype) for array in arrays), strict=True))

    def _start(self, data: NDArray[Any], random: np.random.RandomState) -> tuple[Units, Mixture]:
        """scikit-learn's own starting point, found on a sample of the rows if there are many."""
        size = max(START_BUDGET // max(self.n_components, data.shape[1]), LEAST_START_ROWS * self.n_components)
        sample = data if len(data) <= size else data[np.sort(random.permutation(len(data))[:size])]
        options = {"max_iter": 0, "n_init": 1, "random_state": random, "warm_start": False, "verbose": 0}
        start = host.GaussianMixture(**self.get_params() | options)
        start.covariances_ = None  # it reads this back, but does not set it when it is given precisions
        start.fit(sample)
        weights, means, roots = (x.astype(float) for x in (start.weights_, start.means_, start.precisions_cholesky_))
        units = Units.around(means, roots**-2)
        return units, units.mixture(weights, means, roots**-2)

    def _maximise(self, units: Units, mixture: Mixture, statistics: Statistics) -> Mixture:
        return maximise(mixture, statistics, LEAST_VARIANCE, self.reg_covar / units.scale**2)

    def _run(
        self, start: tuple[Units, Mixture], data: NDArray[Any], warm: bool
    ) -> tuple[Parameters, list[float], bool]:
        """The parameters, the mean log-likelihood at each iteration, and whether it settled."""
        (units, mixture), bounds, converged = start, [self.lower_bound_ if warm else -np.inf], False
        while len(bounds) <= self.max_iter and not converged:
            statistics = units.statistics(mixture, data)
            mixture = self._maximise(units, mixture, statistics)
            bounds.append(statistics.log_likelihood / len(data) - units.log_volume)
            converged = bool(abs(bounds[-1] - bounds[-2]) < self.tol)
            if self.verbose and (converged or (len(bounds) - 1) % self.verbose_interval == 0):
                print(f"Iteration {len(bounds) - 1}: mean log-likelihood {bounds[-1]:.5f}")
        return units.parameters(_resolved(mixture)), bounds[1:], converged
