"""Polyphase filtering, for changing the sample rate."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from simd cimport LANES, fold, splat, store, vec


cdef struct Filter:
    # Output j lies at input position j * down / up.
    int64_t up, down
    Py_ssize_t n_taps  # a multiple of WIDEST
    int coarseness  # neighbouring 2 ** coarseness phases share a row, which bounds the table at awkward rates
    const float* taps  # (phases, n_taps)


cdef inline void filter_samples(
    const Filter* bank, const float* samples, int64_t phase, Py_ssize_t n_out, float* out
) noexcept nogil:
    """Write n_out outputs. The first reads samples[:n_taps], `phase` / up of a sample after their centre."""
    cdef vec sums[LANES]
    cdef const vec* inputs[4]
    cdef const vec* rows[4]
    cdef vec four[4]
    cdef vec result
    cdef Py_ssize_t group, i, v, n_vectors = bank.n_taps // LANES, whole = bank.down // bank.up
    cdef int64_t up = bank.up, part = bank.down % bank.up
    cdef Py_ssize_t left = n_out
    while n_out > 0:
        for group in range(LANES // 4):
            for i in range(4):
                inputs[i] = <const vec*>samples
                rows[i] = <const vec*>bank.taps + (phase >> bank.coarseness) * n_vectors
                four[i] = splat(0)
                if left > 1:  # spare lanes repeat the last output, so nothing is read past its taps
                    left -= 1
                    phase += part
                    samples += whole + (phase >= up)
                    phase -= up if phase >= up else 0
            for v in range(n_vectors):
                for i in range(4):
                    four[i] += inputs[i][v] * rows[i][v]
            for i in range(4):
                sums[4 * group + i] = four[i]
        result = fold(sums, False)
        if n_out >= LANES:
            store(out, result)
        else:
            memcpy(out, &result, n_out * sizeof(float))
        out += LANES
        n_out -= LANES
