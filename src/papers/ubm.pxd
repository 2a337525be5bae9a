"""A diagonal mixture in the form that scores fast, and its work on whole arrays. It is read-only once made."""

from libc.math cimport M_LOG2E, M_PI, log2, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from arena cimport Arena, is_counting, take_floats
from finite cimport LARGEST, all_within
from kernels cimport mixture, statistics
from kernels.mixture cimport BLOCK, PANEL, Mixture
from packs cimport loose_double
from simd cimport WIDEST, round_up, sum_of


cdef enum:
    BATCH = 2048  # frames whose statistics are summed in float32, before they join the float64 totals
    REMOTE = 256  # a larger shift would cost a score more than about 1e-4


cdef struct Ubm:
    Mixture gmm
    Py_ssize_t n_components, padded
    float* weights
    float* means  # (width, padded features)
    float* means_by_feature  # (n_features, width)


cdef struct Totals:
    double* counts
    double* sums
    double* squares
    double log_likelihood


cdef inline void init(
    Ubm* self, Arena* arena, Py_ssize_t n_components, Py_ssize_t n, const loose_double* weights,
    const loose_double* means, const loose_double* variances,
) noexcept nogil:
    cdef Py_ssize_t k, d, at
    cdef int64_t width = round_up(n_components, PANEL)
    cdef double volume, constant
    self.n_components, self.gmm.n_features, self.gmm.width, self.padded = n_components, n, width, round_up(n, WIDEST)
    self.weights, self.means = take_floats(arena, width), take_floats(arena, width * self.padded)
    self.gmm.constants, self.means_by_feature = take_floats(arena, width), take_floats(arena, width * n)
    self.gmm.scales, self.gmm.shifts = take_floats(arena, width * n), take_floats(arena, width * n)
    if is_counting(arena):
        return
    for at in range(n_components * n):
        self.gmm.remote |= means[at] * means[at] * (M_LOG2E / 2) > REMOTE * REMOTE * variances[at]
    for k in range(n_components, width):
        self.gmm.constants[k] = -3e38
    for k in range(n_components):
        volume, constant = 1, log2(max(<double>weights[k], 1e-300))
        for d in range(n):
            at = mixture.place(&self.gmm, k) + d * PANEL
            self.means[k * self.padded + d] = self.means_by_feature[d * width + k] = means[k * n + d]
            self.gmm.scales[at] = sqrt(M_LOG2E / 2 / variances[k * n + d])
            self.gmm.shifts[at] = means[k * n + d] * (1 if self.gmm.remote else self.gmm.scales[at])
            volume *= 2 * M_PI * variances[k * n + d]
            if not 1e-200 < volume < 1e200:
                constant, volume = constant - log2(volume) / 2, 1
        self.weights[k], self.gmm.constants[k] = weights[k], constant - log2(volume) / 2


cdef inline int64_t block_size(const Ubm* self, Py_ssize_t n_frames) noexcept nogil:
    """The floats of scratch that scoring so many frames needs."""
    return <int64_t>min(<Py_ssize_t>BLOCK, n_frames + mixture.TILE) * mixture.stride(&self.gmm)


cdef inline bint score(
    const Ubm* self, const float* frames, Py_ssize_t n_frames, float* scores, float* posteriors, float* block
) noexcept nogil:
    """Returns whether the frames are finite. `posteriors` may be NULL."""
    cdef Py_ssize_t count, t, k, done = 0, n = self.gmm.n_features, step = mixture.stride(&self.gmm)
    cdef Py_ssize_t n_components = self.n_components
    cdef float gains[BLOCK]
    while done < n_frames:
        count = min(<Py_ssize_t>BLOCK, n_frames - done)
        mixture.score_block(&self.gmm, frames + done * n, count, scores + done, block, gains if posteriors else NULL)
        if not all_within(frames + done * n, count * n, LARGEST):  # now that they are cached
            return False
        for t in range(count if posteriors else 0):
            for k in range(n_components):
                posteriors[(done + t) * n_components + k] = block[t * step + k] * gains[t]
        done += count
    return True


cdef inline void classify(
    const Ubm* self, const float* frames, Py_ssize_t n_frames, Py_ssize_t* components, float* block
) noexcept nogil:
    cdef Py_ssize_t count, done = 0
    while done < n_frames:
        count = min(<Py_ssize_t>BLOCK, n_frames - done)
        mixture.classify_block(&self.gmm, frames + done * self.gmm.n_features, count, components + done, block)
        done += count


cdef inline int64_t totalling_size(const Ubm* self) noexcept nogil:
    return (2 * self.padded + 1) * <int64_t>self.gmm.width + statistics.scratch_size(&self.gmm)


cdef inline bint add_to_totals(
    const Ubm* self, const float* frames, Py_ssize_t n_frames, Totals* totals, float* scratch
) noexcept nogil:
    """Returns whether the frames are finite. `scratch` starts as zeros."""
    cdef Py_ssize_t count, k, d, at, done = 0, n = self.gmm.n_features, size = self.gmm.width * self.padded
    cdef statistics.Moments batch = statistics.Moments(self.means, scratch + 2 * size, scratch, scratch + size)
    cdef float scores[BATCH]
    cdef double mean, first
    while done < n_frames:
        count = min(<Py_ssize_t>BATCH, n_frames - done)
        statistics.accumulate(&self.gmm, &batch, frames + done * n, count, scores, batch.counts + self.gmm.width)
        if not all_within(frames + done * n, count * n, LARGEST):
            return False
        for k in range(self.n_components):  # from each component's mean to the origin
            totals.counts[k] += batch.counts[k]
            for d in range(n):
                at = k * self.padded + d
                mean = self.means[at]
                first = batch.firsts[at] + batch.counts[k] * mean
                totals.sums[k * n + d] += first
                totals.squares[k * n + d] += batch.seconds[at] + mean * (batch.firsts[at] + first)
        memset(scratch, 0, (2 * size + self.gmm.width) * sizeof(float))
        totals.log_likelihood += sum_of(scores, count)
        done += count
    return True
