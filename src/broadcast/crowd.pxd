"""The papers' background model in the voice space: a crowd of voices, against which every likeness is judged."""

from libc.math cimport logf
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy

cimport packs
from arena cimport Arena, is_counting, take_floats
from broadcast.voices cimport VOICE, length
from finite cimport all_within
from packs cimport Pack
from simd cimport LANES, load, splat, total, vec, vexp2


cdef extern from *:
    const float SHARPNESS "10.f"  # of each voice's von Mises-Fisher density
    const float CROWDING_WEIGHT "0.7f"


cdef struct Crowd:
    float* voices  # (n_voices / 64, VOICE, 64): unit vectors across the lanes
    Py_ssize_t n_voices
    float typical


cdef inline float from_half(const char* source) noexcept nogil:
    cdef uint16_t half
    cdef float value
    memcpy(&half, source, 2)
    cdef uint32_t bits = <uint32_t>(half & 0x8000) << 16 | <uint32_t>(half & 0x7fff) << 13
    memcpy(&value, &bits, 4)
    return value * 5.192296858534828e33  # 2^112, the difference between the two exponents' biases


cdef inline void read(Crowd* self, Arena* arena, Pack* pack) noexcept nogil:
    cdef Py_ssize_t i, d
    packs.section(pack, "")
    self.typical = packs.number(pack, "typical_crowding", -1, 1)
    self.n_voices = packs.extent(pack, "crowd", 0, 64, 1 << 20)
    cdef const char* halves = <const char*>packs.view(pack, "crowd", "f2", self.n_voices * VOICE)
    self.voices = take_floats(arena, self.n_voices * VOICE)
    if not packs.require(pack, self.n_voices % 64 == 0, "a crowd must be a multiple of 64") or is_counting(arena):
        return
    for i in range(self.n_voices):
        for d in range(VOICE):
            self.voices[(i // 64 * VOICE + d) * 64 + i % 64] = from_half(halves + 2 * (i * VOICE + d))
    packs.require(pack, all_within(self.voices, self.n_voices * VOICE, 1), "a crowd must be unit voice vectors")


cdef inline float crowding(const Crowd* self, const float* voice) noexcept nogil:
    """What to take off this voice's cosine with any other: an ordinary voice is close to many."""
    cdef vec dots[4]
    cdef vec density = splat(0), gain = splat(1 / (length(voice) + <float>1e-6))
    cdef const float* panel
    cdef Py_ssize_t group, d, i
    for group in range(self.n_voices // (4 * LANES)):
        panel = self.voices + group * 4 * LANES // 64 * 64 * VOICE + group * 4 * LANES % 64
        for i in range(4):
            dots[i] = splat(0)
        for d in range(VOICE):
            for i in range(4):
                dots[i] += splat(voice[d]) * load(panel + 64 * d + i * LANES)
        for i in range(4):
            density += vexp2((dots[i] * gain - splat(1)) * splat(SHARPNESS * 1.442695))
    return CROWDING_WEIGHT * (1 + logf(total(density) / self.n_voices) / SHARPNESS) - self.typical
