"""The overlap model: pyannote's segmentation 3.0, which follows up to three voices through ten seconds."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ubmfast.storage.archive import FormatError
from ubmfast.storage.files import PathLike
from ubmfast.voices.hub import download, locate
from ubmfast.voices.runtime import Graph

DEFAULT = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx", "733a93b6473d019a773298e08cefa686894b1854"
HOP, CENTRE = 270, 495  # samples from one of its frames to the next, and to the middle of the first
# The voices that speak in each of its classes.
CLASSES = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)


class OverlapModel:
    def __init__(self, path: Path) -> None:
        self._graph = Graph(path)

    def chances(self, windows: NDArray[np.float32], tick: int) -> NDArray[np.float32]:
        """(n_windows, n_ticks, n_classes), for windows of 16 kHz samples and ticks of so many samples."""
        logs = self._graph.run((windows / (np.abs(windows).max(1, keepdims=True) + 1e-9))[:, None])
        if logs.ndim != 3 or logs.shape[2] != len(CLASSES):
            raise FormatError(f"{self._graph.path}: not pyannote's segmentation 3.0")
        frames = np.round((np.arange(tick // 2, windows.shape[1], tick) - CENTRE) / HOP).astype(int)
        return np.asarray(np.exp(logs[:, frames.clip(0, logs.shape[1] - 1)]))


_loaded = lru_cache(2)(OverlapModel)


def load_overlap_model(source: PathLike | None = None) -> OverlapModel:
    """From a file or a name on Hugging Face. None is the default."""
    option = "--overlap-model (in Python, overlap_model=)"
    return _loaded(download(*DEFAULT, option) if source is None else locate(source, option))
