"""Memory that starts on a cache line, because a vector that straddles two costs double."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t

from math import prod

import numpy as np


cdef void* address(array) except? NULL:
    """Where a C-contiguous array starts. The caller keeps the array alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef inline Py_ssize_t to_line(bytearray raw):
    return -<uintptr_t><char*>raw % 64


cdef object aligned_zeros(shape, dtype):
    raw = bytearray((prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize + 64)
    return np.ndarray(shape, dtype, raw, to_line(raw))


cdef class Owner:
    """Keeps memory alive for the pointers into it."""

    cdef list owned

    def __cinit__(self):
        self.owned = []

    cdef void* reserve(self, Py_ssize_t n_bytes) except NULL:
        """Zeros."""
        raw = bytearray(n_bytes + 64)
        self.owned.append(raw)
        return <char*>raw + to_line(raw)

    cdef float* floats(self, Py_ssize_t n) except NULL:
        return <float*>self.reserve(n * sizeof(float))

    cdef void* keep(self, values, dtype) except? NULL:
        """A copy."""
        copy = aligned_zeros(np.shape(values), dtype)
        copy[...] = values
        self.owned.append(copy)
        return address(copy)
