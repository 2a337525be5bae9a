"""Diagonal Gaussian mixtures: likelihoods, posteriors (eq. 1-2 of both papers) and statistics (adaptation eq. 3-5).

Components lie across the lanes and a frame's values are broadcast, so any number of frames runs at full width.
"""

from libc.string cimport memcpy

from simd cimport LANES, fold, load, splat, store, vec, vexp2, vlog, vmax


cdef enum:
    PANEL = 32  # components are padded to a multiple of this
    BLOCK = 32  # most frames that one call takes


cdef struct Mixture:
    # log2(weight * density) = constant - sum((x * scale - shift)^2). That is two multiply-adds a term, like the
    # expanded square, but it does not cancel when a mean lies many deviations from zero.
    Py_ssize_t n_features, width
    float* constants  # (width,)
    float* scales  # (n_features, width)
    float* shifts  # (n_features, width)
    float* means  # (n_features, width)


cdef inline void score_tile(
    const Mixture* gmm, Py_ssize_t column, const float* frames, Py_ssize_t last, float* scores
) noexcept nogil:
    """Four frames against two vectors of components. Frames past `last` repeat it."""
    cdef vec sums[4][2]
    cdef vec z
    cdef Py_ssize_t d, t, v, at, width = gmm.width, n_features = gmm.n_features
    for t in range(4):
        for v in range(2):
            sums[t][v] = load(gmm.constants + column + v * LANES)
    for d in range(n_features):
        for t in range(4):
            for v in range(2):
                at = d * width + column + v * LANES
                z = splat(frames[min(t, last) * n_features + d]) * load(gmm.scales + at) - load(gmm.shifts + at)
                sums[t][v] -= z * z
    for t in range(4):
        for v in range(2):
            store(scores + t * width + column + v * LANES, sums[t][v])


cdef inline void normalise(
    float* scores, Py_ssize_t width, Py_ssize_t n_frames, float* log_likelihoods, bint posteriors
) noexcept nogil:
    """Log-sum-exp of up to LANES rows, which become posteriors if asked."""
    cdef vec partial[LANES]
    cdef float lanes[LANES]
    cdef vec x, peaks, sums
    cdef Py_ssize_t t, v, n_vectors = width // LANES
    cdef vec* rows = <vec*>scores
    for t in range(LANES):
        partial[t] = splat(1)
    for t in range(n_frames):
        x = rows[t * n_vectors]
        for v in range(1, n_vectors):
            x = vmax(x, rows[t * n_vectors + v])
        partial[t] = x
    peaks = fold(partial, True)
    store(lanes, peaks)
    for t in range(n_frames):
        sums = splat(0)
        for v in range(t * n_vectors, (t + 1) * n_vectors):
            x = vexp2(rows[v] - splat(lanes[t]))
            sums += x
            if posteriors:
                rows[v] = x
        partial[t] = sums
    sums = fold(partial, False)
    x = peaks * splat(0.6931471805599453) + vlog(sums)
    memcpy(log_likelihoods, &x, n_frames * sizeof(float))
    if posteriors:
        store(lanes, splat(1) / sums)
        for t in range(n_frames):
            for v in range(t * n_vectors, (t + 1) * n_vectors):
                rows[v] *= splat(lanes[t])


cdef inline void score_block(
    const Mixture* gmm, const float* frames, Py_ssize_t n_frames, float* log_likelihoods, float* scratch,
    bint posteriors,
) noexcept nogil:
    """Score up to BLOCK frames. `scratch` is (BLOCK, width), and holds the posteriors afterwards if asked."""
    cdef Py_ssize_t pair, tile, t
    for pair in range(gmm.width // (2 * LANES)):
        for tile in range((n_frames + 3) // 4):
            t = 4 * tile
            score_tile(gmm, pair * 2 * LANES, frames + t * gmm.n_features, n_frames - 1 - t, scratch + t * gmm.width)
    for tile in range((n_frames + LANES - 1) // LANES):
        t = tile * LANES
        normalise(
            scratch + t * gmm.width, gmm.width, min(<Py_ssize_t>LANES, n_frames - t), log_likelihoods + t, posteriors
        )


cdef inline void score_frames(
    const Mixture* gmm, const float* frames, Py_ssize_t n_frames, float* log_likelihoods, float* scratch
) noexcept nogil:
    cdef Py_ssize_t t = 0
    while t < n_frames:
        score_block(
            gmm, frames + t * gmm.n_features, min(<Py_ssize_t>BLOCK, n_frames - t), log_likelihoods + t, scratch, False
        )
        t += BLOCK


cdef inline void moment_tile(
    const Mixture* gmm, Py_ssize_t at, const float* frames, const float* posteriors, Py_ssize_t n_frames,
    float* firsts, float* seconds, Py_ssize_t n_rows, bint squares,
) noexcept nogil:
    """One vector of components against `n_rows` features."""
    cdef vec means[4]
    cdef vec first[4]
    cdef vec second[4]
    cdef vec offset, share
    cdef Py_ssize_t t, d, width = gmm.width
    for d in range(n_rows):
        means[d] = load(gmm.means + at + d * width)
        first[d] = second[d] = splat(0)
    for t in range(n_frames):
        share = load(posteriors + t * width)
        for d in range(n_rows):
            offset = splat(frames[t * gmm.n_features + d]) - means[d]
            first[d] += share * offset
            if squares:
                second[d] += share * offset * offset
    for d in range(n_rows):
        store(firsts + at + d * width, load(firsts + at + d * width) + first[d])
        if squares:
            store(seconds + at + d * width, load(seconds + at + d * width) + second[d])


cdef inline void accumulate(
    const Mixture* gmm, const float* frames, Py_ssize_t n_frames, float* log_likelihoods, float* statistics,
    float* scratch, bint squares,
) noexcept nogil:
    """Score frames and add to `statistics`, rows of `width`: counts, then sums of x - mean, then of its square.

    Sums about each component's own mean stay small, so float32 holds them for thousands of frames.
    """
    cdef float* firsts = statistics + gmm.width
    cdef float* seconds = firsts + gmm.n_features * gmm.width
    cdef Py_ssize_t count, column, d, t, v, at
    cdef vec counts
    while n_frames > 0:
        count = min(<Py_ssize_t>BLOCK, n_frames)
        score_block(gmm, frames, count, log_likelihoods, scratch, True)
        for v in range(gmm.width // LANES):
            column = v * LANES
            counts = splat(0)
            for t in range(count):
                counts += load(scratch + t * gmm.width + column)
            store(statistics + column, load(statistics + column) + counts)
            d = 0
            while d < gmm.n_features:
                at = d * gmm.width + column
                if d + 4 <= gmm.n_features:
                    moment_tile(gmm, at, frames + d, scratch + column, count, firsts, seconds, 4, squares)
                    d += 4
                else:
                    moment_tile(gmm, at, frames + d, scratch + column, count, firsts, seconds, 1, squares)
                    d += 1
        frames += count * gmm.n_features
        log_likelihoods += count
        n_frames -= count
