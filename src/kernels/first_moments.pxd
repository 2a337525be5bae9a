"""The counts and first moments that adapt a speaker's means (adaptation paper, eq. 3-4).

Without the squares, a plain product of posteriors and frames costs less than finding the posteriors that matter. Sums
are brought to each component's mean after every block, so they stay small enough for float32.
"""

from kernels cimport mixture
from kernels.mixture cimport BLOCK, Mixture
from simd cimport KERNEL, LANES, load, splat, store, vec


cdef struct Moments:
    const float* means  # (n_features, width)
    float* counts  # (width,)
    float* sums  # like `means`: of x - mean


cdef inline void add_columns(
    const Mixture* gmm, Moments moments, Py_ssize_t column, const float* frames, Py_ssize_t n_frames, float* rows,
    const float* gains,
) noexcept nogil:
    """Add a block to two vectors of components. `rows` and `gains` are from `score_block`."""
    cdef vec counts[2]
    cdef vec sums[4][2]
    cdef Py_ssize_t features[4]
    cdef Py_ssize_t four, t, i, v, at, n = gmm.n_features, width = gmm.width, step = mixture.stride(gmm)
    counts[0] = counts[1] = splat(0)
    for t in range(n_frames):
        for v in range(2):
            at = t * step + column + v * LANES
            store(rows + at, load(rows + at) * splat(gains[t]))
            counts[v] += load(rows + at)
    for v in range(2):
        store(moments.counts + column + v * LANES, load(moments.counts + column + v * LANES) + counts[v])
    for four in range((n + 3) // 4):
        for i in range(4):
            features[i] = min(4 * four + i, n - 1)
            sums[i][0] = sums[i][1] = splat(0)
        for t in range(n_frames):
            for i in range(4):
                for v in range(2):
                    sums[i][v] += load(rows + t * step + column + v * LANES) * splat(frames[t * n + features[i]])
        for i in range(4):
            for v in range(2):
                at = (4 * four + i) * width + column + v * LANES
                if 4 * four + i < n:
                    sums[i][v] -= counts[v] * load(moments.means + at)
                    store(moments.sums + at, load(moments.sums + at) + sums[i][v])


cdef inline KERNEL accumulate(
    const Mixture* gmm, Moments moments, const float* frames, Py_ssize_t n_frames, float* scratch
) noexcept nogil:
    """`scratch` has BLOCK rows."""
    cdef float gains[BLOCK]
    cdef float log_likelihoods[BLOCK]
    cdef Py_ssize_t count, pair
    while n_frames > 0:
        count = min(<Py_ssize_t>BLOCK, n_frames)
        mixture.score_block(gmm, frames, count, log_likelihoods, scratch, gains)
        for pair in range(gmm.width // (2 * LANES)):
            add_columns(gmm, moments, pair * 2 * LANES, frames, count, scratch, gains)
        frames += count * gmm.n_features
        n_frames -= count
