"""Incremental speaker adaptation: adapt, then combine (adaptation paper, eq. 6-7 and 9-10)."""

cimport cython
from libc.string cimport memset

from kernels cimport firsts, mixture
from simd cimport LANES, load, splat, store, total, vec, vlog, vmax


cdef struct SpeakerModelState:
    double n_frames


@cython.final
cdef class SpeakerModel(Stage):
    """One speaker's weights and means, as running sums.

    Eq. 9 and 10 are recursions for two sums over the chunks: of w k, the `masses`, and of w k (m - UBM mean),
    the `moments`. The exact form sums the raw statistics in their place, and applies the prior once, at the end.
    """

    cdef public SpeakerModelState state
    cdef Scorer ubm
    cdef mixture.Mixture gmm
    cdef float relevance
    cdef bint exact
    cdef float* masses
    cdef float* moments
    cdef firsts.Firsts chunk
    cdef float* scratch

    def __init__(self, Scorer ubm, float relevance, bint exact):
        self.ubm, self.relevance, self.exact, self.gmm = ubm, relevance, exact, ubm.gmm
        shape = (self.gmm.n_features, self.gmm.width)
        self.masses = <float*>self.remember("masses", self.gmm.width, np.float32)
        self.moments = <float*>self.remember("moments", shape, np.float32)
        self.gmm.constants, self.gmm.shifts = self.floats(self.gmm.width), self.floats(prod(shape))
        self.chunk = firsts.Firsts(ubm.means_by_feature, self.floats(self.gmm.width), self.floats(prod(shape)))
        self.scratch = self.floats(mixture.BLOCK * mixture.stride(&self.gmm))

    cdef void fade(self, float share) noexcept nogil:
        """Keep a share of all that was learned."""
        cdef Py_ssize_t i
        self.state.n_frames *= share
        for i in range(self.gmm.width):
            self.masses[i] *= share
        for i in range(self.gmm.n_features * self.gmm.width):
            self.moments[i] *= share

    cdef vec map_weights(self, const float* counts, Py_ssize_t at, double n_frames) noexcept nogil:
        """Eq. 6, before its scale factor."""
        cdef vec n = load(counts + at), relevance = splat(self.relevance)
        return (n * n / splat(n_frames) + relevance * load(self.ubm.weights + at)) / (n + relevance)

    cdef float weight_scale(self, const float* counts, double n_frames) noexcept nogil:
        cdef vec sums = splat(0)
        cdef Py_ssize_t v
        for v in range(self.gmm.width // LANES):
            sums += self.map_weights(counts, v * LANES, n_frames)
        return 1 / total(sums)

    cdef void learn(self, const float* frames, Py_ssize_t n_frames) noexcept nogil:
        """Take one chunk."""
        if not n_frames:
            return
        cdef Py_ssize_t v, d, at, width = self.gmm.width
        cdef vec mass, gain = splat(1)
        memset(self.chunk.counts, 0, width * sizeof(float))
        memset(self.chunk.sums, 0, self.gmm.n_features * width * sizeof(float))
        firsts.accumulate(&self.ubm.gmm, self.chunk, frames, n_frames, self.scratch)
        cdef float scale = 0 if self.exact else n_frames * self.weight_scale(self.chunk.counts, n_frames)
        for v in range(width // LANES):
            mass = load(self.chunk.counts + v * LANES)
            if not self.exact:
                gain = splat(1) / (mass + splat(self.relevance))  # eq. 7
                mass = self.map_weights(self.chunk.counts, v * LANES, n_frames) * splat(scale)
                gain *= mass
            store(self.masses + v * LANES, load(self.masses + v * LANES) + mass)
            for d in range(self.gmm.n_features):
                at = d * width + v * LANES
                store(self.moments + at, load(self.moments + at) + gain * load(self.chunk.sums + at))
        self.state.n_frames += n_frames

    def update(self, const float[:, ::1] frames):
        self.ubm.check(frames)
        if frames.shape[0]:
            self.learn(&frames[0, 0], frames.shape[0])

    cdef void score(self, const float* frames, Py_ssize_t n_frames, float* scores) noexcept nogil:
        """Log-likelihoods under the speaker's model, once it has learned something."""
        cdef Py_ssize_t v, d, at, width = self.gmm.width
        cdef vec weights, gain, step, tiny = splat(1e-20)
        cdef float scale = self.weight_scale(self.masses, self.state.n_frames) if self.exact else 0
        for v in range(width // LANES):
            at = v * LANES
            if self.exact:
                weights = self.map_weights(self.masses, at, self.state.n_frames) * splat(scale)
                gain = splat(1) / (load(self.masses + at) + splat(self.relevance))
            else:
                weights = load(self.masses + at) / splat(self.state.n_frames)
                gain = splat(1) / vmax(load(self.masses + at), tiny)
            weights = vmax(weights, tiny) / vmax(load(self.ubm.weights + at), tiny)
            store(self.gmm.constants + at, load(self.ubm.gmm.constants + at) + vlog(weights) * splat(1.44269504089))
            for d in range(self.gmm.n_features):
                at = mixture.place(&self.gmm, v * LANES) + d * mixture.PANEL
                step = load(self.moments + d * width + v * LANES) * gain
                if not self.gmm.remote:
                    step *= load(self.gmm.scales + at)
                store(self.gmm.shifts + at, load(self.ubm.gmm.shifts + at) + step)
        mixture.score_frames(&self.gmm, frames, n_frames, scores, self.scratch)
