"""What a picture of a stream shows, in bins of time that widen as it grows, so that its size is bounded."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef enum:
    N_BINS = 4096


cdef struct Bin:
    float level  # the highest log energy of a frame
    float score, threshold  # where the change score came nearest to its threshold, or passed it furthest


cdef struct Trace:
    Bin* bins  # NULL, unless a picture may be wanted
    Py_ssize_t n_bins
    int shift  # a bin holds 2 ** shift frames


cdef inline void join(Bin* into, Bin other) noexcept nogil:
    into.level = max(into.level, other.level)
    if other.score - other.threshold > into.score - into.threshold:
        into.score, into.threshold = other.score, other.threshold


cdef inline Bin* bin_at(Trace* self, int64_t frame) noexcept nogil:
    cdef Py_ssize_t i
    while frame >> self.shift >= self.n_bins:
        if self.n_bins == N_BINS:
            for i in range(N_BINS // 2):
                self.bins[i] = self.bins[2 * i]
                join(&self.bins[i], self.bins[2 * i + 1])
            self.n_bins, self.shift = N_BINS // 2, self.shift + 1
        else:
            self.bins[self.n_bins] = Bin(-INFINITY, -INFINITY, 0)
            self.n_bins += 1
    return &self.bins[frame >> self.shift]


cdef inline void add_levels(Trace* self, int64_t frame, const float* energies, Py_ssize_t n_frames) noexcept nogil:
    cdef Py_ssize_t t
    cdef Bin* found
    for t in range(n_frames if self.bins != NULL else 0):
        found = bin_at(self, frame + t)
        found.level = max(found.level, energies[t])


cdef inline void add_score(Trace* self, int64_t frame, Py_ssize_t n_frames, float score, float limit) noexcept nogil:
    cdef int64_t end = frame + n_frames
    while self.bins != NULL and frame < end:
        join(bin_at(self, frame), Bin(-INFINITY, score, limit))
        frame = ((frame >> self.shift) + 1) << self.shift
