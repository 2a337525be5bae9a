"""A yardstick for the kernels: multiply-adds that wait for neither memory nor each other."""

from simd cimport splat, total, vec


cdef enum:
    CHAINS = 12  # enough to hide the latency, and few enough for 16 registers


cdef inline float multiply_adds(Py_ssize_t n_rounds, float gain) noexcept nogil:
    """Their result keeps the compiler from leaving them out."""
    cdef vec chains[CHAINS]
    cdef vec sums = splat(0)
    cdef Py_ssize_t i, _
    for i in range(CHAINS):
        chains[i] = splat(i + gain)
    for _ in range(n_rounds):
        for i in range(CHAINS):
            chains[i] = chains[i] * splat(gain) + splat(1)
    for i in range(CHAINS):
        sums += chains[i]
    return total(sums)
