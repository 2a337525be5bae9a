"""The front end of a stream: it collects samples and turns whole frames into features."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memmove

from kernels cimport spectrum
from simd cimport LANES, WIDEST, vec


cdef struct FramerState:
    int64_t filled


@cython.final
cdef class Framer(Stage):
    """Frames do not affect each other, so it may analyse them in any grouping."""

    cdef public FramerState state
    cdef Analyser analyser
    cdef Py_ssize_t capacity
    cdef float* samples
    cdef float* rows
    cdef float energies[WIDEST]
    cdef vec* scratch

    def __init__(self, Analyser analyser):
        self.analyser = analyser
        self.capacity = analyser.plan.frame_length + (WIDEST - 1) * analyser.plan.hop_length
        self.samples = <float*>self.remember("samples", self.capacity, np.float32)
        self.rows = self.floats(WIDEST * analyser.width)
        self.scratch = <vec*>self.floats(spectrum.analysis_scratch(&analyser.plan) * LANES)

    cdef bint is_sound(self):
        return 0 <= self.state.filled <= self.capacity

    cdef bint fill(self, Converter converter, Pcm* pcm) noexcept nogil:
        """Returns whether the batch is full. If not, `pcm` is used up."""
        self.state.filled += converter.pull(pcm, self.samples + self.state.filled, self.capacity - self.state.filled)
        return self.state.filled == self.capacity

    cdef Py_ssize_t ready(self) noexcept nogil:
        cdef Py_ssize_t spare = self.state.filled - self.analyser.plan.frame_length
        return 1 + spare // self.analyser.plan.hop_length if spare >= 0 else 0

    cdef Py_ssize_t analyse(self) noexcept nogil:
        """Fill `rows` and `energies` with every whole frame, and return how many."""
        cdef Py_ssize_t n_frames = self.ready(), used = n_frames * self.analyser.plan.hop_length
        spectrum.analyse(&self.analyser.plan, self.samples, n_frames, self.rows, self.energies, self.scratch)
        self.state.filled -= used
        memmove(self.samples, self.samples + used, self.state.filled * sizeof(float))
        return n_frames
