"""A front end's tables, in the form that the spectrum kernel reads. They are read-only once made.

The pack gives the window, the mel filters and the cosines as plain arrays, so any front end needs only this one code.
"""

from libc.math cimport M_LN10, M_PI, cos, log, sin
from libc.stdint cimport int32_t

cimport packs
from arena cimport Arena, is_counting, take, take_floats
from audio.pcm cimport HIGHEST_RATE, LOWEST_RATE
from finite cimport LARGEST, all_within
from kernels.spectrum cimport Analysis
from packs cimport Pack, loose_float
from simd cimport LANES, round_up


cdef enum:
    LARGEST_FFT = 16384
    MOST_MELS = 512
    MOST_RADICES = 16


cdef inline void plan_fft(Analysis* self, Arena* arena) noexcept nogil:
    cdef Py_ssize_t k, i, place, rest, size = self.fft_size, half = size // 2, radix = 2, n_radices = 0
    cdef int32_t factors[MOST_RADICES]  # of `half`, the smallest first
    cdef int32_t* radices = <int32_t*>take(arena, MOST_RADICES * sizeof(int32_t))
    cdef int32_t* places = <int32_t*>take(arena, (half + 1) * sizeof(int32_t))
    cdef float* twiddles = take_floats(arena, 2 * size)
    rest = half
    while rest > 1:
        while rest % radix:
            radix += 1
        factors[n_radices], n_radices, rest = radix, n_radices + 1, rest // radix
    self.radices, self.places, self.twiddles, self.largest_radix = radices, places, twiddles, radix
    if is_counting(arena):
        return
    for i in range(n_radices):
        radices[i] = factors[n_radices - 1 - i] if factors[n_radices - 1 - i] > 2 else 0
    for k in range(half):  # the bin's digits, reversed
        place, rest = 0, k
        for i in range(n_radices - 1, -1, -1):
            place, rest = place * factors[i] + rest % factors[i], rest // factors[i]
        places[k] = 2 * place
    places[half] = 1
    for k in range(size):
        twiddles[2 * k], twiddles[2 * k + 1] = cos(2 * M_PI * k / size), -sin(2 * M_PI * k / size)


cdef inline void gather_filters(Analysis* self, Arena* arena, const loose_float* filters) noexcept nogil:
    """Keep only each band's weights above zero. Zeros fill its last four."""
    cdef Py_ssize_t band, k, start, at = 0, n_bins = self.fft_size // 2 + 1
    for band in range(self.n_mels):
        for k in range(n_bins):
            at += filters[band * n_bins + k] > 0
        at = round_up(at, 4)
    cdef float* weights = take_floats(arena, at)
    cdef int32_t* bins = <int32_t*>take(arena, at * sizeof(int32_t))
    cdef int32_t* band_sizes = <int32_t*>take(arena, self.n_mels * sizeof(int32_t))
    self.filters, self.bins, self.band_sizes, at = weights, bins, band_sizes, 0
    for band in range(0 if is_counting(arena) else self.n_mels):
        start = at
        for k in range(n_bins):
            if filters[band * n_bins + k] > 0:
                weights[at], bins[at] = filters[band * n_bins + k], self.places[k] * LANES
                at += 1
        at = round_up(at, 4)
        band_sizes[band] = (at - start) // 4


cdef inline void load(Analysis* self, Arena* arena, Pack* pack) noexcept nogil:
    packs.section(pack, "front_end.")
    self.sample_rate = packs.count(pack, "sample_rate", LOWEST_RATE, HIGHEST_RATE)
    self.frame_length = packs.count(pack, "frame_length", 16, LARGEST_FFT)
    self.hop_length = packs.count(pack, "hop_length", 1, self.frame_length)
    self.n_mels = packs.count(pack, "n_mels", 1, MOST_MELS)
    self.n_cepstra = packs.count(pack, "n_mfcc", 0, self.n_mels)
    self.preemphasis, self.floor = packs.number(pack, "preemphasis", 0, 1), packs.number(pack, "floor", 1e-30, 1)
    self.remove_dc = packs.count(pack, "remove_dc", 0, 1)
    self.energy_first = packs.count(pack, "energy", 0, 1) and self.n_cepstra > 0
    self.log_scale = 10 / M_LN10 if packs.count(pack, "decibels", 0, 1) else 1
    cdef float gain = packs.number(pack, "gain", 1e-5, 1e5)
    self.log_gain = 2 * log(gain)

    packs.section(pack, "tables.")
    cdef Py_ssize_t i, band
    cdef Py_ssize_t n_bins = packs.extent(pack, "filters", 1, (self.frame_length + 3) // 2, LARGEST_FFT // 2 + 1)
    self.fft_size = 2 * (n_bins - 1)
    cdef const loose_float* weights = <loose_float*>packs.view(pack, "window", "f4", self.frame_length)
    cdef const loose_float* filters = <loose_float*>packs.view(pack, "filters", "f4", self.n_mels * n_bins)
    cdef const loose_float* basis = <loose_float*>packs.view(pack, "cosines", "f4", self.n_cepstra * self.n_mels)
    if pack.status:
        return
    plan_fft(self, arena)
    gather_filters(self, arena, filters)
    cdef float* window = take_floats(arena, self.frame_length + 3)
    cdef float* cosines = take_floats(arena, round_up(self.n_cepstra, 8) * self.n_mels)
    self.window, self.cosines = window, cosines
    if is_counting(arena):
        return
    for i in range(self.frame_length):
        window[i] = weights[i] * gain
    for i in range(self.n_cepstra):
        for band in range(self.n_mels):
            cosines[(i // 8 * self.n_mels + band) * 8 + i % 8] = basis[i * self.n_mels + band]
    packs.require(
        pack,
        all_within(window, self.frame_length, LARGEST)
        and all_within(cosines, round_up(self.n_cepstra, 8) * self.n_mels, LARGEST),
        "the front end's tables are not finite",
    )
