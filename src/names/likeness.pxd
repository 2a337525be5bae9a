"""How alike two voiceprints are: near 1 for one person and near 0 for two, whatever model made them.

It is their cosine, less how ordinary each voice is, and allowing for how little of each was heard:

    (cosine - crowding(a) - crowding(b)) / (clarity(a) * clarity(b))
"""

from libc.math cimport sqrtf

cimport packs
from broadcast.crowd cimport Crowd, crowding
from packs cimport Pack
from simd cimport dot_product


cdef enum:
    WIDEST_VOICE = 2048  # values


cdef struct VoiceSpace:
    Py_ssize_t width  # a multiple of 16
    const Crowd* crowd  # or NULL
    float noise  # the length at which a sum is half noise
    # What naming expects of this model; ubmfast/models/naming.py says what each means.
    float threshold, near, shared, growth


cdef struct Terms:  # all that the likeness needs of a voiceprint, besides its dot product with the other
    float gain  # 1 / (length * clarity), or 0 for a voice that this model has not heard
    float crowding  # over the clarity
    float vagueness  # 1 / clarity


cdef inline void read(VoiceSpace* self, Pack* pack, Py_ssize_t width, const Crowd* crowd) noexcept nogil:
    self.width, self.crowd = width, crowd
    packs.section(pack, "naming.")
    self.threshold, self.noise = packs.number(pack, "threshold", -10, 10), packs.number(pack, "noise", 0, 100)
    self.near, self.shared = packs.number(pack, "near", -10, 10), packs.number(pack, "shared", -10, 10)
    self.growth = packs.number(pack, "growth", 0, 1)
    packs.require(pack, 0 < width <= WIDEST_VOICE and width % 16 == 0, "a voice needs a multiple of 16 values")


cdef inline float size_of(const VoiceSpace* self, const float* voice) noexcept nogil:
    """About the seconds of clear speech in a sum."""
    return max(sqrtf(dot_product(voice, voice, self.width)), <float>1e-9)


cdef inline Terms terms_of(const VoiceSpace* self, const float* voice) noexcept nogil:
    """Under two seconds a voice is too vague to name, so the allowance for its noise stops growing there."""
    cdef float size = size_of(self, voice), vagueness = sqrtf(1 + self.noise / max(size, <float>2))
    if size < 1e-8:
        return Terms(0, 0, 0)
    return Terms(vagueness / size, vagueness * crowding(self.crowd, voice) if self.crowd != NULL else 0, vagueness)


cdef inline float likeness(
    const VoiceSpace* self, const float* a, Terms of_a, const float* b, Terms of_b
) noexcept nogil:
    return (
        dot_product(a, b, self.width) * of_a.gain * of_b.gain
        - of_a.crowding * of_b.vagueness - of_b.crowding * of_a.vagueness
    )


cdef inline void prepare(const VoiceSpace* self, const float* voice, float* row) noexcept nogil:
    """A row of width + 2 values. Its dot product with another, whose last two are swapped, is their likeness."""
    cdef Terms terms = terms_of(self, voice)
    cdef Py_ssize_t d
    for d in range(self.width):
        row[d] = voice[d] * terms.gain
    row[self.width], row[self.width + 1] = -terms.crowding, terms.vagueness
