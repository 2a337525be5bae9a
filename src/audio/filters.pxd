"""The resampler's filter: a Kaiser-windowed sinc in polyphase form. It is read-only once made.

Going down, the transition band straddles the new Nyquist frequency, which halves the filter: what aliases lands
above the passband, where no mel band looks. Going up, it ends there, so that no image is left.
"""

from libc.math cimport M_PI, ceil, fabs, sin
from libc.stdint cimport int32_t, int64_t

from arena cimport Arena, is_counting, take, take_floats
from kernels.polyphase cimport Filter
from simd cimport LANES, WIDEST


cdef extern from *:
    const double WHOLE_PASSBAND "0.925"  # of the lower Nyquist frequency: 7.4 kHz, the top of the highest mel band


cdef enum:
    ATTENUATION = 60  # dB
    MOST_PHASES = 1024
    LARGEST_MATRICES = 1 << 17  # floats; enough for 11,025 Hz


cdef inline int64_t common_divisor(int64_t a, int64_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef inline Py_ssize_t reach(const Filter* self) noexcept nogil:
    """How far the kernel may read outside the samples that it needs."""
    return WIDEST * self.down // self.up + 2


cdef inline double kaiser(double place) noexcept nogil:
    """The window, from -1 to 1, by the series of the Bessel function I0."""
    cdef double beta = 0.1102 * (ATTENUATION - 8.7), quarter_square = beta * beta * max(0.0, 1 - place * place) / 4
    cdef double total = 1
    cdef int k
    for k in range(18, 0, -1):
        total = 1 + total * (quarter_square / (k * k))
    return total


cdef inline void design(float* taps, Py_ssize_t n_taps, double phase, double cutoff) noexcept nogil:
    """One row, for an output that lies `phase` of a sample after the taps' centre."""
    cdef Py_ssize_t i
    cdef double offset, angle, total = 0
    for i in range(n_taps):
        offset = i - (n_taps // 2 - 1) - phase
        angle = 2 * M_PI * cutoff * offset
        taps[i] = (sin(angle) / angle if angle else 1) * kaiser(2 * offset / n_taps)
        total += taps[i]
    for i in range(n_taps):
        taps[i] = taps[i] / total if fabs(taps[i]) > 1e-12 else 0  # the sinc's zeros, which need no work


cdef inline float entry(const Filter* self, int64_t output, Py_ssize_t row) noexcept nogil:
    """An output's weight for the sample that lies `row` after the first one that its run reads."""
    cdef int64_t tap = row - (output * self.down // self.up - output // WIDEST * WIDEST * self.down // self.up)
    return self.taps[output * self.down % self.up * self.n_taps + tap] if 0 <= tap < self.n_taps else 0


cdef inline void make_matrices(Filter* self, Arena* arena, Py_ssize_t cycle) noexcept nogil:
    """`cycle` outputs pass before the phases of the runs repeat."""
    cdef Py_ssize_t output, row, most_rows = self.n_taps + reach(self)
    cdef int32_t* rows = <int32_t*>take(arena, most_rows * sizeof(int32_t))
    cdef float* matrices = take_floats(arena, cycle * most_rows)
    if is_counting(arena):
        return
    self.n_matrices, self.rows, self.matrices = cycle // WIDEST, rows, matrices
    while self.inverse * self.down % self.up != 1 % self.up:
        self.inverse += 1
    for row in range(most_rows):  # the sinc's zeros may leave a row empty
        for output in range(cycle):
            if entry(self, output, row) != 0:
                rows[self.n_rows] = row
                self.n_rows += 1
                break
    for output in range(cycle):
        for row in range(self.n_rows):
            matrices[(output // WIDEST * self.n_rows + row) * WIDEST + output % WIDEST] = entry(self, output, rows[row])


cdef inline void list_weights(Filter* self, Arena* arena) noexcept nogil:
    cdef float* weights = take_floats(arena, self.n_taps)
    cdef int32_t* places = <int32_t*>take(arena, self.n_taps * sizeof(int32_t))
    cdef Py_ssize_t i
    self.weights, self.places, self.n_weights = weights, places, is_counting(arena)
    for i in range(0 if is_counting(arena) else self.n_taps):
        weights[self.n_weights], places[self.n_weights] = self.taps[i], i * LANES
        self.n_weights += self.taps[i] != 0


cdef inline void init(
    Filter* self, Arena* arena, int64_t source_rate, int64_t target_rate, double passband
) noexcept nogil:
    """A narrower `passband` makes a shorter filter. It applies only in going down."""
    if source_rate < target_rate:
        passband = WHOLE_PASSBAND
    cdef int64_t divisor = common_divisor(source_rate, target_rate)
    self.up, self.down = target_rate // divisor, source_rate // divisor
    cdef double nyquist = min(1.0, <double>self.up / self.down) / 2  # in cycles per input sample
    cdef double transition = (1 - passband) * nyquist * (2 if self.up < self.down else 1)
    self.n_taps = WIDEST * <Py_ssize_t>ceil((ATTENUATION - 8) / (14.36 * transition) / WIDEST - 0.1)
    self.coarseness = 0
    while self.up > <int64_t>MOST_PHASES << self.coarseness:
        self.coarseness += 1
    cdef Py_ssize_t row, group = 1 << self.coarseness, n_rows = (self.up + group - 1) // group
    cdef float* taps = take_floats(arena, <int64_t>n_rows * self.n_taps)
    self.taps = taps
    for row in range(0 if is_counting(arena) else n_rows):
        design(
            taps + row * self.n_taps, self.n_taps, (row * group + (group - 1) / 2.0) / self.up,
            passband * nyquist + transition / 2,
        )
    cdef int64_t cycle = self.up * WIDEST // common_divisor(self.up, WIDEST)
    if self.coarseness == 0 and cycle * (self.n_taps + reach(self)) <= LARGEST_MATRICES:
        make_matrices(self, arena, cycle)
        if self.up == 1 and self.down <= 6:
            list_weights(self, arena)
