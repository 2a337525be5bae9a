"""The vector type as Cython sees it: a float, so that `a + b * c` on it is vector code."""


cdef extern from "simd.h" nogil:
    ctypedef float vec
    ctypedef int ivec
    ctypedef void KERNEL
    enum:
        LANES
        REGISTERS
        MULTIPLIES_BYTES
        BYTE_TILE
    vec splat(float x)
    vec load(const float* source)
    void store(float* target, vec x)
    vec held(vec x)
    vec zip_low(vec a, vec b, bint first)
    vec zip_high(vec a, vec b, bint first)
    vec vabs(vec x)
    vec vmax(vec a, vec b)
    vec pair_up(vec low, vec high, vec gain)
    ivec add_products(ivec sums, vec pairs, const float* pair)
    void store_bytes(float* target, const float* source, vec gain, vec offset)
    ivec add_byte_products(ivec sums, const vec* weights, const float* bytes)
    vec left_of(const void* samples)
    vec right_of(const void* samples)
    ivec no_sums()
    vec from_integers(ivec x)
    vec shift_in(vec bits, vec x, float limit)
    vec vsqrt(vec x)
    vec vexp2(vec x)
    vec vlog(vec x)
    void prefetch "__builtin_prefetch" (const void* address)


cdef enum:
    WIDEST = 16  # lanes in the widest build; tables and states are padded to it, so that all builds share them
    PER_WIDEST = WIDEST // LANES  # vectors


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline void copy_floats(float* target, const float* source, Py_ssize_t n) noexcept nogil:
    """For rows so short that calling memcpy would cost more than copying."""
    cdef Py_ssize_t i
    if n < LANES:
        for i in range(n):
            target[i] = source[i]
        return
    for i in range((n - 1) // LANES):
        store(target + i * LANES, load(source + i * LANES))
    store(target + n - LANES, load(source + n - LANES))


cdef inline void transpose(vec* rows) noexcept nogil:
    """Transpose LANES vectors in place."""
    cdef vec shuffled[LANES]
    cdef int i, level
    for level in range(2 + LANES // 8):
        for i in range(LANES // 2):
            shuffled[2 * i] = zip_low(rows[i], rows[i + LANES // 2], level == 0)
            shuffled[2 * i + 1] = zip_high(rows[i], rows[i + LANES // 2], level == 0)
        for i in range(LANES):
            rows[i] = shuffled[i]


cdef inline void fold_once(vec* rows, int half, bint largest) noexcept nogil:
    cdef int i
    cdef vec low, high
    for i in range(half):
        low = zip_low(rows[i], rows[i + half], 2 * half == LANES)
        high = zip_high(rows[i], rows[i + half], 2 * half == LANES)
        if largest:
            rows[i] = vmax(low, high)
        else:
            rows[i] = low + high


cdef inline vec fold(vec* rows, bint largest) noexcept nogil:
    """Lane i of the result is the sum, or the largest, of the lanes of rows[i]. Spoils the rows."""
    # Written out, because the compiler does not unroll a loop over the levels.
    if LANES == 16:
        fold_once(rows, 8, largest)
    if LANES >= 8:
        fold_once(rows, 4, largest)
    fold_once(rows, 2, largest)
    fold_once(rows, 1, largest)
    return rows[0]


cdef inline float across(vec x, bint largest) noexcept nogil:
    cdef float lanes[LANES]
    cdef int level
    for level in range(2 + LANES // 8):
        if largest:
            x = vmax(zip_low(x, x, level == 0), zip_high(x, x, level == 0))
        else:
            x = zip_low(x, x, level == 0) + zip_high(x, x, level == 0)
    store(lanes, x)
    return lanes[0]


cdef inline float total(vec x) noexcept nogil:
    """The sum of the lanes."""
    return across(x, False)


cdef inline float highest(vec x) noexcept nogil:
    """The largest of the lanes."""
    return across(x, True)


cdef inline double sum_of(const float* values, Py_ssize_t n) noexcept nogil:
    cdef double sums[8]
    cdef Py_ssize_t i, lane
    for lane in range(8):
        sums[lane] = 0
    for i in range(n // 8):
        for lane in range(8):
            sums[lane] += values[8 * i + lane]
    for i in range(n // 8 * 8, n):
        sums[0] += values[i]
    for lane in range(1, 8):
        sums[0] += sums[lane]
    return sums[0]


cdef inline float dot_product(const float* a, const float* b, Py_ssize_t n) noexcept nogil:
    """`n` is a multiple of WIDEST."""
    cdef vec sums = splat(0)
    cdef Py_ssize_t v
    for v in range(n // LANES):
        sums += load(a + v * LANES) * load(b + v * LANES)
    return total(sums)
