"""Incremental speaker adaptation: adapt, then combine (adaptation paper, eq. 6-7 and 9-10).

Eq. 9 and 10 are recursions for two sums over the chunks: of w k, the `masses`, and of w k (m - UBM mean), the
`moments`. The exact form sums the raw statistics in their place, and applies the prior once, at the end.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

cimport packs
from arena cimport Arena, take_floats
from finite cimport ANY_FINITE
from kernels cimport first_moments, mixture
from kernels.first_moments cimport Moments
from kernels.mixture cimport BLOCK, PANEL, Mixture
from packs cimport Pack
from papers.ubm cimport Ubm
from simd cimport LANES, load, splat, store, total, vec, vlog, vmax


cdef struct SpeakerModel:
    const Ubm* ubm
    Mixture gmm
    float relevance
    bint exact
    double n_frames
    float* masses
    float* moments  # (n_features, width)
    Moments chunk
    float* scratch


cdef inline void init(SpeakerModel* self, Arena* arena, const Ubm* ubm, float relevance, bint exact) noexcept nogil:
    cdef int64_t width = ubm.gmm.width, size = width * ubm.gmm.n_features
    self.ubm, self.relevance, self.exact, self.gmm = ubm, relevance, exact, ubm.gmm
    self.masses, self.moments = take_floats(arena, width), take_floats(arena, size)
    self.gmm.constants, self.gmm.shifts = take_floats(arena, width), take_floats(arena, size)
    self.chunk = Moments(ubm.means_by_feature, take_floats(arena, width), take_floats(arena, size))
    self.scratch = take_floats(arena, <int64_t>BLOCK * mixture.stride(&self.gmm))


cdef inline void exchange(SpeakerModel* self, Pack* pack) noexcept nogil:
    packs.stage(pack, "speaker")
    packs.real(pack, "n_frames", &self.n_frames, 0, 1e18)
    packs.floats(pack, "masses", self.masses, self.gmm.width, ANY_FINITE)
    packs.floats(pack, "moments", self.moments, self.gmm.n_features * self.gmm.width, ANY_FINITE)


cdef inline void fade(SpeakerModel* self, float share) noexcept nogil:
    """Keep a share of all that was learned."""
    cdef Py_ssize_t i
    self.n_frames *= share
    for i in range(self.gmm.width):
        self.masses[i] *= share
    for i in range(self.gmm.n_features * self.gmm.width):
        self.moments[i] *= share


cdef inline vec map_weights(SpeakerModel* self, const float* counts, Py_ssize_t at, double n_frames) noexcept nogil:
    """Eq. 6, before its scale factor."""
    cdef vec n = load(counts + at), relevance = splat(self.relevance)
    return (n * n / splat(n_frames) + relevance * load(self.ubm.weights + at)) / (n + relevance)


cdef inline float weight_scale(SpeakerModel* self, const float* counts, double n_frames) noexcept nogil:
    cdef vec sums = splat(0)
    cdef Py_ssize_t v
    for v in range(self.gmm.width // LANES):
        sums += map_weights(self, counts, v * LANES, n_frames)
    return 1 / total(sums)


cdef inline void learn(SpeakerModel* self, const float* frames, Py_ssize_t n_frames) noexcept nogil:
    """Take one chunk."""
    if not n_frames:
        return
    cdef Py_ssize_t v, d, at, width = self.gmm.width
    cdef vec mass, gain = splat(1)
    memset(self.chunk.counts, 0, width * sizeof(float))
    memset(self.chunk.sums, 0, self.gmm.n_features * width * sizeof(float))
    first_moments.accumulate(&self.ubm.gmm, self.chunk, frames, n_frames, self.scratch)
    cdef float scale = 0 if self.exact else n_frames * weight_scale(self, self.chunk.counts, n_frames)
    for v in range(width // LANES):
        mass = load(self.chunk.counts + v * LANES)
        if not self.exact:
            gain = splat(1) / (mass + splat(self.relevance))  # eq. 7
            mass = map_weights(self, self.chunk.counts, v * LANES, n_frames) * splat(scale)
            gain *= mass
        store(self.masses + v * LANES, load(self.masses + v * LANES) + mass)
        for d in range(self.gmm.n_features):
            at = d * width + v * LANES
            store(self.moments + at, load(self.moments + at) + gain * load(self.chunk.sums + at))
    self.n_frames += n_frames


cdef inline void score(SpeakerModel* self, const float* frames, Py_ssize_t n_frames, float* scores) noexcept nogil:
    """Log-likelihoods under the speaker's model, once it has learned something."""
    cdef Py_ssize_t v, d, at, width = self.gmm.width
    cdef vec weights, gain, step, tiny = splat(1e-20)
    cdef float scale = weight_scale(self, self.masses, self.n_frames) if self.exact else 0
    for v in range(width // LANES):
        at = v * LANES
        if self.exact:
            weights = map_weights(self, self.masses, at, self.n_frames) * splat(scale)
            gain = splat(1) / (load(self.masses + at) + splat(self.relevance))
        else:
            weights = load(self.masses + at) / splat(self.n_frames)
            gain = splat(1) / vmax(load(self.masses + at), tiny)
        weights = vmax(weights, tiny) / vmax(load(self.ubm.weights + at), tiny)
        store(self.gmm.constants + at, load(self.ubm.gmm.constants + at) + vlog(weights) * splat(1.44269504089))
        for d in range(self.gmm.n_features):
            at = mixture.place(&self.gmm, v * LANES) + d * PANEL
            step = load(self.moments + d * width + v * LANES) * gain
            if not self.gmm.remote:
                step *= load(self.gmm.scales + at)
            store(self.gmm.shifts + at, load(self.ubm.gmm.shifts + at) + step)
    mixture.score_frames(&self.gmm, frames, n_frames, scores, self.scratch)
