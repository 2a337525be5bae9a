"""Polyphase filtering, for changing the sample rate."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from simd cimport LANES, PER_WIDEST, WIDEST, fold, load, splat, store, vec


cdef enum:
    RUNS = LANES // 4 + 1  # in flight; with five, 20 ms of output fills every one


cdef struct Filter:
    # Output j lies at input position j * down / up.
    int64_t up, down
    Py_ssize_t n_taps  # a multiple of WIDEST
    int coarseness  # neighbouring 2 ** coarseness phases share a row, which bounds the table at awkward rates
    const float* taps  # (phases, n_taps)
    # Where `up` divides WIDEST, every run of WIDEST outputs is one banded matrix times the samples.
    Py_ssize_t n_rows  # of that matrix, less those that are all zero; or none
    const int32_t* rows  # the sample that each multiplies
    const float* bands  # (up, n_rows, WIDEST)


cdef inline void filter_bands(
    const Filter* bank, const float* samples, int64_t phase, Py_ssize_t n_out, float* out
) noexcept nogil:
    """`filter_samples` with outputs across the lanes. It reads as far as the last run of WIDEST would need."""
    cdef vec sums[RUNS][PER_WIDEST]
    cdef float last[RUNS * WIDEST]
    cdef const float* inputs[RUNS]
    cdef const float* bands = bank.bands + phase * bank.n_rows * WIDEST
    cdef float* target
    cdef Py_ssize_t run, row, v, advance = WIDEST * bank.down // bank.up
    while n_out > 0:
        for run in range(RUNS):
            inputs[run] = samples + min(run, (n_out - 1) // WIDEST) * advance
            for v in range(PER_WIDEST):
                sums[run][v] = splat(0)
        for row in range(bank.n_rows):
            for run in range(RUNS):
                for v in range(PER_WIDEST):
                    sums[run][v] += splat(inputs[run][bank.rows[row]]) * load(bands + row * WIDEST + v * LANES)
        target = out if n_out >= RUNS * WIDEST else <float*>last
        for run in range(RUNS):
            for v in range(PER_WIDEST):
                store(target + run * WIDEST + v * LANES, sums[run][v])
        if target != out:
            memcpy(out, last, n_out * sizeof(float))
        samples += RUNS * advance
        out += RUNS * WIDEST
        n_out -= RUNS * WIDEST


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
