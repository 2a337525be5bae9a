"""PCM to mono floats, turning over any channel that would cancel the others."""

cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t


ctypedef fused sample_t:
    int16_t
    int32_t
    float
    double


cdef enum:
    MOST_CHANNELS = 64
    PROBE_STRIDE = 16  # polarity is judged from one sample in this many,
    PROBE_BLOCK = 1024  # and reviewed at fixed places, so that chunking cannot change it


cdef struct Layout:
    Py_ssize_t n_channels
    Py_ssize_t step, gap  # values from one sample to the next, and from one channel to the next


cdef struct DownmixState:
    int64_t n_samples


@cython.final
cdef class Downmix(Stage):
    cdef public DownmixState state
    cdef Py_ssize_t n_channels
    cdef float* signs
    cdef double* previous  # each channel's last probe; differences of probes are free of DC
    cdef double* powers
    cdef double* agreements  # covariance of each channel with the mix

    def __init__(self, Py_ssize_t n_channels):
        if not 1 <= n_channels <= MOST_CHANNELS:
            raise ValueError(f"there must be from 1 to {MOST_CHANNELS} channels")
        self.n_channels = n_channels
        self.signs = <float*>self.remember("signs", n_channels, np.float32)
        self.previous = <double*>self.remember("previous", n_channels, np.float64)
        self.powers = <double*>self.remember("powers", n_channels, np.float64)
        self.agreements = <double*>self.remember("agreements", n_channels, np.float64)
        self.arrays["signs"][:] = 1

    cdef bint is_sound(self):
        return 0 <= self.state.n_samples < FOREVER

    cdef void review(self) noexcept nogil:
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


cdef inline void probe(Downmix self, const sample_t* pcm, Py_ssize_t n, Layout layout, double scale) noexcept nogil:
    """Look at the samples among the next n whose turn it is. Local copies let stereo stay in registers."""
    cdef double previous[MOST_CHANNELS]
    cdef double powers[MOST_CHANNELS]
    cdef double agreements[MOST_CHANNELS]
    cdef double steps[MOST_CHANNELS]
    cdef double mix, value
    cdef Py_ssize_t n_channels = layout.n_channels
    cdef Py_ssize_t c, i = (PROBE_STRIDE - self.state.n_samples % PROBE_STRIDE) % PROBE_STRIDE
    for c in range(n_channels):
        previous[c], powers[c], agreements[c] = self.previous[c], self.powers[c], self.agreements[c]
    while i < n:
        mix = 0
        for c in range(n_channels):
            value = pcm[i * layout.step + c * layout.gap] * scale
            steps[c] = (value - previous[c]) * self.signs[c]
            previous[c] = value
            mix += steps[c]
        for c in range(n_channels):
            powers[c] += steps[c] * steps[c]
            agreements[c] += steps[c] * mix
        i += PROBE_STRIDE
    for c in range(n_channels):
        self.previous[c], self.powers[c], self.agreements[c] = previous[c], powers[c], agreements[c]


cdef inline void mix_down(
    const sample_t* pcm, Py_ssize_t n, Layout layout, const float* signs, float scale, float* mono
) noexcept nogil:
    cdef Py_ssize_t i, c
    cdef float mix
    for i in range(n):
        mix = <float>pcm[i * layout.step] * signs[0]
        for c in range(1, layout.n_channels):
            mix += <float>pcm[i * layout.step + c * layout.gap] * signs[c]
        mono[i] = mix * scale


cdef inline void downmix(Downmix self, const sample_t* pcm, Py_ssize_t n, Layout layout, float* mono) noexcept nogil:
    cdef float scale = 1
    if sample_t is int16_t:
        scale = 1.0 / 32768
    elif sample_t is int32_t:
        scale = 1.0 / 2147483648.0
    cdef Py_ssize_t count
    cdef float signs[2]  # with a local copy, which cannot alias the output, and a constant layout, the loops vectorise
    if layout.n_channels == 1:
        signs[0] = 1
        if layout.step == 1:
            mix_down(pcm, n, Layout(1, 1, 0), signs, scale, mono)
        else:
            mix_down(pcm, n, Layout(1, layout.step, 0), signs, scale, mono)
        self.state.n_samples += n
        return
    while n > 0:
        count = min(n, <Py_ssize_t>(PROBE_BLOCK - self.state.n_samples % PROBE_BLOCK))
        if layout.n_channels == 2:
            signs[0], signs[1] = self.signs[0], self.signs[1]
            if layout.step == 2 and layout.gap == 1:
                mix_down(pcm, count, Layout(2, 2, 1), signs, scale / 2, mono)
            elif layout.step == 1:
                mix_down(pcm, count, Layout(2, 1, layout.gap), signs, scale / 2, mono)
            else:
                mix_down(pcm, count, Layout(2, layout.step, layout.gap), signs, scale / 2, mono)
            probe(self, pcm, count, Layout(2, layout.step, layout.gap), scale)
        else:
            mix_down(pcm, count, layout, self.signs, scale / layout.n_channels, mono)
            probe(self, pcm, count, layout, scale)
        self.state.n_samples += count
        if self.state.n_samples % PROBE_BLOCK == 0:
            self.review()
        pcm += count * layout.step
        mono += count
        n -= count
