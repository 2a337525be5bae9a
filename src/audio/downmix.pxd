"""PCM to mono floats, turning over any channel that would cancel the others."""

from libc.math cimport fabs
from libc.stdint cimport int16_t, int64_t
from libc.string cimport memset

cimport packs
from arena cimport Arena, is_counting, take, take_floats
from audio.pcm cimport (
    FLOAT32, FLOAT64, INT16, INT32, MOST_CHANNELS, PADDING, Encoding, Layout, Pcm, double_at, single_at,
)
from packs cimport Pack
from simd cimport KERNEL, LANES, left_of, prefetch, right_of, splat, store


cdef enum:
    PROBE_STRIDE = 16  # polarity is judged from one sample in this many,
    PROBE_BLOCK = 1024  # and reviewed at fixed places, so that chunking cannot change it


cdef struct Downmix:
    Py_ssize_t n_channels
    int64_t n_samples
    float* signs
    double* previous  # each channel's last probe; differences of probes are free of DC
    double* powers
    double* agreements  # covariance of each channel with the mix


cdef inline void init(Downmix* self, Arena* arena, Py_ssize_t n_channels) noexcept nogil:
    cdef Py_ssize_t c
    self.n_channels, self.signs = n_channels, take_floats(arena, n_channels)
    self.previous = <double*>take(arena, n_channels * sizeof(double))
    self.powers = <double*>take(arena, n_channels * sizeof(double))
    self.agreements = <double*>take(arena, n_channels * sizeof(double))
    for c in range(0 if is_counting(arena) else n_channels):
        self.signs[c] = 1


cdef inline void exchange(Downmix* self, Pack* pack) noexcept nogil:
    cdef Py_ssize_t c
    packs.stage(pack, "downmix")
    packs.counter(pack, "n_samples", &self.n_samples)
    packs.floats(pack, "signs", self.signs, self.n_channels, 1)
    packs.array(pack, "previous", "f8", self.previous, self.n_channels)
    packs.array(pack, "powers", "f8", self.powers, self.n_channels)
    packs.array(pack, "agreements", "f8", self.agreements, self.n_channels)
    for c in range(self.n_channels):
        packs.require(
            pack, fabs(self.previous[c]) + fabs(self.powers[c]) + fabs(self.agreements[c]) < 1e100,
            "the downmix's sums are not finite",
        )


cdef inline void review(Downmix* self) noexcept nogil:
    """Turn over the channel that most raises the mix's power, if that doubles it."""
    cdef Py_ssize_t c, worst = 0
    cdef double mix_power = 0, gain, best_gain = 0
    for c in range(self.n_channels):
        mix_power += self.agreements[c]
        gain = 4 * (self.powers[c] - self.agreements[c])
        if gain >= best_gain:
            worst, best_gain = c, gain
    cdef bint cancels = best_gain > mix_power and best_gain > 0
    if cancels:
        self.signs[worst] = -self.signs[worst]
    for c in range(self.n_channels):
        if cancels or self.powers[c] < 1e-100:  # decay must not reach the slow denormals
            self.powers[c] = self.agreements[c] = 0
        self.powers[c] *= 0.9
        self.agreements[c] *= 0.9


cdef inline Py_ssize_t first_probe(const Downmix* self) noexcept nogil:
    return (PROBE_STRIDE - self.n_samples % PROBE_STRIDE) % PROBE_STRIDE


cdef inline void probe(Downmix* self, Pcm pcm, Py_ssize_t n, double scale) noexcept nogil:
    """Look at the samples among the next n whose turn it is."""
    cdef double steps[MOST_CHANNELS]
    cdef double mix, value
    cdef Py_ssize_t c, i = first_probe(self)
    while i < n:
        mix = 0
        for c in range(self.n_channels):
            value = double_at(pcm.samples, pcm.encoding, (pcm.done + i) * pcm.layout.step + c * pcm.layout.gap) * scale
            steps[c] = (value - self.previous[c]) * self.signs[c]
            self.previous[c] = value
            mix += steps[c]
        for c in range(self.n_channels):
            self.powers[c] += steps[c] * steps[c]
            self.agreements[c] += steps[c] * mix
        i += PROBE_STRIDE


