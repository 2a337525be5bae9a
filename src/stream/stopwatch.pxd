"""Where a stream's time goes, for `ubmfast bench`."""

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef enum:
    OUTSIDE, CONVERTING, ANALYSING, ENCODING, DECIDING, N_LAPS


cdef struct Stopwatch:
    bint running
    double seconds[N_LAPS]
    double last


cdef inline void lap(Stopwatch* self, int kind) noexcept nogil:
    """Book the time since the last lap."""
    cdef timespec clock
    if self.running:
        clock_gettime(CLOCK_MONOTONIC, &clock)
        self.seconds[kind] += clock.tv_sec + 1e-9 * clock.tv_nsec - self.last
        self.last = clock.tv_sec + 1e-9 * clock.tv_nsec
