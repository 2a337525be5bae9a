"""Diagonal Gaussian mixtures: likelihoods and posteriors (eq. 1-2 of both papers).

Components lie across the lanes and a frame's values are broadcast, so any number of frames runs at full width.
"""

from libc.string cimport memcpy

from simd cimport KERNEL, LANES, WIDEST, fold, load, splat, store, vec, vexp2, vlog, vmax


cdef enum:
    PANEL = 32  # components are padded to a multiple of this
    BLOCK = 64  # most frames that one call takes
    TILE = 4  # frames that share each load of the model


cdef struct Mixture:
    # log2(weight * density) = constant - sum(z^2), where z = x * scale - shift. That is two multiply-adds a term, like
    # the expanded square, but it cancels far less. A mean hundreds of deviations from zero would still lose digits,
    # so a `remote` mixture holds its means as shifts, and takes z = (x - shift) * scale.
    Py_ssize_t n_features, width
    bint remote
    float* constants  # (width,)
    float* scales  # (width / PANEL, n_features, PANEL)
    float* shifts  # the same


cdef inline Py_ssize_t place(const Mixture* gmm, size_t component) noexcept nogil:
    """Where a component's first feature lies in `scales` and `shifts`. The next lies PANEL further on."""
    return component // PANEL * PANEL * gmm.n_features + component % PANEL


cdef inline Py_ssize_t stride(const Mixture* gmm) noexcept nogil:
    """Floats in a row of scratch. Rows a power of two apart would all fall in one set of the cache."""
    return gmm.width + WIDEST


cdef inline void score_tile(
    Mixture gmm, Py_ssize_t column, const float* frames, Py_ssize_t last, float* scores, vec* peaks, bint remote
) noexcept nogil:
    """TILE frames against two vectors of components. Frames past `last` repeat it."""
    cdef vec sums[TILE][2]
    cdef const float* rows[TILE]
    cdef vec x, z
    cdef Py_ssize_t d, t, v, n_features = gmm.n_features, step = stride(&gmm)
    cdef const float* scales = gmm.scales + place(&gmm, column)
    cdef const float* shifts = gmm.shifts + place(&gmm, column)
    for t in range(TILE):
        rows[t] = frames + min(t, last) * n_features
        for v in range(2):
            sums[t][v] = load(gmm.constants + column + v * LANES)
    for d in range(n_features):
        for t in range(TILE):
            x = splat(rows[t][d])
            for v in range(2):
                if remote:
                    z = (x - load(shifts + d * PANEL + v * LANES)) * load(scales + d * PANEL + v * LANES)
                else:
                    z = x * load(scales + d * PANEL + v * LANES) - load(shifts + d * PANEL + v * LANES)
                sums[t][v] -= z * z
    for t in range(TILE):
        peaks[t] = vmax(peaks[t], vmax(sums[t][0], sums[t][1]))
        for v in range(2):
            store(scores + t * step + column + v * LANES, sums[t][v])


