"""A streaming change of sample rate that keeps exact time: output j lies at input position j * down / up."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove

from kernels cimport polyphase
from simd cimport WIDEST


cdef enum:
    LARGEST_MATRICES = 1 << 17  # floats; enough for 11,025 Hz
    WORKING_SAMPLES = 4096  # of a large push at a time, which stay in the fastest cache
    WAITING_SAMPLES = 16384  # of small pushes; the more that wait, the less often threads trade the GIL


@cython.final
cdef class FilterBank(Owner):
    cdef polyphase.Filter bank
    cdef Py_ssize_t reach  # how far the kernel may read outside the samples that it needs

    def __init__(self, int64_t up, int64_t down, int coarseness, taps):
        self.bank.up, self.bank.down, self.bank.coarseness, self.bank.n_taps = up, down, coarseness, taps.shape[1]
        self.bank.taps = <float*>self.keep(taps, np.float32)
        self.reach = WIDEST * down // up + 2
        cycle = np.lcm(up, WIDEST)
        if coarseness == 0 and cycle * (self.bank.n_taps + self.reach) <= LARGEST_MATRICES:
            outputs = np.arange(cycle)
            starts, phases = np.divmod(outputs * down, up)
            columns = (starts - starts[outputs // WIDEST * WIDEST])[:, None] + np.arange(self.bank.n_taps)
            matrices = np.zeros((cycle, columns.max() + 1), np.float32)
            matrices[outputs[:, None], columns] = taps[phases]
            rows = np.flatnonzero((np.abs(matrices) > 1e-12).any(0))  # the sinc's zeros may empty some
            self.bank.n_matrices, self.bank.n_rows = cycle // WIDEST, len(rows)
            self.bank.inverse, self.bank.rows = pow(<object>down, -1, <object>up), <int32_t*>self.keep(rows, np.int32)
            matrices = matrices[:, rows].reshape(-1, WIDEST, len(rows)).swapaxes(1, 2)
            self.bank.matrices = <float*>self.keep(matrices, np.float32)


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
        self.capacity = filters.bank.n_taps + WAITING_SAMPLES
        self.samples = <float*>self.remember("samples", self.capacity + 2 * filters.reach, np.float32) + filters.reach
        self.arrays["samples"] = self.arrays["samples"][filters.reach:][:self.capacity]  # the margins stay zero
        self.state.filled = filters.bank.n_taps // 2 - 1  # silence before the start centres the first output

    cdef bint is_sound(self):
        return 0 <= self.state.filled <= self.capacity and 0 <= self.state.phase < self.filters.bank.up

    def snapshot(self):
        """Only the samples in use, so that a stored state does not depend on the capacity."""
        return self.state, {"samples": self.arrays["samples"][:self.state.filled].copy()}

    def restore(self, state, arrays):
        Stage.restore(self, state, {"samples": np.pad(arrays["samples"], (0, self.capacity - arrays["samples"].size))})

    cdef int64_t n_ready(self, Py_ssize_t n_more) noexcept nogil:
        """How many outputs it could give after so many more inputs."""
        cdef const polyphase.Filter* bank = &self.filters.bank
        cdef int64_t starts = self.state.filled + n_more - bank.n_taps + 1
        return (starts * bank.up - self.state.phase + bank.down - 1) // bank.down if starts > 0 else 0

    cdef Py_ssize_t drain(self, float* out, Py_ssize_t space) noexcept nogil:
        """Write as many outputs as the input and `space` allow."""
        cdef const polyphase.Filter* bank = &self.filters.bank
        cdef Py_ssize_t n_out = min(<int64_t>space, self.n_ready(0))
        if bank.n_matrices:
            polyphase.filter_runs(bank, self.samples, self.state.phase, n_out, out)
        else:
            polyphase.filter_samples(bank, self.samples, self.state.phase, n_out, out)
        cdef int64_t position = self.state.phase + n_out * bank.down
        self.state.phase = position % bank.up
        self.state.filled -= position // bank.up
        memmove(self.samples, self.samples + position // bank.up, self.state.filled * sizeof(float))
        return n_out
