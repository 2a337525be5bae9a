"""A layer's weights, from the bfloat16 of a pack to the integers that the dense kernel reads."""

from libc.math cimport fabsf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memcpy

cimport packs
from arena cimport Arena, is_counting, take, take_floats
from finite cimport all_within
from kernels cimport dense
from kernels.dense cimport Dense
from packs cimport Pack, loose_float
from simd cimport WIDEST, round_up


cdef enum:
    MOST_TAPS = 8


cdef struct Taps:
    Py_ssize_t n
    Py_ssize_t lags[MOST_TAPS]
    Py_ssize_t order[MOST_TAPS]  # the taps, latest first


cdef inline Py_ssize_t cover(const Taps* taps, Py_ssize_t n_in, int32_t* offsets, int32_t* places) noexcept nogil:
    """Cover the taps with pieces of WIDEST values, and return how many.

    It works backwards, so that no piece reads a later row. Unless they are NULL, it writes each piece's offset, and
    for each column of the weights its place among the pieces' values.
    """
    cdef Py_ssize_t i, value, at, piece = -1, offset = 0
    cdef Py_ssize_t last = 0, earliest = min(-n_in * taps.lags[taps.order[taps.n - 1]], n_in - WIDEST)
    for i in range(taps.n):
        for value in range(n_in - 1, -1, -1):
            at = value - n_in * taps.lags[taps.order[i]]
            if piece < 0 or at < offset or at >= last:  # the last is a lag that is given twice
                piece, offset = piece + 1, max(at + 1 - WIDEST, earliest)
            last = at
            if offsets != NULL:
                offsets[piece], places[taps.order[i] * n_in + value] = offset, piece * WIDEST + at - offset
    return piece + 1


cdef inline float from_bfloat16(const char* source) noexcept nogil:
    cdef uint16_t half
    cdef float value
    memcpy(&half, source, 2)
    cdef uint32_t bits = <uint32_t>half << 16
    memcpy(&value, &bits, 4)
    return value


cdef inline int nearest(double x) noexcept nogil:
    return <int>(x + 65536.5) - 65536


cdef inline double round_to_pairs(const float* row, Py_ssize_t n, int16_t* pairs) noexcept nogil:
    """Returns the gain. With every input at its largest a sum must fit an int32, even if each weight rounds up."""
    cdef Py_ssize_t piece, i, step = 2 * dense.n_columns(False)
    cdef double total = 0, room = 2147483648.0 / (dense.INPUT_RANGE + 1) - n // 2
    cdef float largest = 0
    for i in range(n):
        total, largest = total + fabsf(row[i]), max(largest, fabsf(row[i]))
    cdef double gain = 1 / max(<double>(largest / <float>32767), total / room, 1e-30)
    for piece in range(n // WIDEST):
        for i in range(WIDEST):
            pairs[(piece // 2 * WIDEST + i) * step + piece % 2] = nearest(row[piece * WIDEST + i] * gain)
    return gain


cdef inline double round_to_bytes(const float* row, Py_ssize_t n, int8_t* quads, int64_t* total) noexcept nogil:
    """Returns the gain. Each eight weights that share an int16 may add up to 258 either way, rounding included."""
    cdef Py_ssize_t eight, i, step = 4 * dense.n_columns(True)
    cdef float weight, signed_sum, size, largest = 0
    for eight in range(n // 8):
        signed_sum = size = 0
        for i in range(8):
            weight = row[eight // 2 * WIDEST + eight % 2 * 2 + i // 2 * 4 + i % 2]
            signed_sum, size, largest = signed_sum + weight, size + fabsf(weight), max(largest, fabsf(weight))
        largest = max(largest, (size + fabsf(signed_sum)) / 4)
    cdef double gain = 127 / max(<double>largest, 1e-28)
    for i in range(n):
        quads[i // 4 * step + i % 4] = nearest(row[i] * gain)
        total[0] += quads[i // 4 * step + i % 4]
    return gain


cdef inline void read(Dense* self, Arena* arena, Pack* pack, int index, const Taps* taps) noexcept nogil:
    cdef Py_ssize_t output, i, n = taps.n * self.n_in, n_out = self.n_out, n_columns = dense.n_columns(self.in_bytes)
    cdef const char* stored = <char*>packs.view(pack, packs.numbered(pack, "weights%d", index), "u2", n_out * n)
    cdef loose_float* scale = <loose_float*>packs.view(pack, packs.numbered(pack, "scale%d", index), "f4", n_out)
    cdef loose_float* bias = <loose_float*>packs.view(pack, packs.numbered(pack, "bias%d", index), "f4", n_out)
    cdef Py_ssize_t n_used = cover(taps, self.n_in, NULL, NULL)
    self.n_pieces = n_used if self.in_bytes else round_up(n_used, 2)
    cdef int32_t* offsets = <int32_t*>take(arena, self.n_pieces * sizeof(int32_t))
    cdef int32_t* places = <int32_t*>take(arena, n * sizeof(int32_t))
    cdef float* row = take_floats(arena, self.n_pieces * WIDEST)
    cdef float* words = take_floats(arena, <int64_t>n_out * dense.n_words(self))
    cdef float* scales = take_floats(arena, n_out)
    cdef float* biases = take_floats(arena, n_out)
    cdef float* own
    cdef int64_t total
    cdef double gain
    self.offsets, self.weights, self.scale, self.bias = offsets, words, scales, biases
    if pack.status or is_counting(arena):
        return
    cover(taps, self.n_in, offsets, places)
    if n_used < self.n_pieces:
        offsets[n_used] = offsets[0]
    for output in range(n_out):
        for i in range(n):
            row[places[i]] = from_bfloat16(stored + 2 * (output * n + i))
        if not packs.require(
            pack, all_within(row, n_used * WIDEST, 1e6) and fabsf(scale[output]) < 1e6 and fabsf(bias[output]) < 1e6,
            "a layer is not valid",
        ):
            return
        own, total = words + output // n_columns * n_columns * dense.n_words(self) + output % n_columns, 0
        if self.in_bytes:
            gain = round_to_bytes(row, self.n_pieces * WIDEST, <int8_t*>own, &total)
        else:
            gain = round_to_pairs(row, self.n_pieces * WIDEST, <int16_t*>own)
        scales[output] = scale[output] / gain
        biases[output] = bias[output] + self.zero * total * scales[output]