cdef inline void probe_stereo(Downmix* self, Pcm pcm, Py_ssize_t n, double scale) noexcept nogil:
    """The same with three sums, which stay in registers."""
    cdef double left = self.previous[0] / scale, right = self.previous[1] / scale, last_left, last_right
    cdef double left_power = 0, right_power = 0, cross = 0
    cdef Py_ssize_t i = first_probe(self)
    while i < n:
        last_left, last_right = left, right
        left = double_at(pcm.samples, pcm.encoding, (pcm.done + i) * pcm.layout.step)
        right = double_at(pcm.samples, pcm.encoding, (pcm.done + i) * pcm.layout.step + pcm.layout.gap)
        left_power += (left - last_left) * (left - last_left)
        right_power += (right - last_right) * (right - last_right)
        cross += (left - last_left) * (right - last_right)
        i += PROBE_STRIDE
    cross *= self.signs[0] * self.signs[1]
    self.previous[0], self.previous[1] = left * scale, right * scale
    self.powers[0] += left_power * scale * scale
    self.powers[1] += right_power * scale * scale
    self.agreements[0] += (left_power + cross) * scale * scale
    self.agreements[1] += (right_power + cross) * scale * scale


cdef inline void add_int16_stereo(const int16_t* samples, Py_ssize_t n, const float* signs, float* mono) noexcept nogil:
    """The commonest format of all. `n` is at least LANES, and the last vector may overlap the one before."""
    cdef Py_ssize_t v, i
    cdef float left = signs[0] / 65536, right = signs[1] / 65536
    for v in range((n + LANES - 1) // LANES):
        i = min(v * LANES, n - LANES)
        prefetch(samples + 2 * i + 2048)  # a page ahead, where the processor's own prefetching stops
        store(mono + i, left_of(samples + 2 * i) * splat(left) + right_of(samples + 2 * i) * splat(right))


cdef inline void add_channels(
    Pcm pcm, Py_ssize_t n, Layout layout, const float* signs, float scale, float* mono
) noexcept nogil:
    cdef Py_ssize_t i, c, first = pcm.done * layout.step
    cdef float mix
    for i in range(n):
        mix = single_at(pcm.samples, pcm.encoding, first + i * layout.step) * signs[0]
        for c in range(1, layout.n_channels):
            mix += single_at(pcm.samples, pcm.encoding, first + i * layout.step + c * layout.gap) * signs[c]
        mono[i] = mix * scale


cdef inline void mix_as(
    Downmix* self, Pcm pcm, Encoding encoding, float scale, Py_ssize_t n, float* mono
) noexcept nogil:
    """The loops vectorise where the encoding and the layout are constants, and the signs cannot alias the output."""
    cdef Layout layout = pcm.layout
    cdef Py_ssize_t count
    cdef float signs[2]
    pcm.encoding = encoding
    if layout.n_channels == 1:
        signs[0] = 1
        if layout.step == 1:
            add_channels(pcm, n, Layout(1, 1, 0), signs, scale, mono)
        else:
            add_channels(pcm, n, Layout(1, layout.step, 0), signs, scale, mono)
        self.n_samples += n
        return
    while n > 0:
        count = min(n, <Py_ssize_t>(PROBE_BLOCK - self.n_samples % PROBE_BLOCK))
        if layout.n_channels == 2:
            signs[0], signs[1] = self.signs[0], self.signs[1]
            if layout.step == 2 and layout.gap == 1 and encoding == INT16 and count >= LANES:
                add_int16_stereo(<const int16_t*>pcm.samples + 2 * pcm.done, count, signs, mono)
            elif layout.step == 2 and layout.gap == 1:
                add_channels(pcm, count, Layout(2, 2, 1), signs, scale / 2, mono)
            elif layout.step == 1:
                add_channels(pcm, count, Layout(2, 1, layout.gap), signs, scale / 2, mono)
            else:
                add_channels(pcm, count, Layout(2, layout.step, layout.gap), signs, scale / 2, mono)
            probe_stereo(self, pcm, count, scale)
        else:
            add_channels(pcm, count, layout, self.signs, scale / layout.n_channels, mono)
            probe(self, pcm, count, scale)
        self.n_samples += count
        if self.n_samples % PROBE_BLOCK == 0:
            review(self)
        pcm.done += count
        mono += count
        n -= count


cdef inline KERNEL mix(Downmix* self, Pcm* pcm, Py_ssize_t n, float* mono) noexcept nogil:
    """Take the next n samples."""
    if pcm.encoding == PADDING:
        memset(mono, 0, n * sizeof(float))
    elif pcm.encoding == INT16:
        mix_as(self, pcm[0], INT16, 1.0 / 32768, n, mono)
    elif pcm.encoding == INT32:
        mix_as(self, pcm[0], INT32, 1.0 / 2147483648.0, n, mono)
    elif pcm.encoding == FLOAT32:
        mix_as(self, pcm[0], FLOAT32, 1, n, mono)
    else:
        mix_as(self, pcm[0], FLOAT64, 1, n, mono)
    pcm.done += n
