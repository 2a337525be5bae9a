"""A yardstick for the kernels: multiply-adds that wait for neither memory nor each other."""

from simd cimport LANES, splat, total, vec

LANE_COUNT = LANES


cdef enum:
    SUMS = 12  # enough to hide the latency, and few enough for 16 registers


def multiply_adds(Py_ssize_t n_rounds, float gain=0.5):
    """How many were done, and their result, which keeps the compiler from leaving them out."""
    cdef vec chains[SUMS]
    cdef vec sums = splat(0)
    cdef Py_ssize_t i, _
    with nogil:
        for i in range(SUMS):
            chains[i] = splat(i + gain)
        for _ in range(n_rounds):
            for i in range(SUMS):
                chains[i] = chains[i] * splat(gain) + splat(1)
        for i in range(SUMS):
            sums += chains[i]
    return n_rounds * SUMS * LANES, total(sums)
