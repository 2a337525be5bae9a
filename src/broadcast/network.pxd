"""The encoder's layers, read from a model's pack and laid out for the dense kernel. They are read-only once made.

Buffer 0 is the input, and buffer i + 1 is the output of layer i.
"""

from libc.math cimport INFINITY
from libc.stdio cimport snprintf

cimport packs
from arena cimport Arena
from broadcast cimport weights
from broadcast.voices cimport VOICE
from broadcast.weights cimport MOST_TAPS, Taps
from kernels cimport dense
from kernels.dense cimport Dense
from packs cimport Pack
from simd cimport MULTIPLIES_BYTES, WIDEST, round_up


cdef enum:
    MOST_LAYERS = 32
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
    float lowest[MOST_LAYERS + 1]  # value that a buffer can hold
    Py_ssize_t n_layers, n_bands, n_logits, voice_buffer, delay
    Py_ssize_t reach  # ticks after which it has forgotten how it started
    Py_ssize_t most_words, most_gates
    Levelling levelling
    bint in_bytes  # whether the layers that can run in 8 bits do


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
    layer.dense.in_bytes = MULTIPLIES_BYTES != 0 and self.in_bytes and self.lowest[layer.source] > -INFINITY
    layer.dense.zero = self.lowest[layer.source] if layer.dense.in_bytes else 0
    if layer.dense.in_bytes and layer.source == 0:
        layer.dense.highest = 2 + 4 * self.levelling.headroom / self.levelling.span
    self.lowest[index + 1] = -INFINITY if layer.gated else layer.dense.lowest
    if skip >= 0:
        self.lowest[index + 1] += self.lowest[layer.source]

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
    weights.read(&layer.dense, arena, pack, index, &taps)
    self.widths[index + 1] = n_out // 2 if layer.gated else layer.rows * n_out
    self.histories[layer.source] = max(
        self.histories[layer.source], round_up(max(n_in * longest, WIDEST - n_in), WIDEST)
    )
    self.reach += (longest + layer.rows - 1) // layer.rows
    self.most_words = max(self.most_words, dense.n_words(&layer.dense))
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
    self.in_bytes = packs.count(pack, "in_bytes", 0, 1)
    self.n_logits = packs.count(pack, "n_logits", MUSIC_LOGIT, TONE_LOGIT + 1)
    self.n_bands, self.widths[0], self.lowest[0] = n_bands, 2 * n_bands, -2
    packs.require(pack, n_bands % WIDEST == 0, "an encoder needs log-mel bands in multiples of 16")
    for i in range(self.n_layers):
        if not pack.status:
            read_layer(self, arena, pack, i)
    packs.require(pack, self.widths[self.voice_buffer] == VOICE, "the voice layer must have 64 outputs")
