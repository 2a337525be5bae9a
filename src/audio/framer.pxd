"""The front end of a stream: it collects samples and turns whole frames into features.

Frames do not affect each other, so it may analyse them in any grouping.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove

cimport packs
from arena cimport Arena, take_floats
from audio cimport converter
from audio.converter cimport Converter
from audio.pcm cimport Pcm
from finite cimport LARGEST, all_within
from kernels cimport spectrum
from kernels.spectrum cimport Analysis
from packs cimport Pack
from simd cimport LANES, WIDEST, vec


cdef struct Framer:
    const Analysis* plan
    Py_ssize_t capacity
    int64_t filled
    float* samples
    float* rows
    float energies[WIDEST]
    vec* scratch


cdef inline void init(Framer* self, Arena* arena, const Analysis* plan) noexcept nogil:
    self.plan, self.capacity = plan, plan.frame_length + (WIDEST - 1) * plan.hop_length
    self.samples = take_floats(arena, self.capacity)
    self.rows = take_floats(arena, WIDEST * spectrum.width(plan))
    self.scratch = <vec*>take_floats(arena, spectrum.analysis_scratch(plan) * LANES)


cdef inline void exchange(Framer* self, Pack* pack) noexcept nogil:
    packs.stage(pack, "framer")
    packs.integer(pack, "filled", &self.filled, 0, self.capacity)
    packs.floats(pack, "samples", self.samples, self.filled, 10 * LARGEST)  # a filter may overshoot


cdef inline bint fill(Framer* self, Converter* source, Pcm* pcm) noexcept nogil:
    """Returns whether the batch is full. If not, `pcm` is used up."""
    self.filled += converter.pull(source, pcm, self.samples + self.filled, self.capacity - self.filled)
    return self.filled == self.capacity


cdef inline Py_ssize_t ready(const Framer* self) noexcept nogil:
    return spectrum.n_frames_in(self.plan, self.filled)


cdef inline Py_ssize_t analyse(Framer* self) noexcept nogil:
    """Fill `rows` and `energies` with every whole frame, and return how many."""
    cdef Py_ssize_t n_frames = ready(self), used = n_frames * self.plan.hop_length
    spectrum.analyse(self.plan, self.samples, n_frames, self.rows, self.energies, self.scratch)
    self.filled -= used
    memmove(self.samples, self.samples + used, self.filled * sizeof(float))
    return n_frames


cdef inline Py_ssize_t extract(
    Framer* self, Converter* source, Pcm* pcm, bint last, float* rows, float* energies
) noexcept nogil:
    """Frames with no detector after them, in batches that stay in the cache. Returns how many it wrote."""
    cdef Py_ssize_t count, done = 0, width = spectrum.width(self.plan)
    cdef bint full = True
    while full:
        full = fill(self, source, pcm)
        count = analyse(self) if full or last else 0
        memcpy(rows + done * width, self.rows, count * width * sizeof(float))
        memcpy(energies + done, self.energies, count * sizeof(float))
        done += count
    return done


cdef inline bint analyse_signal(
    const Analysis* plan, const float* samples, Py_ssize_t n, float* rows, float* energies, vec* scratch
) noexcept nogil:
    """Every whole frame of samples that need no converting. Returns whether they are finite."""
    cdef Py_ssize_t count, end, checked = 0, done = 0, n_frames = spectrum.n_frames_in(plan, n), hop = plan.hop_length
    while done < n_frames:
        count = min(<Py_ssize_t>LANES, n_frames - done)
        end = n if done + count == n_frames else (done + count) * hop
        if not all_within(samples + checked, end - checked, LARGEST):  # which brings the batch into the cache
            return False
        spectrum.analyse(plan, samples + done * hop, count, rows, energies + done, scratch)
        rows, done, checked = rows + count * spectrum.width(plan), done + count, end
    return True
