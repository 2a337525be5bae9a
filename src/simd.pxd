"""The vector type as Cython sees it: a float, so that `a + b * c` on it is vector code."""

from libc.stdint cimport uint32_t


cdef extern from "simd.h" nogil:
    ctypedef float vec
    enum:
        LANES
        REGISTERS
    vec splat(float x)
    vec load(const float* source)
    void store(float* target, vec x)
    vec zip_low(vec a, vec b)
    vec zip_high(vec a, vec b)
    vec load_low_halves(const uint32_t* source)
    vec load_high_halves(const uint32_t* source)
    vec vmax(vec a, vec b)
    vec shift_in(vec bits, vec x, float limit)
    vec vsqrt(vec x)
    vec vexp2(vec x)
    vec vlog(vec x)


cdef enum:
    WIDEST = 16  # lanes in the widest build; tables and states are padded to it, so that all builds share them


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline void transpose(vec* rows) noexcept nogil:
    """Transpose LANES vectors in place: log2(LANES) perfect shuffles."""
    cdef vec shuffled[LANES]
    cdef int i, _
    for _ in range(2 + LANES // 8):
        for i in range(LANES // 2):
            shuffled[2 * i] = zip_low(rows[i], rows[i + LANES // 2])
            shuffled[2 * i + 1] = zip_high(rows[i], rows[i + LANES // 2])
        for i in range(LANES):
            rows[i] = shuffled[i]


cdef inline vec fold(vec* rows, bint largest) noexcept nogil:
    """Lane i of the result is the sum, or the largest, of the lanes of rows[i]. Spoils the rows."""
    cdef int i, level
    cdef vec low, high
    for level in range(2 + LANES // 8):
        for i in range(LANES >> (level + 1)):
            low = zip_low(rows[i], rows[i + (LANES >> (level + 1))])
            high = zip_high(rows[i], rows[i + (LANES >> (level + 1))])
            if largest:
                rows[i] = vmax(low, high)
            else:
                rows[i] = low + high
    return rows[0]


cdef inline float across(vec x, bint largest) noexcept nogil:
    cdef float lanes[LANES]
    cdef int _
    for _ in range(2 + LANES // 8):
        if largest:
            x = vmax(zip_low(x, x), zip_high(x, x))
        else:
            x = zip_low(x, x) + zip_high(x, x)
    store(lanes, x)
    return lanes[0]


cdef inline float total(vec x) noexcept nogil:
    """The sum of the lanes."""
    return across(x, False)


cdef inline float highest(vec x) noexcept nogil:
    """The largest of the lanes."""
    return across(x, True)
