"""Speech with no treble, as from a telephone. A voice model finds any two such voices more alike than they are."""

from libc.math cimport cosf, log10f, sinf


cdef enum:
    REACH = 10  # taps on each side of the filter's middle


cdef extern from *:
    const float TREBLE "2.042f"  # 5.2 kHz, in radians a sample at 16 kHz
    const float LINE_CROWDING "0.035f"  # what such a voice's cosine with any other loses


cdef inline float crowding_of(const float* samples, Py_ssize_t n) noexcept nogil:
    """Full speech has 20 to 45 dB less power in the treble than in all, and a telephone's has 50 dB less or more."""
    cdef float taps[REACH + 1]  # of a high-pass filter: a Blackman-windowed sinc, taken from an impulse
    cdef float angle, treble, gain = TREBLE
    cdef double treble_power = 1e-30, power = 1e-30
    cdef Py_ssize_t i, k
    for k in range(1, REACH + 1):
        angle = 3.14159265 * k / REACH
        taps[k] = sinf(TREBLE * k) / k * (0.42 + 0.5 * cosf(angle) + 0.08 * cosf(2 * angle))
        gain += 2 * taps[k]
    for i in range(REACH, n - REACH):
        treble = (gain - TREBLE) * samples[i]
        for k in range(1, REACH + 1):
            treble -= taps[k] * (samples[i - k] + samples[i + k])
        treble_power += <double>treble * treble
        power += <double>samples[i] * samples[i]
    cdef float shortfall = -10 * log10f(treble_power / (power * gain * gain))
    return LINE_CROWDING * min(max((shortfall - 44) / 8, 0), 1)
