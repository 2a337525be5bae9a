"""A streaming change of sample rate that keeps exact time: output j lies at input position j * down / up."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove

from kernels cimport polyphase
from simd cimport WIDEST


@cython.final
cdef class FilterBank(Owner):
    cdef polyphase.Filter bank

    def __init__(self, int64_t up, int64_t down, int coarseness, taps):
        self.bank.up, self.bank.down, self.bank.coarseness, self.bank.n_taps = up, down, coarseness, taps.shape[1]
        self.bank.taps = <float*>self.keep(taps, np.float32)
        if self.overrun():
            matrix = np.zeros((up, self.bank.n_taps + self.overrun(), WIDEST))
            for phase, output in np.ndindex(up, WIDEST):
                start, row = divmod(phase + output * down, up)
                matrix[phase, start:start + self.bank.n_taps, output] = taps[row]
            rows = np.flatnonzero((np.abs(matrix) > 1e-12).any((0, 2)))  # the sinc's zeros empty many
            self.bank.n_rows, self.bank.rows = len(rows), <int32_t*>self.keep(rows, np.int32)
            self.bank.bands = <float*>self.keep(matrix[:, rows], np.float32)

    cdef Py_ssize_t overrun(self) noexcept nogil:
        """How far past its last sample the banded kernel may read; zero where that kernel does not serve."""
        if WIDEST % self.bank.up or self.bank.down > 64 * self.bank.up:
            return 0
        return (WIDEST - 1) * self.bank.down // self.bank.up + 1


cdef struct ResamplerState:
    int64_t filled
    int64_t phase


@cython.final
cdef class Resampler(Stage):
    cdef public ResamplerState state
    cdef FilterBank filters
    cdef float* samples
    cdef Py_ssize_t capacity

    def __init__(self, FilterBank filters):
        self.filters = filters
        self.samples = <float*>self.remember("samples", filters.bank.n_taps + 4096, np.float32)
        self.capacity = filters.bank.n_taps + 4096 - filters.overrun()
        self.state.filled = filters.bank.n_taps // 2 - 1  # silence before the start centres the first output

    cdef bint is_sound(self):
        return 0 <= self.state.filled <= self.capacity and 0 <= self.state.phase < self.filters.bank.up

    cdef Py_ssize_t drain(self, float* out, Py_ssize_t space) noexcept nogil:
        """Write as many outputs as the input and `space` allow."""
        cdef const polyphase.Filter* bank = &self.filters.bank
        cdef int64_t starts = self.state.filled - bank.n_taps + 1
        if starts <= 0:
            return 0
        cdef Py_ssize_t n_out = min(<int64_t>space, (starts * bank.up - self.state.phase + bank.down - 1) // bank.down)
        if bank.n_rows:
            polyphase.filter_bands(bank, self.samples, self.state.phase, n_out, out)
        else:
            polyphase.filter_samples(bank, self.samples, self.state.phase, n_out, out)
        cdef int64_t position = self.state.phase + n_out * bank.down
        self.state.phase = position % bank.up
        self.state.filled -= position // bank.up
        memmove(self.samples, self.samples + position // bank.up, self.state.filled * sizeof(float))
        return n_out
