"""A recording's samples, kept in a temporary file for the large models, since ten hours would fill 2 GB of memory."""

from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

SAMPLE = np.dtype(np.float32)


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def add(self, samples: bytes) -> None:
        self._file.write(samples)

    def read(self, start: int, count: int) -> NDArray[np.float32]:
        """Past the end there is silence. Nothing may be added afterwards."""
        self._file.seek(start * SAMPLE.itemsize)
        return np.frombuffer(self._file.read(count * SAMPLE.itemsize).ljust(count * SAMPLE.itemsize, b"\0"), SAMPLE)

    def join(self, places: NDArray[np.intp], length: int) -> NDArray[np.float32]:
        """The blocks of `length` samples at these places, end to end."""
        stretches = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
        return np.concatenate([self.read(int(stretch[0]) * length, len(stretch) * length) for stretch in stretches])
