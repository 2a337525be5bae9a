"""Aligned numpy arrays, and their addresses."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint32_t, uintptr_t
from libc.string cimport memcpy

from math import prod

import numpy as np


cdef void* address(array) except? NULL:
    """Where a C-contiguous array starts. The caller keeps the array alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef object aligned_zeros(shape, dtype):
    """Zeros that start on a cache line, because a vector that straddles two costs double."""
    raw = np.zeros((prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    cdef Py_ssize_t skip = -<uintptr_t>address(raw) % 64
    return raw[skip:len(raw) - 64 + skip].view(dtype).reshape(shape)


cdef class Owner:
    """Keeps arrays alive for the pointers into them."""

    cdef list owned

    def __cinit__(self):
        self.owned = []

    cdef void* reserve(self, shape, dtype) except? NULL:
        self.owned.append(aligned_zeros(shape, dtype))
        return address(self.owned[len(self.owned) - 1])

    cdef void* keep(self, values, dtype) except? NULL:
        """An aligned copy."""
        cdef void* start = self.reserve(np.shape(values), dtype)
        self.owned[len(self.owned) - 1][...] = values
        return start


cdef bint all_within(const float* values, Py_ssize_t n, float limit) noexcept nogil:
    """False for NaN too. Floats order like their bits, and an integer maximum vectorises."""
    cdef const uint32_t* bits = <const uint32_t*>values
    cdef uint32_t limit_bits, largest = 0
    cdef Py_ssize_t i
    memcpy(&limit_bits, &limit, sizeof(float))
    for i in range(n):
        largest = max(largest, bits[i] & <uint32_t>0x7fffffff)
    return largest <= limit_bits
