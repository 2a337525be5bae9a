"""The M step of EM."""

import numpy as np

from ubmfast.models.mixture import Floats, Mixture, Statistics


def maximise(mixture: Mixture, statistics: Statistics, floor: Floats | float, ridge: Floats | float = 0.0) -> Mixture:
    """Variances gain `ridge`, and are at least `floor`. A component that took no frames keeps its place."""
    alive = statistics.counts[:, None] > 1e-3
    counts = np.maximum(statistics.counts, 1e-3)
    means = np.where(alive, statistics.sums / counts[:, None], mixture.means)
    spreads = np.maximum(statistics.squares / counts[:, None] - means**2, 0)
    return Mixture(counts / counts.sum(), means, np.maximum(np.where(alive, spreads + ridge, mixture.variances), floor))
