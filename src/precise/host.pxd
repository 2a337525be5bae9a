"""The voice model, which the stream's host runs, and the thresholds that follow from its three figures."""

from libc.math cimport sqrtf
from libc.string cimport memset, strlen

from finite cimport LARGEST, all_within
from interface cimport VoiceModel
from kernels.grouping cimport Rule
from names.likeness cimport WIDEST_VOICE, VoiceSpace
from simd cimport dot_product


cdef enum:
    HOST_RATE = 16000
    EXCERPT_SECONDS = 2  # of speech in one question, at most


cdef inline bint is_usable(const VoiceModel* model) noexcept nogil:
    return (
        model.name != NULL and strlen(model.name) <= 64 and 0 < model.width <= WIDEST_VOICE and model.width % 16 == 0
        and 0 < model.noise <= 20 and -0.5 <= model.strangers <= 0.9 and 0 < model.spread <= 1
    )


cdef inline float of_the_way(const VoiceModel* model, float share) noexcept nogil:
    """The likeness that lies this share of the way from two strangers to one person."""
    return model.strangers + share * (1 - model.strangers)


cdef inline Rule rule_of(const VoiceModel* model) noexcept nogil:
    cdef float coherence = EXCERPT_SECONDS / (EXCERPT_SECONDS + model.noise)
    return Rule(model.noise, of_the_way(model, 0.72), 0.6 * (1 - model.strangers), coherence)


cdef inline VoiceSpace space_of(const VoiceModel* model) noexcept nogil:
    cdef VoiceSpace space
    memset(&space, 0, sizeof(space))
    space.width, space.noise, space.growth = model.width, model.noise, 0.01
    space.threshold = max(of_the_way(model, 0.525), model.strangers + 3 * model.spread)
    space.near, space.shared = model.strangers + 1.2 * model.spread, model.strangers + 0.5 * model.spread
    return space


cdef inline bint ask(const VoiceModel* model, const float* samples, Py_ssize_t n, float* voiceprint) noexcept nogil:
    """A voiceprint's length is the seconds that it rests on. Returns False if the host gave no usable answer."""
    cdef Py_ssize_t d, width = model.width
    if model.embed(model.context, samples, n, voiceprint) or not all_within(voiceprint, width, LARGEST):
        return False
    cdef float length = sqrtf(dot_product(voiceprint, voiceprint, width))
    if length < 1e-10:
        return False
    for d in range(width):
        voiceprint[d] *= n / (HOST_RATE * length)
    return True
