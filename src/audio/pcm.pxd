"""Samples as a caller gives them, of any type and layout."""

from libc.math cimport fabs
from libc.stdint cimport int16_t, int32_t

from finite cimport LARGEST, all_within


cdef enum:
    LOWEST_RATE = 1000
    HIGHEST_RATE = 768000
    MOST_CHANNELS = 64


cdef enum Encoding:
    INT16, INT32, FLOAT32, FLOAT64, PADDING  # padding is silence that the clock does not count


cdef struct Layout:
    Py_ssize_t n_channels
    Py_ssize_t step, gap  # values from one sample to the next, and from one channel to the next


cdef struct Pcm:
    const void* samples
    Encoding encoding
    Py_ssize_t done, n  # in samples per channel
    Layout layout


cdef inline Pcm padding(Py_ssize_t n) noexcept nogil:
    return Pcm(NULL, PADDING, 0, n, Layout(0, 0, 0))


cdef inline float single_at(const void* samples, Encoding encoding, Py_ssize_t index) noexcept nogil:
    """One value, on its type's own scale. Loops pass a constant encoding, so the choice costs nothing."""
    if encoding == INT16:
        return (<const int16_t*>samples)[index]
    if encoding == INT32:
        return (<const int32_t*>samples)[index]
    if encoding == FLOAT32:
        return (<const float*>samples)[index]
    return (<const double*>samples)[index]


cdef inline double double_at(const void* samples, Encoding encoding, Py_ssize_t index) noexcept nogil:
    if encoding == INT16:
        return (<const int16_t*>samples)[index]
    return (<const double*>samples)[index] if encoding == FLOAT64 else single_at(samples, encoding, index)


cdef inline bint is_finite_run(const Pcm* pcm, Py_ssize_t start, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef const float* floats = <const float*>pcm.samples
    cdef const double* doubles = <const double*>pcm.samples
    cdef Py_ssize_t i, faults = 0
    if pcm.encoding == FLOAT64:
        for i in range(n):
            faults += not fabs(doubles[start + i * step]) <= LARGEST
    elif step == 1:
        return all_within(floats + start, n, LARGEST)
    else:
        for i in range(n):
            faults += not fabs(floats[start + i * step]) <= LARGEST
    return faults == 0


cdef inline bint is_finite(const Pcm* pcm) noexcept nogil:
    cdef Py_ssize_t channel
    if pcm.encoding != FLOAT32 and pcm.encoding != FLOAT64:
        return True
    if pcm.layout.step == pcm.layout.n_channels and pcm.layout.gap == 1:
        return is_finite_run(pcm, 0, pcm.n * pcm.layout.n_channels, 1)
    for channel in range(pcm.layout.n_channels):
        if not is_finite_run(pcm, channel * pcm.layout.gap, pcm.n, pcm.layout.step):
            return False
    return True
