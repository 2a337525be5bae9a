"""The papers' background model in the voice space: a crowd of voices, against which every likeness is judged."""

cimport cython
from libc.math cimport logf

from simd cimport LANES, load, splat, total, vec, vexp2


cdef float SHARPNESS = 10  # of each voice's von Mises-Fisher density
cdef float CROWDING_WEIGHT = 0.7


@cython.final
cdef class Background(Owner):
    cdef float* voices  # (n_voices / 64, VOICE, 64): unit vectors across the lanes
    cdef Py_ssize_t n_voices
    cdef float typical

    def __init__(self, voices, float typical):
        self.n_voices, self.typical = len(voices), typical
        self.voices = <float*>self.keep(voices.reshape(-1, 64, VOICE).swapaxes(1, 2), np.float32)

    cdef float crowding(self, const float* voice) noexcept nogil:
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

    def crowdings(self, const float[:, ::1] voices):
        if voices.shape[1] != VOICE:
            raise ValueError(f"a voice vector has {VOICE} values")
        result = np.empty(voices.shape[0])
        cdef double* out = <double*>address(result)
        cdef Py_ssize_t i
        with nogil:
            for i in range(voices.shape[0]):
                out[i] = self.crowding(&voices[i, 0])
        return result
