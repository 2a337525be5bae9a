"""A streaming change of sample rate that keeps exact time: output j lies at input position j * down / up."""

from libc.stdint cimport int64_t
from libc.string cimport memmove

cimport packs
from arena cimport Arena, is_counting, take_floats
from audio cimport filters
from finite cimport LARGEST
from kernels cimport polyphase
from kernels.polyphase cimport LEAST_STRETCH, STRETCH, Filter
from packs cimport Pack
from simd cimport LANES, vec


cdef enum:
    WAITING_SAMPLES = 16384  # of small pushes; the more that wait, the less often threads trade the GIL


cdef struct Resampler:
    const Filter* filter
    Py_ssize_t capacity
    int64_t filled, phase
    float* samples  # with a margin of zeros on each side, which the kernel reads and ignores
    vec* columns


cdef inline void init(Resampler* self, Arena* arena, const Filter* filter) noexcept nogil:
    self.filter, self.capacity = filter, filter.n_taps + WAITING_SAMPLES
    self.samples = take_floats(arena, self.capacity + 2 * filters.reach(filter))
    self.columns = <vec*>take_floats(arena, polyphase.decimation_scratch(filter) * LANES)
    if not is_counting(arena):
        self.samples += filters.reach(filter)
    self.filled = filter.n_taps // 2 - 1  # silence before the start centres the first output


cdef inline void exchange(Resampler* self, Pack* pack) noexcept nogil:
    packs.stage(pack, "resampler")
    packs.integer(pack, "filled", &self.filled, 0, self.capacity)
    packs.integer(pack, "phase", &self.phase, 0, self.filter.up - 1)
    packs.floats(pack, "samples", self.samples, self.filled, 2 * LARGEST)


cdef inline int64_t n_ready(const Resampler* self, Py_ssize_t n_more) noexcept nogil:
    """How many outputs it could give after so many more inputs."""
    cdef int64_t starts = self.filled + n_more - self.filter.n_taps + 1
    return (starts * self.filter.up - self.phase + self.filter.down - 1) // self.filter.down if starts > 0 else 0


cdef inline Py_ssize_t drain(Resampler* self, float* out, Py_ssize_t space) noexcept nogil:
    """Write as many outputs as the input and `space` allow."""
    cdef const Filter* filter = self.filter
    cdef Py_ssize_t n_out = min(<int64_t>space, n_ready(self, 0))
    cdef Py_ssize_t stretch, done = 0
    while filter.n_weights and n_out - done >= LANES * LEAST_STRETCH:
        stretch = min(<Py_ssize_t>STRETCH, (n_out - done) // (LANES * LEAST_STRETCH) * LEAST_STRETCH)
        polyphase.decimate(filter, self.samples + done * filter.down, stretch, out + done, self.columns)
        done += LANES * stretch
    if filter.n_matrices:
        polyphase.filter_runs(filter, self.samples + done * filter.down, self.phase, n_out - done, out + done)
    else:
        polyphase.filter_samples(filter, self.samples, self.phase, n_out, out)
    cdef int64_t position = self.phase + n_out * filter.down
    self.phase = position % filter.up
    self.filled -= position // filter.up
    memmove(self.samples, self.samples + position // filter.up, self.filled * sizeof(float))
    return n_out


cdef inline bint would_give(const Resampler* self, Py_ssize_t n_more, int64_t n_out) noexcept nogil:
    """n_ready(n_more) >= n_out. Every small push asks, so it does without the division."""
    cdef int64_t starts = self.filled + n_more - self.filter.n_taps + 1
    return n_out <= 0 or starts * self.filter.up - self.phase > (n_out - 1) * self.filter.down
