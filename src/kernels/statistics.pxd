"""The sufficient statistics of frames under a mixture (adaptation paper, eq. 3-5).

Most posteriors are negligible, so each component visits only its own frames, with the features across the lanes. Sums
are taken about each component's mean: they stay small enough for float32, and a frame that is left out counts as if it
lay at that mean.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from kernels cimport mixture
from kernels.mixture cimport BLOCK, TILE, Mixture
from simd cimport KERNEL, LANES, PER_WIDEST, WIDEST, load, round_up, shift_in, splat, store, vec


cdef extern from * nogil:
    int __builtin_ctzll(unsigned long long)


cdef enum:
    CHAINS = LANES // 4  # frames in flight, which hides the latency of the sums


cdef struct Moments:
    const float* means  # (width, padded features)
    float* counts  # (width,)
    float* firsts  # like `means`: sums of x - mean
    float* seconds  # and of its square


cdef inline Py_ssize_t scratch_size(const Mixture* gmm) noexcept nogil:
    return BLOCK * mixture.stride(gmm) + (BLOCK + 1) * round_up(gmm.n_features, WIDEST)


cdef inline void visit(
    Moments moments, Py_ssize_t at, const float* frames, const float* shares, uint64_t chosen
) noexcept nogil:
    """Add WIDEST features of the `chosen` frames to one component's sums. Frame BLOCK has no share."""
    cdef vec first[CHAINS][PER_WIDEST]
    cdef vec second[CHAINS][PER_WIDEST]
    cdef vec means[PER_WIDEST]
    cdef const vec* frame
    cdef vec offset, weighted
    cdef size_t chain, t, v
    for v in range(PER_WIDEST):
        means[v] = load(moments.means + at + v * LANES)
        for chain in range(CHAINS):
            first[chain][v] = second[chain][v] = splat(0)
    while chosen:
        for chain in range(CHAINS):
            t = __builtin_ctzll(chosen) if chosen else BLOCK
            chosen &= chosen - 1
            frame = <const vec*>(frames + t * WIDEST)
            for v in range(PER_WIDEST):
                offset = frame[v] - means[v]
                weighted = offset * splat(shares[t * WIDEST])
                first[chain][v] += weighted
                second[chain][v] += weighted * offset
    for v in range(PER_WIDEST):
        for chain in range(1, CHAINS):
            first[0][v] += first[chain][v]
            second[0][v] += second[chain][v]
        store(moments.firsts + at + v * LANES, load(moments.firsts + at + v * LANES) + first[0][v])
        store(moments.seconds + at + v * LANES, load(moments.seconds + at + v * LANES) + second[0][v])


cdef inline KERNEL add_block(
    const Mixture* gmm, Moments moments, const float* frames, Py_ssize_t n_frames, const float* rows,
    const float* gains,
) noexcept nogil:
    """`frames` is (groups of WIDEST features, BLOCK + 1, WIDEST). `rows` and `gains` are from `score_block`."""
    cdef float shares[(BLOCK + 1) * WIDEST]
    cdef uint32_t bits[2][LANES]
    cdef vec four[TILE]
    cdef vec counts, flags
    cdef const float* row
    cdef uint64_t chosen
    cdef Py_ssize_t step = mixture.stride(gmm), padded = round_up(gmm.n_features, WIDEST)
    cdef Py_ssize_t v, half, tile, t, lane, group, n_tiles = (n_frames + TILE - 1) // TILE
    store(shares + BLOCK * WIDEST, splat(0))
    for v in range(gmm.width // LANES):
        for half in range(2):
            flags = counts = splat(0)
            for tile in range(min(n_tiles, (half + 1) * 32 // TILE) - 1, half * 32 // TILE - 1, -1):
                row = rows + tile * TILE * step + v * LANES
                for t in range(TILE):
                    four[t] = load(row + t * step) * splat(gains[tile * TILE + t])
                    store(shares + (tile * TILE + t) * WIDEST, four[t])
                for t in range(TILE - 1, -1, -1):
                    flags = shift_in(flags, four[t], 1e-6)
                counts += (four[0] + four[1]) + (four[2] + four[3])
            store(<float*>bits[half], flags)
            store(moments.counts + v * LANES, load(moments.counts + v * LANES) + counts)
        for lane in range(LANES):
            chosen = bits[0][lane] | <uint64_t>bits[1][lane] << 32
            for group in range(padded // WIDEST if chosen else 0):
                visit(
                    moments, (v * LANES + lane) * padded + group * WIDEST, frames + group * (BLOCK + 1) * WIDEST,
                    shares + lane, chosen,
                )


cdef inline KERNEL accumulate(
    const Mixture* gmm, const Moments* moments, const float* frames, Py_ssize_t n_frames, float* log_likelihoods,
    float* scratch,
) noexcept nogil:
    """Score frames, and add them to `moments`. `scratch` must start as zeros."""
    cdef float gains[BLOCK]
    cdef float* copies = scratch + BLOCK * mixture.stride(gmm)
    cdef float* copy
    cdef Py_ssize_t count, t, group, n = gmm.n_features
    while n_frames > 0:
        count = min(<Py_ssize_t>BLOCK, n_frames)
        mixture.score_block(gmm, frames, count, log_likelihoods, scratch, gains)
        for t in range(count, round_up(count, TILE)):  # the rows that fill the last tile
            gains[t] = 0
        for group in range((n + WIDEST - 1) // WIDEST):
            for t in range(count):
                copy = copies + (group * (BLOCK + 1) + t) * WIDEST
                # The padding may hold the next frame's values; its sums are never read.
                if t * n + (group + 1) * WIDEST <= n_frames * n:
                    memcpy(copy, frames + t * n + group * WIDEST, WIDEST * sizeof(float))
                else:
                    memcpy(copy, frames + t * n + group * WIDEST, (n - group * WIDEST) * sizeof(float))
        add_block(gmm, moments[0], copies, count, scratch, gains)
        frames += count * n
        log_likelihoods += count
        n_frames -= count
