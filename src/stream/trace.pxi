"""What a picture of a stream shows, in bins of time that widen as it grows, so that its size is bounded."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef enum:
    N_BINS = 4096


cdef struct Bin:
    float level  # the highest log energy of a frame
    float score, threshold  # where the change score came nearest to its threshold, or passed it furthest


cdef Bin EMPTY = Bin(-INFINITY, -INFINITY, 0)


cdef inline void join(Bin* into, Bin other) noexcept nogil:
    into.level = max(into.level, other.level)
    if other.score - other.threshold > into.score - into.threshold:
        into.score, into.threshold = other.score, other.threshold


@cython.final
cdef class Trace:
    cdef Bin bins[N_BINS]
    cdef Py_ssize_t n_bins
    cdef int shift  # a bin holds 2 ** shift frames
    cdef double frame_seconds

    def __init__(self, double frame_seconds):
        self.frame_seconds = frame_seconds

    cdef inline Bin* at(self, int64_t frame) noexcept nogil:
        cdef Py_ssize_t i
        while frame >> self.shift >= self.n_bins:
            if self.n_bins == N_BINS:
                for i in range(N_BINS // 2):
                    self.bins[i] = self.bins[2 * i]
                    join(&self.bins[i], self.bins[2 * i + 1])
                self.n_bins, self.shift = N_BINS // 2, self.shift + 1
            else:
                self.bins[self.n_bins] = EMPTY
                self.n_bins += 1
        return &self.bins[frame >> self.shift]

    cdef void levels(self, int64_t frame, const float* energies, Py_ssize_t n_frames) noexcept nogil:
        cdef Py_ssize_t t
        cdef Bin* found
        for t in range(n_frames):
            found = self.at(frame + t)
            found.level = max(found.level, energies[t])

    cdef void score(self, int64_t frame, Py_ssize_t n_frames, float score, float threshold) noexcept nogil:
        cdef int64_t end = frame + n_frames
        while frame < end:
            join(self.at(frame), Bin(-INFINITY, score, threshold))
            frame = ((frame >> self.shift) + 1) << self.shift

    def read(self):
        """The seconds in a bin, and (n_bins, 3) rows of its fields. A level or score of minus infinity is none."""
        rows = np.frombuffer((<char*>self.bins)[:self.n_bins * sizeof(Bin)], np.float32).reshape(-1, 3)
        return self.frame_seconds * (1 << <object>self.shift), rows
