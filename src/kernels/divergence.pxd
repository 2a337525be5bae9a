"""Full-covariance Gaussians of short windows, and the divergence between two (segmentation paper, eq. 4).

A Gaussian is 2n + 1 rows of `width` floats: its mean, its covariance, and the covariance's inverse. Rows are
padded with zeros.
"""

from libc.math cimport NAN
from libc.string cimport memcpy

from simd cimport KERNEL, LANES, WIDEST, copy_floats, load, prefetch, round_up, splat, store, total, vec


cdef inline Py_ssize_t gaussian_size(Py_ssize_t n) noexcept nogil:
    return (2 * n + 1) * round_up(n, WIDEST)


cdef inline void centre(
    const float* frames, Py_ssize_t n_frames, Py_ssize_t n, float* mean, float* centred
) noexcept nogil:
    """Write the frames' mean, and the frames less that mean in padded rows, whose padding must be zero."""
    cdef Py_ssize_t t, i, v, width = round_up(n, WIDEST)
    cdef vec sums[4]
    cdef vec average
    if n != width:
        for t in range(n_frames):
            copy_floats(centred + t * width, frames + t * n, n)
        frames = centred
    for v in range(width // LANES):
        for i in range(4):
            sums[i] = splat(0)
        for t in range(n_frames // 4):
            for i in range(4):
                sums[i] += load(frames + (4 * t + i) * width + v * LANES)
        for t in range(n_frames // 4 * 4, n_frames):
            sums[0] += load(frames + t * width + v * LANES)
        average = ((sums[0] + sums[1]) + (sums[2] + sums[3])) / splat(n_frames)
        store(mean + v * LANES, average)
        for t in range(n_frames):
            store(centred + t * width + v * LANES, load(frames + t * width + v * LANES) - average)


cdef inline KERNEL estimate(
    const float* frames, Py_ssize_t n_frames, Py_ssize_t n, float* gaussian, float* scratch
) noexcept nogil:
    """Fill in the mean and the maximum-likelihood covariance. `scratch` is (n_frames, width), zero at first."""
    cdef Py_ssize_t group, v, t, i, width = round_up(n, WIDEST)
    cdef vec sums[8]
    cdef vec row
    centre(frames, n_frames, n, gaussian, scratch)
    for group in range((n + 7) // 8):
        for i in range(8 * group, min(8 * group + 8, n)):  # the earlier rows hold these columns
            for t in range(8 * group // LANES * LANES):
                gaussian[(1 + i) * width + t] = gaussian[(1 + t) * width + i]
        for v in range(8 * group // LANES, width // LANES):
            for i in range(8):
                sums[i] = splat(0)
            for t in range(n_frames):
                if group == 0:  # in a batch, the next window follows this one
                    prefetch(frames + (n_frames + t) * n + v * LANES)
                row = load(scratch + t * width + v * LANES)
                for i in range(8):
                    sums[i] += row * splat(scratch[t * width + 8 * group + i])
            for i in range(8):
                if 8 * group + i < n:
                    store(gaussian + (1 + 8 * group + i) * width + v * LANES, sums[i] * splat(1.0 / n_frames))


cdef inline bint invert(float* gaussian, Py_ssize_t n) noexcept nogil:
    """Fill in the inverse by Gauss-Jordan steps; a covariance needs no pivoting. False if it is singular."""
    cdef Py_ssize_t k, i, v, width = round_up(n, WIDEST), n_vectors = width // LANES
    cdef float* inverse = gaussian + (1 + n) * width
    cdef vec* rows = <vec*>inverse
    cdef float units[2 * LANES]
    cdef float pivot
    cdef vec unit, keep, scaled
    for i in range(2 * LANES):
        units[i] = i == LANES
    memcpy(inverse, gaussian + width, n * width * sizeof(float))
    for k in range(n):
        pivot = inverse[k * width + k]
        if not pivot > <float>1e-6 * gaussian[(1 + k) * width + k]:
            return False
        # Column k holds the multipliers, so its vector is rewritten last.
        v = k // LANES
        while True:
            v = v + 1 if v + 1 < n_vectors else 0
            unit = load(units + (LANES - k % LANES if v == k // LANES else 0))
            keep = splat(1) - unit
            scaled = (rows[k * n_vectors + v] * keep + unit) * splat(1 / pivot)
            for i in range(n):
                rows[i * n_vectors + v] = rows[i * n_vectors + v] * keep - scaled * splat(inverse[i * width + k])
            rows[k * n_vectors + v] = scaled
            if v == k // LANES:
                break
    return True


cdef inline float divergence(const float* a, const float* b, Py_ssize_t n, bint means) noexcept nogil:
    """tr[(Ca - Cb)(Cb^-1 - Ca^-1)] / 2, and with `means` the rest of the symmetric Kullback-Leibler divergence.

    The paper prints the inverses the other way round, which is never positive.
    """
    cdef Py_ssize_t i, v, at, width = round_up(n, WIDEST), inverse = n * width
    cdef vec sums = splat(0), gap
    for v in range(width // LANES):
        gap = (load(a + v * LANES) - load(b + v * LANES)) * splat(means)
        for i in range(n):
            at = (1 + i) * width + v * LANES
            sums += (
                (load(a + at) - load(b + at)) * (load(b + inverse + at) - load(a + inverse + at))
                + gap * splat(a[i] - b[i]) * (load(a + inverse + at) + load(b + inverse + at))
            )
    return total(sums) / 2


cdef inline KERNEL compare_windows(
    const float* former, Py_ssize_t n_former, const float* latter, Py_ssize_t n_latter, Py_ssize_t n_pairs,
    Py_ssize_t n, bint means, float* out, float* scratch,
) noexcept nogil:
    """Each pair's divergence, or NaN where a covariance is singular. `scratch` holds two Gaussians and a window."""
    cdef Py_ssize_t pair, size = gaussian_size(n)
    cdef float* second = scratch + size
    for pair in range(n_pairs):
        estimate(former + pair * n_former * n, n_former, n, scratch, second + size)
        estimate(latter + pair * n_latter * n, n_latter, n, second, second + size)
        out[pair] = divergence(scratch, second, n, means) if invert(scratch, n) and invert(second, n) else NAN
