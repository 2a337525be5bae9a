"""An ONNX file with one input, run on the calling thread alone."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.storage.archive import FormatError


class Graph:
    """Any number of threads may run it at once."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for each length of input
        options.log_severity_level = 4  # faults are raised, so they need not be printed too
        self.path = path
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise FormatError(f"{path}: not an ONNX model that onnxruntime can load ({error})") from None
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._input = self._session.get_inputs()[0].name

    def run(self, batch: NDArray[np.floating[Any]]) -> NDArray[np.float32]:
        """Its first output."""
        try:
            return np.asarray(self._session.run(None, {self._input: batch.astype(np.float32)})[0], np.float32)
        except Exception as error:
            raise FormatError(f"{self.path}: this model does not take such input ({error})") from None
