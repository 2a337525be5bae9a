"""The kernels on numpy arrays. The tables are read-only once made, so threads and streams share them."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from kernels cimport divergence, mixture, spectrum
from simd cimport LANES, WIDEST, round_up, vec

LANE_COUNT = LANES

cdef float LARGEST = 1e10  # squares and sums of values up to this stay finite in float32


cdef int require_finite(bint finite, str what) except -1:
    if not finite:
        raise ValueError(f"{what} must be finite, and at most 1e10 in size")
    return 0


@cython.final
cdef class Analyser(Owner):
    """The tables of one front end."""

    cdef spectrum.Analysis plan
    cdef readonly Py_ssize_t width

    def __init__(self, front_end, window, filters, cosines):
        """`filters` is (n_mels, bins of an FFT of even size). `cosines` is (n_cepstra, n_mels): no rows for log-mel."""
        size = 2 * (filters.shape[1] - 1)
        self.plan.frame_length, self.plan.hop_length, self.plan.fft_size = len(window), front_end.hop_length, size
        self.plan.n_mels, self.plan.n_cepstra = len(filters), len(cosines)
        self.plan.preemphasis, self.plan.remove_dc = front_end.preemphasis, front_end.remove_dc
        self.plan.floor, self.plan.log_scale = front_end.floor, 10 / np.log(10) if front_end.decibels else 1
        self.plan.energy_first, self.plan.log_gain = front_end.energy and len(cosines), 2 * np.log(front_end.gain)
        self.width = len(cosines) or len(filters)
        self.plan.window = <float*>self.keep(window * front_end.gain, np.float32)
        self.plan.cosines = <float*>self.keep(np.pad(cosines, ((0, 3), (0, 0))), np.float32)
        self.plan.twiddles = <float*>self.keep(np.exp(-2j * np.pi * np.arange(size) / size), np.complex64)
        radices, places = [], np.zeros(1, int)
        for radix in range(2, size):
            while size // 2 // len(places) % radix == 0:
                places = (np.arange(radix) * len(places) + places[:, None]).ravel()
                radices.insert(0, radix)
        self.plan.radices = <int32_t*>self.keep([radix for radix in radices if radix > 2] + [0], np.int32)
        self.plan.largest_radix = radices[0]
        self.plan.places = <int32_t*>self.keep(np.append(2 * places, 1), np.int32)
        used = filters > 0
        used = used.cumsum(1).astype(bool) & used[:, ::-1].cumsum(1)[:, ::-1].astype(bool)  # with any zeros between
        self.plan.bands = <int32_t*>self.keep(np.stack([used.argmax(1), used.sum(1)], 1), np.int32)
        self.plan.filters = <float*>self.keep(filters[used], np.float32)

    def analyse(self, const float[::1] samples):
        """(n_frames, width) features and (n_frames,) log energies of every whole frame."""
        cdef Py_ssize_t spare = samples.shape[0] - self.plan.frame_length
        cdef Py_ssize_t n_frames = 1 + spare // self.plan.hop_length if spare >= 0 else 0
        rows, energies = np.empty((n_frames, self.width), np.float32), np.empty(n_frames, np.float32)
        if not n_frames:
            return rows, energies
        scratch = aligned_zeros(spectrum.analysis_scratch(&self.plan) * LANES, np.float32)
        cdef float* out = <float*>address(rows)
        cdef float* out_energies = <float*>address(energies)
        cdef vec* vectors = <vec*>address(scratch)
        cdef bint finite
        with nogil:
            finite = all_within(&samples[0], samples.shape[0], LARGEST)
            spectrum.analyse(&self.plan, &samples[0], n_frames, out, out_energies, vectors)
        require_finite(finite, "samples")
        return rows, energies


@cython.final
cdef class Scorer(Owner):
    """A diagonal mixture in the form that scores fast."""

    cdef mixture.Mixture gmm
    cdef Py_ssize_t n_components
    cdef float* weights

    def __init__(self, weights, means, variances):
        self.n_components, self.gmm.n_features = means.shape
        self.gmm.width = round_up(self.n_components, mixture.PANEL)
        spare = (0, self.gmm.width - self.n_components)
        scales = np.sqrt(np.log2(np.e) / 2 / variances)
        constants = np.log2(np.maximum(weights, 1e-300)) - np.log2(2 * np.pi * variances).sum(1) / 2
        self.weights = <float*>self.keep(np.pad(weights, spare), np.float32)
        self.gmm.constants = <float*>self.keep(np.pad(constants, spare, constant_values=-3e38), np.float32)
        self.gmm.scales = <float*>self.keep(np.pad(scales.T, ((0, 0), spare)), np.float32)
        self.gmm.shifts = <float*>self.keep(np.pad((means * scales).T, ((0, 0), spare)), np.float32)
        self.gmm.means = <float*>self.keep(np.pad(means.T, ((0, 0), spare)), np.float32)

    cdef int check(self, const float[:, ::1] frames) except -1:
        if frames.shape[1] != self.gmm.n_features:
            raise ValueError(f"the frames have {frames.shape[1]} features, but the model has {self.gmm.n_features}")
        cdef bint finite = True
        if frames.shape[0]:
            with nogil:
                finite = all_within(&frames[0, 0], frames.shape[0] * frames.shape[1], LARGEST)
        return require_finite(finite, "features")

    def score(self, const float[:, ::1] frames, bint posteriors):
        """(n_frames,) log-likelihoods, and (n_frames, n_components) posteriors or None."""
        self.check(frames)
        cdef Py_ssize_t count, t, done = 0, n_frames = frames.shape[0], width = self.gmm.width
        scores = np.empty(n_frames, np.float32)
        shares = np.empty((n_frames, self.n_components), np.float32) if posteriors else None
        scratch = aligned_zeros(min(<Py_ssize_t>mixture.BLOCK, n_frames + 3) * width, np.float32)
        cdef float* out = <float*>address(scores)
        cdef float* out_shares = <float*>address(shares) if posteriors else NULL
        cdef float* block = <float*>address(scratch)
        with nogil:
            while done < n_frames:
                count = min(<Py_ssize_t>mixture.BLOCK, n_frames - done)
                mixture.score_block(&self.gmm, &frames[done, 0], count, out + done, block, posteriors)
                for t in range(count if posteriors else 0):
                    memcpy(out_shares + (done + t) * self.n_components, block + t * width, 4 * self.n_components)
                done += count
        return scores, shares

    def accumulate(self, const float[:, ::1] frames, bint squares):
        """The total log-likelihood, and float64 rows of counts, sums of x - mean and, if asked, of its square."""
        self.check(frames)
        cdef Py_ssize_t n_rows = 1 + self.gmm.n_features * (1 + squares), size = n_rows * self.gmm.width
        cdef Py_ssize_t count, i, done = 0
        totals = np.zeros((n_rows, self.gmm.width))
        scratch = aligned_zeros(size + mixture.BLOCK * self.gmm.width, np.float32)
        cdef double* out = <double*>address(totals)
        cdef float* partial = <float*>address(scratch)
        cdef float scores[1024]
        cdef double log_likelihood = 0
        with nogil:
            while done < frames.shape[0]:
                count = min(1024, frames.shape[0] - done)
                if squares:
                    mixture.accumulate(&self.gmm, &frames[done, 0], count, scores, partial, partial + size, True)
                else:
                    mixture.accumulate(&self.gmm, &frames[done, 0], count, scores, partial, partial + size, False)
                for i in range(size):
                    out[i] += partial[i]
                memset(partial, 0, size * sizeof(float))
                for i in range(count):
                    log_likelihood += scores[i]
                done += count
        return log_likelihood, totals[:, :self.n_components]


def mean_scores(list scorers, const float[:, ::1] frames):
    """The mean log-likelihood of some frames under each mixture."""
    cdef Scorer scorer
    cdef Py_ssize_t t, width = 0, n_frames = frames.shape[0]
    for scorer in scorers:
        if not width or scorer.gmm.n_features != frames.shape[1]:
            scorer.check(frames)
        width = max(width, scorer.gmm.width)
    scratch = aligned_zeros(mixture.BLOCK * width + n_frames, np.float32)
    cdef float* block = <float*>address(scratch)
    cdef float* scores = block + mixture.BLOCK * width
    cdef double total
    means = []
    for scorer in scorers:
        with nogil:
            mixture.score_frames(&scorer.gmm, &frames[0, 0], n_frames, scores, block)
            total = 0
            for t in range(n_frames):
                total += scores[t]
        means.append(total / n_frames)
    return np.array(means)


def window_divergences(const float[:, :, ::1] former, const float[:, :, ::1] latter, bint means):
    """The divergence of each pair of (n_frames, n_features) windows; NaN where a covariance is singular."""
    cdef Py_ssize_t pair, n = former.shape[2], size = divergence.gaussian_size(n)
    result = np.empty(former.shape[0], np.float32)
    scratch = aligned_zeros(2 * size + max(former.shape[1], latter.shape[1]) * round_up(n, WIDEST), np.float32)
    cdef float* out = <float*>address(result)
    cdef float* a = <float*>address(scratch)
    cdef float* b = a + size
    with nogil:
        for pair in range(former.shape[0]):
            divergence.estimate(&former[pair, 0, 0], former.shape[1], n, a, b + size)
            divergence.estimate(&latter[pair, 0, 0], latter.shape[1], n, b, b + size)
            out[pair] = NAN
            if divergence.invert(a, n) and divergence.invert(b, n):
                out[pair] = divergence.divergence(a, b, n, means)
    return result