cdef inline void exponentiate(
    const Mixture* gmm, float* scores, Py_ssize_t n_frames, vec* partial, float* log_likelihoods, float* gains,
    bint keep,
) noexcept nogil:
    """Log-sum-exp of up to LANES rows, whose peaks are in `partial`. With `keep`, row times gain is the posteriors."""
    cdef float tops[LANES]
    cdef vec sums[TILE]
    cdef vec x, peaks = fold(partial, True)
    cdef Py_ssize_t tile, t, v, step = stride(gmm), n_vectors = gmm.width // LANES
    cdef float* rows
    store(tops, peaks)
    for tile in range(LANES // TILE):
        rows = scores + tile * TILE * step
        for t in range(TILE):
            sums[t] = splat(0 if tile * TILE < n_frames else 1)
        for v in range(n_vectors if tile * TILE < n_frames else 0):
            for t in range(TILE):
                x = vexp2(load(rows + t * step + v * LANES) - splat(tops[tile * TILE + t]))
                sums[t] += x
                if keep:
                    store(rows + t * step + v * LANES, x)
        for t in range(TILE):
            partial[tile * TILE + t] = sums[t]
    x = fold(partial, False)
    if keep:
        store(gains, splat(1) / x)
    x = peaks * splat(0.6931471805599453) + vlog(x)
    if n_frames >= LANES:
        store(log_likelihoods, x)
    else:
        memcpy(log_likelihoods, &x, n_frames * sizeof(float))


cdef inline KERNEL score_components(
    const Mixture* gmm, const float* frames, Py_ssize_t n_frames, float* scratch, vec* peaks
) noexcept nogil:
    """For up to BLOCK frames, a row of log2(weight * density), and a vector whose largest lane is the row's."""
    cdef Mixture model = gmm[0]  # a copy stays in registers
    cdef Py_ssize_t pair, column, t, n = gmm.n_features, step = stride(gmm)
    for t in range((n_frames + LANES - 1) // LANES * LANES):
        peaks[t] = splat(-3e38)
    for pair in range(gmm.width // (2 * LANES)):
        column, t = pair * 2 * LANES, 0
        while t + TILE <= n_frames and not model.remote:
            score_tile(model, column, frames + t * n, TILE, scratch + t * step, peaks + t, False)
            t += TILE
        while t < n_frames:
            score_tile(model, column, frames + t * n, n_frames - 1 - t, scratch + t * step, peaks + t, model.remote)
            t += TILE


cdef inline KERNEL score_block(
    const Mixture* gmm, const float* frames, Py_ssize_t n_frames, float* log_likelihoods, float* scratch, float* gains
) noexcept nogil:
    """Score up to BLOCK frames. `scratch` has BLOCK rows. With `gains`, row t times gain t is then the posteriors."""
    cdef vec peaks[BLOCK]
    cdef Py_ssize_t tile, t, step = stride(gmm)
    score_components(gmm, frames, n_frames, scratch, peaks)
    for tile in range((n_frames + LANES - 1) // LANES):
        t = LANES * tile
        if gains == NULL:
            exponentiate(gmm, scratch + t * step, n_frames - t, peaks + t, log_likelihoods + t, NULL, False)
        else:
            exponentiate(gmm, scratch + t * step, n_frames - t, peaks + t, log_likelihoods + t, gains + t, True)


cdef inline KERNEL classify_block(
    const Mixture* gmm, const float* frames, Py_ssize_t n_frames, Py_ssize_t* components, float* scratch
) noexcept nogil:
    """The likeliest component of each of up to BLOCK frames; of equals, the first."""
    cdef vec peaks[BLOCK]
    cdef vec best, places
    cdef float tops[LANES]
    cdef float lanes[LANES]
    cdef Py_ssize_t tile, t, v, count, step = stride(gmm)
    score_components(gmm, frames, n_frames, scratch, peaks)
    for t in range(LANES):
        lanes[t] = t
    for tile in range((n_frames + LANES - 1) // LANES):
        count = min(<Py_ssize_t>LANES, n_frames - tile * LANES)
        store(tops, fold(peaks + tile * LANES, True))
        for t in range(count):  # any shortfall from the top, magnified, outweighs a component's place
            best, places = splat(-gmm.width), load(lanes)
            for v in range(gmm.width // LANES):
                best = vmax(best, (load(scratch + t * step + v * LANES) - splat(tops[t])) * splat(1e30) - places)
                places += splat(LANES)
            peaks[t] = best
        store(tops, fold(peaks, True))
        for t in range(count):
            components[tile * LANES + t] = <Py_ssize_t>-tops[t] if tops[t] > -gmm.width else 0
        scratch += LANES * step


cdef inline void score_frames(
    const Mixture* gmm, const float* frames, Py_ssize_t n_frames, float* log_likelihoods, float* scratch
) noexcept nogil:
    cdef Py_ssize_t t = 0
    while t < n_frames:
        score_block(
            gmm, frames + t * gmm.n_features, min(<Py_ssize_t>BLOCK, n_frames - t), log_likelihoods + t, scratch, NULL
        )
        t += BLOCK
