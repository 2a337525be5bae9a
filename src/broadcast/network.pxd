"""The encoder's layers, read from a model's pack and laid out for the dense kernel. They are read-only once made.

Buffer 0 is the input, and buffer i + 1 is the output of layer i.
"""

from libc.math cimport INFINITY, fabsf, rint
from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.stdio cimport snprintf
from libc.string cimport memcpy

cimport packs
from arena cimport Arena, is_counting, take, take_floats
from broadcast.voices cimport VOICE
from kernels cimport dense
from kernels.dense cimport Dense
from packs cimport Pack, loose_float
from simd cimport LANES, WIDEST, round_up


cdef enum:
    MOST_LAYERS = 32
    MOST_TAPS = 8
    LONGEST_LAG = 1024
    MOST_VALUES = 1 << 14  # in a tick of any buffer, and among a row's inputs
    LONGEST_HOLD = 16


cdef enum:  # the last layer's outputs; an encoder has the first three, or all five
    SPEECH_LOGIT, CHANGE_LOGIT, OVERLAP_LOGIT, MUSIC_LOGIT, TONE_LOGIT


cdef struct Levelling:
    Py_ssize_t hold
    float fall, floor, span, headroom


cdef struct Layer:
    Dense dense
    Py_ssize_t source, rows  # the buffer that it reads, and its rows a tick
    bint gated


cdef struct Network:
    Layer layers[MOST_LAYERS]
    Py_ssize_t widths[MOST_LAYERS + 1]  # floats a tick
    Py_ssize_t histories[MOST_LAYERS + 1]  # floats kept from earlier ticks
    Py_ssize_t n_layers, n_bands, n_logits, voice_buffer, delay
    Py_ssize_t reach  # ticks after which it has forgotten how it started
    Py_ssize_t most_pairs, most_gates
    Levelling levelling


cdef struct Taps:
    Py_ssize_t n
    Py_ssize_t lags[MOST_TAPS]
    Py_ssize_t order[MOST_TAPS]  # the taps, latest first


cdef inline Py_ssize_t cover(const Taps* taps, Py_ssize_t n_in, int32_t* offsets, int32_t* places) noexcept nogil:
    """Cover the taps with pieces of WIDEST values, and return how many, made even.

    It works backwards, so that no piece reads a later row. Unless they are NULL, it writes each piece's offset, and
    for each column of the weights the place of its int16 among those of one output.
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
                offsets[piece] = offset
                places[taps.order[i] * n_in + value] = (piece // 2 * WIDEST + at - offset) * 4 * LANES + piece % 2
    if offsets != NULL and piece % 2 == 0:
        offsets[piece + 1] = offsets[0]
    return round_up(piece + 1, 2)


cdef inline float from_bfloat16(const char* source) noexcept nogil:
    cdef uint16_t half
    cdef float value
    memcpy(&half, source, 2)
    cdef uint32_t bits = <uint32_t>half << 16
    memcpy(&value, &bits, 4)
    return value


cdef inline double round_weights(
    const char* weights, Py_ssize_t n, Py_ssize_t n_pairs, const int32_t* places, int16_t* words
) noexcept nogil:
    """Make one output's weights integers. Returns their gain, or zero if they are not finite."""
    cdef Py_ssize_t i
    cdef double total = 0, gain
    cdef float largest = 0
    for i in range(n):
        total += fabsf(from_bfloat16(weights + 2 * i))
        largest = max(largest, fabsf(from_bfloat16(weights + 2 * i)))
    if not (total < INFINITY and largest < 1e6):
        return 0
    # With every input at its largest, a sum must still fit an int32, and rounding adds up to a half to each weight.
    gain = 1 / max(<double>(largest / <float>32767), total / (2147483648.0 / (dense.INPUT_RANGE + 1) - n_pairs), 1e-30)
    for i in range(n):
        words[places[i]] = <int16_t>rint(from_bfloat16(weights + 2 * i) * gain)
    return gain


