"""The frame encoder: log-mel frames to a voice vector and some logits for each tick of two frames."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove

cimport packs
from arena cimport Arena, is_counting, take_floats
from broadcast.network cimport LONGEST_HOLD, MOST_LAYERS, Layer, Levelling, Network
from broadcast.voices cimport VOICE
from finite cimport ANY_FINITE
from kernels cimport dense
from packs cimport Pack
from simd cimport LANES, highest, load, round_up, splat, store, vec, vexp2, vmax


cdef struct Encoder:
    const Network* network
    Py_ssize_t batch  # 4 or 8 ticks. It sets the delay and the speed, and never the outputs.
    float* buffers[MOST_LAYERS + 1]  # each points past its history
    float* words
    float* gates
    int64_t filled  # frames in the batch so far
    float level
    float peaks[LONGEST_HOLD]  # of the last frames, latest first


cdef inline void init(
    Encoder* self, Arena* arena, const Network* network, Py_ssize_t batch, const Encoder* rested
) noexcept nogil:
    """A stream starts as if after silence. `rested` is an encoder that has heard it, or NULL to hear it now."""
    cdef Py_ssize_t _, i, history
    self.network, self.batch, self.level = network, batch, network.levelling.floor
    self.words = take_floats(arena, dense.GROUP * network.most_words)
    self.gates = take_floats(arena, batch * network.most_gates)
    for i in range(LONGEST_HOLD):
        self.peaks[i] = network.levelling.floor - network.levelling.span
    for i in range(network.n_layers + 1):
        history = network.histories[i]
        self.buffers[i] = take_floats(arena, history + batch * network.widths[i])
        if not is_counting(arena):
            if rested != NULL:
                memcpy(self.buffers[i], rested.buffers[i] - history, history * sizeof(float))
            self.buffers[i] += history
    for _ in range(2 * round_up(network.reach, batch) if rested == NULL and not is_counting(arena) else 0):
        hear(self, NULL)


cdef inline void exchange(Encoder* self, Pack* pack) noexcept nogil:
    cdef int i
    cdef Py_ssize_t history
    packs.stage(pack, "encoder")
    packs.integer(pack, "filled", &self.filled, 0, 2 * self.batch - 1)
    packs.single(pack, "level", &self.level, -1000, 1000)
    packs.floats(pack, "peaks", self.peaks, self.network.levelling.hold - 1, 1000)
    packs.floats(pack, "input", self.buffers[0], (self.filled + 1) // 2 * self.network.widths[0], 1000)
    for i in range(self.network.n_layers + 1):
        if history := self.network.histories[i]:
            packs.floats(pack, packs.numbered(pack, "history%d", i), self.buffers[i] - history, history, ANY_FINITE)


cdef inline void remember(const float* gates, float* memory, Py_ssize_t width, Py_ssize_t n_ticks) noexcept nogil:
    """h += sigmoid(gate) * (candidate - h), where each tick of `gates` has the gates and then the candidates."""
    cdef Py_ssize_t v, t, at
    cdef vec h, odds
    for v in range(width // LANES):
        h = load(memory - width + v * LANES)
        for t in range(n_ticks):
            at = 2 * t * width + v * LANES
            odds = vexp2(vmax(load(gates + at), splat(-20)) * splat(-1.442695))
            h += (load(gates + at + width) - h) * (splat(1) / (splat(1) + odds))
            store(memory + t * width + v * LANES, h)


cdef inline void run(Encoder* self) noexcept nogil:
    cdef const Network* network = self.network
    cdef const Layer* layer
    cdef float* history
    cdef Py_ssize_t i
    for i in range(network.n_layers):
        layer = &network.layers[i]
        dense.apply(
            &layer.dense, self.buffers[layer.source], self.batch * layer.rows,
            self.gates if layer.gated else self.buffers[i + 1], self.words,
        )
        if layer.gated:
            remember(self.gates, self.buffers[i + 1], network.widths[i + 1], self.batch)
    for i in range(network.n_layers + 1):
        history = self.buffers[i] - network.histories[i]
        memmove(history, history + self.batch * network.widths[i], network.histories[i] * sizeof(float))


cdef inline void follow_level(Encoder* self, const float* log_mel) noexcept nogil:
    """The level rises to any peak that lasts, so that a click does not move it, and falls slowly.

    It holds through digital silence, so that a gap changes nothing after it.
    """
    cdef Levelling rule = self.network.levelling
    cdef vec peaks = splat(rule.floor - rule.span)
    cdef Py_ssize_t i
    for i in range(self.network.n_bands // LANES if log_mel != NULL else 0):
        peaks = vmax(peaks, load(log_mel + i * LANES))
    cdef float peak = highest(peaks), lasting = peak
    for i in range(rule.hold - 1, 0, -1):
        self.peaks[i] = self.peaks[i - 1]
        lasting = min(lasting, self.peaks[i])
    self.peaks[0] = peak
    if peak > rule.floor - rule.span:
        self.level = max(self.level - rule.fall, lasting, rule.floor)


cdef inline bint hear(Encoder* self, const float* log_mel) noexcept nogil:
    """Take a frame, or NULL for silence. Returns whether that completed a batch, whose outputs are then ready.

    The bands are taken relative to the level, so gain does not matter.
    """
    cdef Py_ssize_t v, band, n_bands = self.network.n_bands
    cdef float* tick = self.buffers[0] + self.filled // 2 * 2 * n_bands + self.filled % 2
    follow_level(self, log_mel)
    cdef float lanes[LANES]
    cdef float level = self.level, span = self.network.levelling.span, headroom = self.network.levelling.headroom
    cdef vec x = splat(-2)
    for v in range(n_bands // LANES):
        if log_mel != NULL:
            x = -vmax(-vmax(load(log_mel + v * LANES) - splat(level), splat(-span)), splat(-headroom))
            x = x * splat(4 / span) + splat(2)
        store(lanes, x)
        for band in range(LANES):
            tick[2 * (v * LANES + band)] = lanes[band]
    self.filled += 1
    if self.filled < 2 * self.batch:
        return False
    self.filled = 0
    run(self)
    return True


cdef inline const float* voice_at(const Encoder* self, Py_ssize_t tick) noexcept nogil:
    """VOICE - 1 values, and then the logit of their weight."""
    return self.buffers[self.network.voice_buffer] + tick * VOICE


cdef inline const float* logits_at(const Encoder* self, Py_ssize_t tick) noexcept nogil:
    return self.buffers[self.network.n_layers] + tick * self.network.widths[self.network.n_layers]


cdef inline void encode(
    Encoder* self, const float* frames, Py_ssize_t n_frames, float* voices, float* logits
) noexcept nogil:
    """Write the rows of each tick that these frames complete."""
    cdef Py_ssize_t t, tick, n_logits = self.network.n_logits
    for t in range(n_frames):
        for tick in range(self.batch if hear(self, frames + t * self.network.n_bands) else 0):
            memcpy(voices, voice_at(self, tick), VOICE * sizeof(float))
            memcpy(logits, logits_at(self, tick), n_logits * sizeof(float))
            voices, logits = voices + VOICE, logits + n_logits
