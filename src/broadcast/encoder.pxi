"""The frame encoder: log-mel frames to a voice vector and activity logits for each tick of two frames."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove

from kernels cimport dense
from simd cimport LANES, highest, load, round_up, splat, vec, vmax


cdef struct EncoderState:
    int64_t filled  # frames in the batch so far
    float level


@cython.final
cdef class Encoder(Stage):
    cdef public EncoderState state
    cdef Network network
    cdef Py_ssize_t batch
    cdef float* buffers[MAX_LAYERS + 1]  # each points past its history
    cdef float* scratch

    def __init__(self, Network network not None, Py_ssize_t batch):
        """`batch` is 4 or 8 ticks. It sets the delay and the speed, and never the outputs."""
        self.network, self.batch, self.state.level = network, batch, network.level_floor
        self.scratch = self.floats(network.scratch_size)
        cdef Py_ssize_t i
        for i in range(network.n_layers + 1):
            size = network.histories[i] + batch * network.widths[i]
            self.buffers[i] = <float*>self.remember(f"buffer{i}", size, np.float32) + network.histories[i]
        if batch not in network.starts:
            for i in range(2 * round_up(network.reach, batch)):  # a stream starts as if after silence
                self.hear(NULL)
            network.starts[batch] = self.snapshot()
        self.restore(*network.starts[batch])

    cdef bint is_sound(self):
        return 0 <= self.state.filled < 2 * self.batch

    cdef bint hear(self, const float* log_mel) noexcept nogil:
        """Take a frame, or NULL for silence. Returns whether that completed a batch, whose outputs are then ready.

        The bands are taken relative to a peak level that rises at once and falls slowly, so gain does not matter.
        The level holds through digital silence, so that a gap changes nothing after it.
        """
        cdef Py_ssize_t band, n_bands = self.network.n_bands
        cdef float* tick = self.buffers[0] + self.state.filled // 2 * 2 * n_bands + self.state.filled % 2
        cdef float span = self.network.dynamic_range, loudest = self.network.level_floor - span, level
        cdef vec peaks = splat(loudest)
        if log_mel == NULL:
            for band in range(n_bands):
                tick[2 * band] = -2
        else:
            for band in range(n_bands // LANES):
                peaks = vmax(peaks, load(log_mel + band * LANES))
            if highest(peaks) > loudest:
                level = max(self.state.level - self.network.level_fall, highest(peaks))
                self.state.level = max(level, self.network.level_floor)
            level = self.state.level
            for band in range(n_bands):
                tick[2 * band] = max(log_mel[band] - level, -span) * (4 / span) + 2
        self.state.filled = (self.state.filled + 1) % (2 * self.batch)
        if self.state.filled == 0:
            self.run()
        return self.state.filled == 0

    cdef void run(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef float* history
        for i in range(self.network.n_layers):
            dense.dense(
                &self.network.layers[i], self.buffers[self.network.sources[i]], self.batch * self.network.rows[i],
                self.buffers[i + 1], self.scratch,
            )
        for i in range(self.network.n_layers):
            history = self.buffers[i] - self.network.histories[i]
            memmove(history, history + self.batch * self.network.widths[i], self.network.histories[i] * sizeof(float))

    cdef const float* voice(self, Py_ssize_t tick) noexcept nogil:
        """VOICE - 1 values, and then the logit of their weight."""
        return self.buffers[self.network.voice_buffer] + tick * VOICE

    cdef const float* activity(self, Py_ssize_t tick) noexcept nogil:
        """Logits of speech, of a change and of overlap."""
        return self.buffers[self.network.n_layers] + tick * self.network.widths[self.network.n_layers]

    def encode(self, const float[:, ::1] frames):
        """The voice and activity rows of each tick that these frames complete, `delay` ticks late."""
        if frames.shape[1] != self.network.n_bands:
            raise ValueError(f"the frames have {frames.shape[1]} bands, but the model has {self.network.n_bands}")
        cdef Py_ssize_t t, tick, done = 0
        n_ticks = (self.state.filled + frames.shape[0]) // (2 * self.batch) * self.batch
        voices, activities = np.empty((n_ticks, VOICE), np.float32), np.empty((n_ticks, 3), np.float32)
        cdef float* out_voices = <float*>address(voices)
        cdef float* out_activities = <float*>address(activities)
        with nogil:
            for t in range(frames.shape[0]):
                for tick in range(self.batch if self.hear(&frames[t, 0]) else 0):
                    memcpy(out_voices + done * VOICE, self.voice(tick), VOICE * sizeof(float))
                    memcpy(out_activities + done * 3, self.activity(tick), 3 * sizeof(float))
                    done += 1
        return voices, activities
