"""Keeping NaN, infinity and runaway counters out of the stages."""

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy


# A constant of the core is a C expression. A Cython variable would need its module to be initialised by Python.
cdef extern from *:
    const float LARGEST "1e10f"  # squares and sums of values up to this stay finite in float32
    const float ANY_FINITE "3.4e38f"
    const int64_t FOREVER "(1LL << 56)"  # beyond any counter of a real stream


cdef inline bint all_within(const float* values, Py_ssize_t n, float limit) noexcept nogil:
    """False for NaN too. Floats order like their bits, and an integer maximum vectorises."""
    cdef uint32_t bits, limit_bits, largest = 0
    cdef Py_ssize_t i
    memcpy(&limit_bits, &limit, sizeof(float))
    for i in range(n):
        memcpy(&bits, values + i, sizeof(float))
        largest = max(largest, bits & <uint32_t>0x7fffffff)
    return largest <= limit_bits
