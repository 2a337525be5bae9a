"""Bringing data of any offset, scale and type within the reach of the float32 kernels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.models.mixture import Floats, Mixture, Statistics

BLOCK = 1 << 18  # values converted at a time, which the cache holds
FURTHEST = 1e5  # deviations from the centre, at which float32 rounds a value by 0.6% of one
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

    @staticmethod
    def can_hold(mixture: Mixture) -> bool:
        """Whether float32 resolves every component: none is a speck at the far end of a feature's range."""
        deviations = np.sqrt(mixture.variances)
        return bool(mixture.variances.min() > LEAST_VARIANCE and (np.abs(mixture.means) < FURTHEST * deviations).all())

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

    def apply(self, kernel: Callable[[Any], Any], data: NDArray[Any], width: int, dtype: Any) -> NDArray[Any]:
        """What a kernel gives for each row, which is at most `width` values."""
        if self.plain and data.dtype == np.float32 and data.flags.c_contiguous:
            return np.asarray(kernel(data))
        out, done = np.empty((len(data), *kernel(data[:0]).shape[1:]), dtype), 0
        with np.errstate(over="ignore"):  # the kernel refuses what overflows
            for rows in self.blocks(data, width):
                out[done : done + len(rows)] = kernel(rows)
                done += len(rows)
        return out

    def statistics(self, mixture: Mixture, data: NDArray[Any]) -> Statistics:
        return reduce(add, map(mixture.statistics, self.blocks(data)))
