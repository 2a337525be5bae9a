"""Where a stream's time goes, for `ubmfast bench`."""

cimport cython
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef enum Lap:
    OUTSIDE, CONVERTING, ANALYSING, ENCODING, DECIDING, N_LAPS


@cython.final
cdef class Stopwatch:
    cdef double seconds[<int>N_LAPS]
    cdef double last

    def read(self):
        """The seconds spent converting, analysing, encoding and deciding."""
        return [self.seconds[kind] for kind in range(<int>CONVERTING, <int>N_LAPS)]


cdef inline void lap(Stopwatch stopwatch, Lap kind) noexcept nogil:
    """Book the time since the last lap, if there is a stopwatch."""
    cdef timespec clock
    if stopwatch is not None:
        clock_gettime(CLOCK_MONOTONIC, &clock)
        stopwatch.seconds[<int>kind] += clock.tv_sec + 1e-9 * clock.tv_nsec - stopwatch.last
        stopwatch.last = clock.tv_sec + 1e-9 * clock.tv_nsec
