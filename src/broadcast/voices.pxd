"""Voice vectors. A span is the sum of its ticks' vectors: its direction is the voice, its length the evidence.

If each tick's likelihood of a voice u is exp(u . x), a span's is exp(u . S). Averaged over a von Mises-Fisher prior
with natural parameter m, its logarithm is g(|S + m|) - g(|m|), where g(r) is near sqrt(r^2 + spread^2). So adapting
a speaker to new speech is a sum, as in ISA, and each score needs only dot products.
"""

from libc.math cimport sqrtf
from libc.string cimport memmove

from simd cimport LANES, dot_product, load, splat, store


cdef enum:
    VOICE = 64


cdef inline float dot(const float* a, const float* b) noexcept nogil:
    return dot_product(a, b, VOICE)


cdef inline float length(const float* voice) noexcept nogil:
    """About the seconds of clear speech in a sum."""
    return sqrtf(dot(voice, voice))


cdef inline void copy(float* target, const float* voice) noexcept nogil:
    memmove(target, voice, VOICE * sizeof(float))


cdef inline void blend(float* a, float keep, const float* b, float gain) noexcept nogil:
    """a = keep * a + gain * b"""
    cdef Py_ssize_t v
    for v in range(VOICE // LANES):
        store(a + v * LANES, splat(keep) * load(a + v * LANES) + splat(gain) * load(b + v * LANES))


cdef inline void scale(float* voice, float gain) noexcept nogil:
    blend(voice, gain, voice, 0)


cdef inline void shorten(float* voice, float longest) noexcept nogil:
    if length(voice) > longest:
        scale(voice, longest / length(voice))


cdef inline void absorb(float* memory, const float* voice, float longest) noexcept nogil:
    """Add to a sum of bounded length, which therefore follows a voice that drifts."""
    blend(memory, 1, voice, 1)
    shorten(memory, longest)


cdef inline float saturation(const float* voice, float limit) noexcept nogil:
    """The factor that saturates a sum's length at `limit`: a voice varies from turn to turn, however long each is."""
    return 1 / (1 + length(voice) / limit)
