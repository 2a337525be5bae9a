"""Diagonal Gaussian mixtures, and the sufficient statistics of frames under one."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.features.frontend import FrontEnd
from ubmfast.models.description import Description
from ubmfast.native import core

Floats = NDArray[np.float64]


def as_float32(values: ArrayLike) -> NDArray[np.float32]:
    """As the core takes them: contiguous and aligned."""
    array = np.ascontiguousarray(values, np.float32)
    return array if array.flags.aligned else array.copy()


def as_frames(features: ArrayLike) -> NDArray[np.float32]:
    frames = np.asarray(features)
    if frames.ndim != 2 or frames.dtype.kind not in "fiu":
        raise ValueError(f"features must be real, of shape (n_frames, n_features), not {frames.dtype} {frames.shape}")
    return as_float32(frames)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Posterior-weighted sums over frames (adaptation paper, eq. 3-5). Those under one mixture add."""

    counts: Floats  # (n_components,)
    sums: Floats  # (n_components, n_features)
    squares: Floats  # (n_components, n_features)
    n_frames: int
    log_likelihood: float

    def __add__(self, other: "Statistics") -> "Statistics":
        if not isinstance(other, Statistics):
            return NotImplemented
        if other.sums.shape != self.sums.shape:
            raise ValueError("statistics add only if they were taken under the same mixture")
        return Statistics(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    def __radd__(self, other: int) -> "Statistics":
        """Lets `sum` start from its zero."""
        return self if other == 0 else NotImplemented


@dataclass(frozen=True, eq=False)
class Mixture:
    """A read-only mixture: a UBM or an adapted speaker. `front_end` says how its frames are made, if by ubmfast."""

    weights: Floats  # (n_components,)
    means: Floats  # (n_components, n_features)
    variances: Floats  # (n_components, n_features)
    front_end: FrontEnd | None = None

    def __post_init__(self) -> None:
        for name in ("weights", "means", "variances"):
            array = np.array(getattr(self, name), np.float64, order="C")
            array.flags.writeable = False
            if not (np.abs(array) <= 1e20).all():
                raise ValueError(f"a mixture's {name} must be finite")
            object.__setattr__(self, name, array)
        shape = self.means.shape
        if len(shape) != 2 or 0 in shape or self.variances.shape != shape or self.weights.shape != shape[:1]:
            raise ValueError(
                "a mixture needs weights (n_components,), and means and variances (n_components, n_features)"
            )
        if self.weights.min() < 0 or abs(self.weights.sum() - 1) > 1e-3:
            raise ValueError("a mixture's weights must be non-negative and sum to one")
        if self.variances.min() < 1e-12:
            raise ValueError("a mixture's variances must be at least 1e-12")
        if self.front_end and self.front_end.n_features != shape[1]:
            raise ValueError(
                f"the front end gives {self.front_end.n_features} features, but the mixture has {shape[1]}"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture, (self.weights, self.means, self.variances, self.front_end)

    @cached_property
    def _scorer(self) -> "core.Scorer":
        return core.Scorer(self.weights, self.means, self.variances)

    @cached_property
    def _description(self) -> Description:
        arrays = {"weights": self.weights, "means": self.means, "variances": self.variances}
        return Description("ubm", self.front_end, {}, arrays, {"tables.covariance": as_float32(self.covariance)})

    @cached_property
    def covariance(self) -> Floats:
        """The full covariance of the mixture as a whole."""
        offsets = self.means - self.weights @ self.means
        return np.asarray(np.diag(self.weights @ self.variances) + offsets.T * self.weights @ offsets)

    def log_likelihood(self, features: ArrayLike) -> NDArray[np.float32]:
        """(n_frames,) natural logarithms of the density (segmentation paper, eq. 1-2)."""
        return self._scorer.score(as_frames(features), False)[0]

    def posteriors(self, features: ArrayLike) -> NDArray[np.float32]:
        """(n_frames, n_components) shares of each frame (adaptation paper, eq. 1)."""
        return self._scorer.score(as_frames(features), True)[1]

    def likeliest(self, features: ArrayLike) -> NDArray[np.intp]:
        """(n_frames,) indices of the components with the highest posteriors."""
        return self._scorer.classify(as_frames(features))

    def statistics(self, features: ArrayLike) -> Statistics:
        frames = as_frames(features)
        counts, sums, squares, log_likelihood = self._scorer.accumulate(frames)
        return Statistics(counts, sums, squares, len(frames), log_likelihood)
