"""The mixture kernels on numpy arrays. A scorer is read-only once made, so threads and streams share it."""

cimport cython
from libc.math cimport M_LOG2E, M_PI, log2, sqrt
from libc.string cimport memset

from kernels cimport mixture, statistics
from simd cimport WIDEST, round_up


cdef enum:
    BATCH = 2048  # frames whose statistics are summed in float32, before they join the float64 totals


cdef float REMOTE = 256  # a larger shift would cost a score more than about 1e-4


@cython.final
cdef class Scorer(Owner):
    """A diagonal mixture in the form that scores fast."""

    cdef mixture.Mixture gmm
    cdef Py_ssize_t n_components, padded
    cdef float* weights
    cdef float* means  # (width, padded features)
    cdef float* means_by_feature  # (n_features, width)

    def __init__(self, const double[::1] weights, const double[:, ::1] means, const double[:, ::1] variances):
        cdef Py_ssize_t k, d, at, n = means.shape[1]
        cdef double volume, constant
        self.n_components, self.gmm.n_features, self.padded = means.shape[0], n, round_up(n, WIDEST)
        self.gmm.width = round_up(self.n_components, mixture.PANEL)
        self.weights, self.means = self.floats(self.gmm.width), self.floats(self.gmm.width * self.padded)
        self.gmm.constants, self.means_by_feature = self.floats(self.gmm.width), self.floats(n * self.gmm.width)
        self.gmm.scales, self.gmm.shifts = self.floats(self.gmm.width * n), self.floats(self.gmm.width * n)
        for k in range(self.n_components):
            for d in range(n):
                self.gmm.remote |= means[k, d] * means[k, d] * (M_LOG2E / 2) > REMOTE * REMOTE * variances[k, d]
        for k in range(self.n_components, self.gmm.width):
            self.gmm.constants[k] = -3e38
        for k in range(self.n_components):
            volume, constant = 1, log2(max(weights[k], 1e-300))
            for d in range(n):
                at = mixture.place(&self.gmm, k) + d * mixture.PANEL
                self.means[k * self.padded + d] = self.means_by_feature[d * self.gmm.width + k] = means[k, d]
                self.gmm.scales[at] = sqrt(M_LOG2E / 2 / variances[k, d])
                self.gmm.shifts[at] = means[k, d] * (1 if self.gmm.remote else self.gmm.scales[at])
                volume *= 2 * M_PI * variances[k, d]
                if not 1e-200 < volume < 1e200:
                    constant, volume = constant - log2(volume) / 2, 1
            self.weights[k], self.gmm.constants[k] = weights[k], constant - log2(volume) / 2

    cdef int check_width(self, const float[:, ::1] frames) except -1:
        if frames.shape[1] != self.gmm.n_features:
            raise ValueError(f"the frames have {frames.shape[1]} features, but the model has {self.gmm.n_features}")
        return 0

    cdef int check(self, const float[:, ::1] frames) except -1:
        self.check_width(frames)
        return require_finite(
            not frames.shape[0] or all_within(&frames[0, 0], frames.shape[0] * frames.shape[1], LARGEST), "features"
        )

    def score(self, const float[:, ::1] frames, bint posteriors):
        """(n_frames,) log-likelihoods, and (n_frames, n_components) posteriors or None."""
        self.check_width(frames)
        cdef Py_ssize_t count, t, k, done = 0, n_frames = frames.shape[0], step = mixture.stride(&self.gmm)
        cdef Py_ssize_t n_components = self.n_components
        scores = np.empty(n_frames, np.float32)
        shares = np.empty((n_frames, n_components), np.float32) if posteriors else None
        cdef Owner scratch = Owner()
        cdef float* block = scratch.floats(min(<Py_ssize_t>mixture.BLOCK, n_frames + mixture.TILE) * step)
        cdef float* out = <float*>address(scores)
        cdef float* out_shares = <float*>address(shares) if posteriors else NULL
        cdef float gains[mixture.BLOCK]
        cdef bint finite = True
        with nogil:
            while finite and done < n_frames:
                count = min(<Py_ssize_t>mixture.BLOCK, n_frames - done)
                mixture.score_block(
                    &self.gmm, &frames[done, 0], count, out + done, block, gains if posteriors else NULL
                )
                finite = all_within(&frames[done, 0], count * frames.shape[1], LARGEST)  # now that they are cached
                for t in range(count if posteriors else 0):
                    for k in range(n_components):
                        out_shares[(done + t) * n_components + k] = block[t * step + k] * gains[t]
                done += count
        require_finite(finite, "features")
        return scores, shares

    def classify(self, const float[:, ::1] frames):
        """(n_frames,) indices of the likeliest components."""
        self.check(frames)
        cdef Py_ssize_t count, done = 0
        components = np.empty(frames.shape[0], np.intp)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(components)
        cdef Owner scratch = Owner()
        cdef float* block = scratch.floats(mixture.BLOCK * mixture.stride(&self.gmm))
        with nogil:
            while done < frames.shape[0]:
                count = min(<Py_ssize_t>mixture.BLOCK, frames.shape[0] - done)
                mixture.classify_block(&self.gmm, &frames[done, 0], count, out + done, block)
                done += count
        return components

    def accumulate(self, const float[:, ::1] frames):
        """In float64: the counts, the sums of x and of its square, and the total log-likelihood."""
        self.check_width(frames)
        cdef Py_ssize_t count, k, d, at, done = 0, n = self.gmm.n_features, size = self.gmm.width * self.padded
        totals = np.zeros(self.n_components), np.zeros((self.n_components, n)), np.zeros((self.n_components, n))
        cdef double* counts = <double*>address(totals[0])
        cdef double* sums = <double*>address(totals[1])
        cdef double* squares = <double*>address(totals[2])
        cdef Owner scratch = Owner()
        cdef float* partial = scratch.floats(2 * size + self.gmm.width)
        cdef float* block = scratch.floats(statistics.scratch_size(&self.gmm))
        cdef statistics.Moments batch = statistics.Moments(self.means, partial + 2 * size, partial, partial + size)
        cdef float scores[BATCH]
        cdef double mean, first, log_likelihood = 0
        cdef bint finite = True
        with nogil:
            while finite and done < frames.shape[0]:
                count = min(<Py_ssize_t>BATCH, frames.shape[0] - done)
                statistics.accumulate(&self.gmm, &batch, &frames[done, 0], count, scores, block)
                finite = all_within(&frames[done, 0], count * n, LARGEST)
                for k in range(self.n_components):  # from each component's mean to the origin
                    counts[k] += batch.counts[k]
                    for d in range(n):
                        at = k * self.padded + d
                        mean = self.means[at]
                        first = batch.firsts[at] + batch.counts[k] * mean
                        sums[k * n + d] += first
                        squares[k * n + d] += batch.seconds[at] + mean * (batch.firsts[at] + first)
                memset(partial, 0, (2 * size + self.gmm.width) * sizeof(float))
                log_likelihood += sum_of(scores, count)
                done += count
        require_finite(finite, "features")
        return (*totals, log_likelihood)


cdef double sum_of(const float* values, Py_ssize_t n) noexcept nogil:
    cdef double sums[8]
    cdef Py_ssize_t i, lane
    memset(sums, 0, sizeof(sums))
    for i in range(n // 8):
        for lane in range(8):
            sums[lane] += values[8 * i + lane]
    for i in range(n // 8 * 8, n):
        sums[0] += values[i]
    for lane in range(1, 8):
        sums[0] += sums[lane]
    return sums[0]


def mean_scores(list scorers, const float[:, ::1] frames):
    """The mean log-likelihood of some frames under each mixture."""
    cdef Scorer scorer
    cdef Py_ssize_t widest = 0, n_frames = frames.shape[0]
    for scorer in scorers:
        if not widest:
            scorer.check(frames)
        scorer.check_width(frames)
        widest = max(widest, mixture.stride(&scorer.gmm))
    cdef Owner scratch = Owner()
    cdef float* block = scratch.floats(mixture.BLOCK * widest)
    cdef float* scores = scratch.floats(n_frames)
    means = []
    for scorer in scorers:
        with nogil:
            mixture.score_frames(&scorer.gmm, &frames[0, 0], n_frames, scores, block)
        means.append(sum_of(scores, n_frames) / n_frames)
    return np.array(means)
