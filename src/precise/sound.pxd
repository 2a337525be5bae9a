"""The audio of the ticks that are not decided yet, from which the voice model's excerpts are cut."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport packs
from arena cimport Arena, take_floats
from finite cimport LARGEST
from packs cimport Pack


cdef struct Sound:
    Py_ssize_t n_frames, hop
    float* samples  # a ring, of the first `hop` samples of each frame


cdef inline void init(Sound* self, Arena* arena, Py_ssize_t n_frames, Py_ssize_t hop) noexcept nogil:
    self.n_frames, self.hop, self.samples = n_frames, hop, take_floats(arena, n_frames * hop)


cdef inline void exchange(Sound* self, Pack* pack) noexcept nogil:
    packs.stage(pack, "sound")
    packs.floats(pack, "samples", self.samples, self.n_frames * self.hop, 10 * LARGEST)  # a filter may overshoot


cdef inline void keep(Sound* self, int64_t frame, const float* samples) noexcept nogil:
    memcpy(self.samples + frame % self.n_frames * self.hop, samples, self.hop * sizeof(float))


cdef inline Py_ssize_t recall(const Sound* self, int64_t start, int64_t end, float* samples) noexcept nogil:
    """Copy out these frames, and return how many samples that is."""
    cdef Py_ssize_t i
    for i in range(end - start):
        memcpy(samples + i * self.hop, self.samples + (start + i) % self.n_frames * self.hop, self.hop * sizeof(float))
    return max(end - start, 0) * self.hop
