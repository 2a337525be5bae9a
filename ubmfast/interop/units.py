"""Bringing data of any offset, scale and type within the reach of the float32 kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.models.mixture import Floats, Mixture, Statistics

BLOCK = 1 << 18  # values converted at a time, which the cache holds
LEAST_VARIANCE = 1e-12  # that a `Mixture` takes


@dataclass(frozen=True, eq=False)
class Units:
    """The kernels see (x - centre) / scale. Data that is `plain` goes to them as it is."""

    centre: Floats
    scale: Floats
    plain: bool

    @classmethod
    def around(cls, means: Floats, variances: Floats) -> "Units":
        """Units for data that is spread about like these components."""
        centre, narrowest = np.median(means, 0), np.sqrt(variances.min(0))
        spread = np.sqrt(variances.max(0)) + np.abs(means - centre).max(0)
        if (
            (np.abs(centre) < 100 * spread).all()
            and narrowest.min() > 1e-4
            and 0.01 < spread.min() <= spread.max() < 1e5
        ):
            return cls(np.zeros_like(centre), np.ones_like(centre), True)
        # Half way between the two leaves room at both ends of float32's range.
        return cls(centre, np.sqrt(narrowest * spread), False)

    def mixture(self, weights: Floats, means: Floats, variances: Floats) -> Mixture:
        return Mixture(weights / weights.sum(), (means - self.centre) / self.scale, variances / self.scale**2)

    def parameters(self, mixture: Mixture) -> tuple[Floats, Floats, Floats]:
        return mixture.weights.copy(), mixture.means * self.scale + self.centre, mixture.variances * self.scale**2

    @property
    def log_volume(self) -> float:
        """What to take off a log-likelihood in these units."""
        return float(np.log(self.scale).sum())

    def blocks(self, data: NDArray[Any], width: int = 0) -> Iterator[NDArray[Any]]:
        """The rows, in blocks that stay small even where each row gives `width` values."""
        length = max(1, BLOCK // max(width, data.shape[1]))
        for start in range(0, len(data), length):
            block = data[start : start + length]
            yield block if self.plain else (block - self.centre) / self.scale

    def statistics(self, mixture: Mixture, data: NDArray[Any]) -> Statistics:
        return reduce(add, map(mixture.statistics, self.blocks(data)))