cdef inline void read_weights(Dense* self, Arena* arena, Pack* pack, int index, const Taps* taps) noexcept nogil:
    cdef Py_ssize_t output, n = taps.n * self.n_in
    cdef double gain
    cdef const char* weights = <char*>packs.view(pack, packs.numbered(pack, "weights%d", index), "u2", self.n_out * n)
    cdef loose_float* scale = <loose_float*>packs.view(pack, packs.numbered(pack, "scale%d", index), "f4", self.n_out)
    cdef loose_float* bias = <loose_float*>packs.view(pack, packs.numbered(pack, "bias%d", index), "f4", self.n_out)
    self.n_pieces = cover(taps, self.n_in, NULL, NULL)
    cdef Py_ssize_t n_pairs = dense.n_pairs(self)
    cdef int32_t* offsets = <int32_t*>take(arena, self.n_pieces * sizeof(int32_t))
    cdef int32_t* places = <int32_t*>take(arena, n * sizeof(int32_t))
    cdef float* words = take_floats(arena, <int64_t>self.n_out * n_pairs)
    cdef float* scales = take_floats(arena, self.n_out)
    cdef float* biases = take_floats(arena, self.n_out)
    self.offsets, self.weights, self.scale, self.bias = offsets, words, scales, biases
    if pack.status or is_counting(arena):
        return
    cover(taps, self.n_in, offsets, places)
    for output in range(self.n_out):
        gain = round_weights(
            weights + 2 * output * n, n, n_pairs, places,
            <int16_t*>(words + output // (2 * LANES) * 2 * LANES * n_pairs + output % (2 * LANES)),
        )
        if not packs.require(
            pack, gain > 0 and fabsf(scale[output]) < 1e6 and fabsf(bias[output]) < 1e6, "a layer is not valid"
        ):
            return
        scales[output], biases[output] = scale[output] / gain, bias[output]


cdef inline void read_layer(Network* self, Arena* arena, Pack* pack, int index) noexcept nogil:
    cdef Layer* layer = &self.layers[index]
    cdef Taps taps
    cdef Py_ssize_t i, j, skip = -1
    snprintf(pack.prefix, sizeof(pack.prefix), "layers.%d.", index)
    layer.source, taps.n = packs.count(pack, "source", 0, index), packs.count(pack, "lags", 1, MOST_TAPS)
    for i in range(taps.n):
        taps.lags[i], j = packs.count(pack, packs.numbered(pack, "lags.%d", i), 0, LONGEST_LAG), i
        while j and taps.lags[taps.order[j - 1]] > taps.lags[i]:
            taps.order[j], j = taps.order[j - 1], j - 1
        taps.order[j] = i
    cdef Py_ssize_t longest = taps.lags[taps.order[taps.n - 1]]
    if packs.has(pack, "skip"):
        skip = packs.count(pack, "skip", 0, longest)
    layer.dense.skip, layer.dense.lowest = skip, 0 if packs.count(pack, "relu", 0, 1) else -INFINITY
    layer.gated = packs.count(pack, "gated", 0, 1)

    packs.section(pack, "")
    cdef Py_ssize_t n_out = packs.extent(pack, packs.numbered(pack, "weights%d", index), 0, 32, MOST_VALUES)
    cdef Py_ssize_t n_in = packs.extent(pack, pack.numbered, 2, 1, MOST_VALUES // taps.n)
    layer.dense.n_in, layer.dense.n_out, layer.rows = n_in, n_out, self.widths[layer.source] // n_in
    if not packs.require(
        pack,
        self.widths[layer.source] % n_in == n_out % 32 == 0 and layer.rows * n_out <= MOST_VALUES
        and (skip < 0 or n_in == n_out) and (layer.rows == 1 or not layer.gated),
        "a layer is not valid",
    ):
        return
    read_weights(&layer.dense, arena, pack, index, &taps)
    self.widths[index + 1] = n_out // 2 if layer.gated else layer.rows * n_out
    self.histories[layer.source] = max(
        self.histories[layer.source], round_up(max(n_in * longest, WIDEST - n_in), WIDEST)
    )
    self.reach += (longest + layer.rows - 1) // layer.rows
    self.most_pairs = max(self.most_pairs, dense.n_pairs(&layer.dense))
    if layer.gated:  # its memory is its last output, and takes some seconds to settle
        self.histories[index + 1], self.most_gates = n_out // 2, max(self.most_gates, n_out)
        self.reach += 128


cdef inline void read(Network* self, Arena* arena, Pack* pack, Py_ssize_t n_bands) noexcept nogil:
    cdef int i
    packs.section(pack, "levelling.")
    self.levelling.hold = packs.count(pack, "hold", 1, LONGEST_HOLD)
    self.levelling.fall = packs.number(pack, "fall", 0, 100)
    self.levelling.floor = packs.number(pack, "floor", -100, 100)
    self.levelling.span = packs.number(pack, "span", 1, 100)
    self.levelling.headroom = packs.number(pack, "headroom", 0, 100)
    packs.section(pack, "")
    self.n_layers, self.delay = packs.count(pack, "layers", 1, MOST_LAYERS), packs.count(pack, "delay", 0, 100)
    self.voice_buffer = packs.count(pack, "voice_layer", 0, self.n_layers - 1) + 1
    self.n_logits = packs.count(pack, "n_logits", MUSIC_LOGIT, TONE_LOGIT + 1)
    self.n_bands, self.widths[0] = n_bands, 2 * n_bands
    packs.require(pack, n_bands % WIDEST == 0, "an encoder needs log-mel bands in multiples of 16")
    for i in range(self.n_layers):
        if not pack.status:
            read_layer(self, arena, pack, i)
    packs.require(pack, self.widths[self.voice_buffer] == VOICE, "the voice layer must have 64 outputs")
