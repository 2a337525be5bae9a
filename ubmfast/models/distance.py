"""The distance between two windows of frames (segmentation paper, eq. 4)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ubmfast.models.mixture import as_float32
from ubmfast.native import core


def divergence(former: ArrayLike, latter: ArrayLike, *, means: bool = False) -> NDArray[np.float32]:
    """tr[(Cf - Cl)(Cl^-1 - Cf^-1)] / 2 for the maximum-likelihood covariances of (..., n_frames, n_features) windows.

    With `means`, the term for the windows' means is added, which gives the symmetric Kullback-Leibler divergence.
    """
    a, b = as_float32(former), as_float32(latter)
    if min(a.ndim, b.ndim) < 2 or a.shape[:-2] != b.shape[:-2] or a.shape[-1] != b.shape[-1]:
        raise ValueError(f"windows must be (..., n_frames, n_features) and agree, not {a.shape} and {b.shape}")
    if not 0 < a.shape[-1] < min(a.shape[-2], b.shape[-2]):
        raise ValueError("a window needs more frames than features, or its covariance is singular")
    result = core.window_divergences(a.reshape(-1, *a.shape[-2:]), b.reshape(-1, *b.shape[-2:]), means)
    if not np.isfinite(result).all():
        raise ValueError("a window's values are not finite, or its covariance is singular")
    return result.reshape(a.shape[:-2])[()]
