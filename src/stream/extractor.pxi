"""PCM to frames with no detector after them. The samples pass through in batches that stay in the cache."""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.string cimport memcpy


@cython.final
cdef class Extractor:
    cdef Converter converter
    cdef Framer framer

    def __init__(self, Converter converter not None, Analyser analyser not None):
        self.converter, self.framer = converter, Framer(analyser)

    cdef tuple extracted(self, Pcm pcm, bint last):
        cdef Py_ssize_t count, done = 0, width = self.framer.analyser.width
        most = (self.framer.state.filled + self.converter.most_outputs(pcm.n)) // self.framer.analyser.plan.hop_length
        rows, energies = np.empty((most, width), np.float32), np.empty(most, np.float32)
        cdef float* out = <float*>address(rows)
        cdef float* out_energies = <float*>address(energies)
        cdef bint full = True
        with nogil:
            while full:
                full = self.framer.fill(self.converter, &pcm)
                count = self.framer.analyse() if full or last else 0
                memcpy(out + done * width, self.framer.rows, count * width * sizeof(float))
                memcpy(out_energies + done, self.framer.energies, count * sizeof(float))
                done += count
        return rows[:done], energies[:done]

    def finish(self):
        """The last frames, and their log energies."""
        return self.extracted(self.converter.tail(), True)

    def extract(self, array):
        """The next frames, and their log energies. The array must be tidy."""
        cdef Py_buffer view
        cdef Pcm pcm
        if not self.converter.borrow(array, &view, &pcm):
            raise ValueError("these samples do not fit the converter")
        try:
            require_finite(is_finite(&pcm), "samples")
            return self.extracted(pcm, False)
        finally:
            PyBuffer_Release(&view)
