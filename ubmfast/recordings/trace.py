"""The curves behind a recording's events."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Trace:
    """The core's bins of time (src/stream/trace.pxd). There are at most 4,096, however long the recording."""

    bin_seconds: float = 1.0
    bins: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 3), np.float32))
    frame_length: int = 1

    def curves(self, most: int) -> tuple[NDArray[np.float64], ...]:
        """At most so many times, peak levels in dBFS, change scores and thresholds. NaN stands for none."""
        group = max(1, -(-len(self.bins) // most))
        padded = np.concatenate([self.bins, np.tile([-np.inf, -np.inf, 0], (-len(self.bins) % group, 1))])
        levels, scores, thresholds = padded.T.reshape(3, -1, group)
        peaks = np.arange(len(levels)), (scores - thresholds).argmax(1)
        decibels = (levels.max(1) - np.log(self.frame_length)) * 10 / np.log(10)
        curves = decibels, scores[peaks], np.where(np.isfinite(scores[peaks]), thresholds[peaks], np.nan)
        times = (peaks[0] + 0.5) * group * self.bin_seconds
        return times, *(np.where(np.isfinite(curve), curve, np.nan) for curve in curves)
