"""Keeping NaN and infinity out of the kernels."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy


cdef float LARGEST = 1e10  # squares and sums of values up to this stay finite in float32


cdef bint all_within(const float* values, Py_ssize_t n, float limit) noexcept nogil:
    """False for NaN too. Floats order like their bits, and an integer maximum vectorises."""
    cdef const uint32_t* bits = <const uint32_t*>values
    cdef uint32_t limit_bits, largest = 0
    cdef Py_ssize_t i
    memcpy(&limit_bits, &limit, sizeof(float))
    for i in range(n):
        largest = max(largest, bits[i] & <uint32_t>0x7fffffff)
    return largest <= limit_bits


cdef int require_finite(bint finite, str what) except -1:
    if not finite:
        raise ValueError(f"{what} must be finite, with no NaN or infinity, and at most 1e10 in size")
    return 0
