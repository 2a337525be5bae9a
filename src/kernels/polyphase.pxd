"""Polyphase filtering, for changing the sample rate."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from simd cimport KERNEL, LANES, PER_WIDEST, REGISTERS, WIDEST, copy_floats, fold, load, splat, store, transpose, vec


cdef enum:
    RUNS = 5 - 3 * (4 // LANES)  # in flight: five, or two where each takes four vectors
    STRETCH = 80  # outputs that each lane of `decimate` makes at a time
    LEAST_STRETCH = 16
    CHAINS = REGISTERS // 2  # sums in flight


cdef struct Filter:
    # Output j lies at input position j * down / up.
    int64_t up, down
    Py_ssize_t n_taps  # a multiple of WIDEST
    int coarseness  # neighbouring 2 ** coarseness phases share a row, which bounds the table at awkward rates
    const float* taps  # (phases, n_taps)
    # At usual rates, each run of WIDEST outputs is the samples times one of a few banded matrices.
    Py_ssize_t n_matrices  # after which the phases repeat; none at awkward rates
    Py_ssize_t n_rows  # of each, less those that are all zero
    int64_t inverse  # of down, modulo up: it turns a phase into the output's place in that cycle
    const int32_t* rows  # the sample that each multiplies
    const float* matrices  # (n_matrices, n_rows, WIDEST)
    # Where `up` is 1, every output has the same taps. Those that are not zero:
    Py_ssize_t n_weights
    const float* weights
    const int32_t* places  # of each among the taps, times LANES


cdef inline void multiply_runs(
    const Filter* bank, const float** inputs, const float** matrices, float* products, bint one_matrix
) noexcept nogil:
    cdef vec sums[RUNS][PER_WIDEST]
    cdef const float* taps
    cdef Py_ssize_t run, row, v
    for run in range(RUNS):
        for v in range(PER_WIDEST):
            sums[run][v] = splat(0)
    for row in range(bank.n_rows):
        for run in range(RUNS):
            taps = matrices[0 if one_matrix else run] + row * WIDEST
            for v in range(PER_WIDEST):
                sums[run][v] += splat(inputs[run][bank.rows[row]]) * load(taps + v * LANES)
    for run in range(RUNS):
        for v in range(PER_WIDEST):
            store(products + run * WIDEST + v * LANES, sums[run][v])


cdef inline KERNEL filter_runs(
    const Filter* bank, const float* samples, int64_t phase, Py_ssize_t n_out, float* out
) noexcept nogil:
    """`filter_samples` with outputs across the lanes. It reads, and ignores, what whole runs need on either side."""
    cdef float products[RUNS * WIDEST]
    cdef const float* inputs[RUNS]
    cdef const float* matrices[RUNS]
    cdef Py_ssize_t starts[RUNS]
    cdef Py_ssize_t first = phase * bank.inverse % bank.up  # outputs and runs count from the start of the cycle
    cdef Py_ssize_t cycle = bank.n_matrices, end = (first + n_out + WIDEST - 1) // WIDEST, lead = first // WIDEST
    cdef Py_ssize_t i, low, high, run, column, n_waiting = 0, left = end - lead if n_out else 0
    cdef Py_ssize_t advance = cycle * WIDEST * bank.down // bank.up
    cdef const float* origin = samples - first * bank.down // bank.up
    cdef const float* matrix
    for column in range(lead, lead + min(cycle, left)):  # runs that share a matrix go together
        run, samples = column, origin + column * WIDEST * bank.down // bank.up
        matrix = bank.matrices + column % cycle * bank.n_rows * WIDEST
        while run < end:
            inputs[n_waiting], matrices[n_waiting], starts[n_waiting] = samples, matrix, run * WIDEST - first
            run, samples, n_waiting, left = run + cycle, samples + advance, n_waiting + 1, left - 1
            if n_waiting < RUNS and left:
                continue
            for i in range(n_waiting, RUNS):
                inputs[i], matrices[i] = inputs[0], matrices[0]
            if matrices[0] == matrix:
                multiply_runs(bank, inputs, matrices, products, True)
            else:
                multiply_runs(bank, inputs, matrices, products, False)
            for i in range(n_waiting):
                low, high = max(0, -starts[i]), min(<Py_ssize_t>WIDEST, n_out - starts[i])
                copy_floats(out + starts[i] + low, products + i * WIDEST + low, high - low)
            n_waiting = 0


cdef inline KERNEL filter_samples(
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


cdef inline Py_ssize_t decimation_scratch(const Filter* bank) noexcept nogil:
    """In vectors."""
    return STRETCH * bank.down + bank.n_taps if bank.n_weights else 0


cdef inline void decimate_by(
    Py_ssize_t down, const Filter* bank, const float* samples, Py_ssize_t stretch, float* out, vec* columns
) noexcept nogil:
    cdef vec tile[LANES]
    cdef vec sums[CHAINS]
    cdef vec results[WIDEST]
    cdef vec weight
    cdef const float* first
    cdef const float* inputs
    cdef Py_ssize_t block, lane, k, i, n_ready = 0
    for block in range((stretch * down + bank.n_taps) // LANES):
        for lane in range(LANES):
            tile[lane] = load(samples + lane * stretch * down + block * LANES)
        transpose(tile)
        for lane in range(LANES):
            columns[block * LANES + lane] = tile[lane]
    for block in range(stretch // CHAINS):
        for i in range(CHAINS):
            sums[i] = splat(0)
        first = <const float*>(columns + CHAINS * block * down)
        for k in range(bank.n_weights):
            inputs, weight = first + bank.places[k], splat(bank.weights[k])
            for i in range(CHAINS):
                sums[i] += load(inputs + i * down * LANES) * weight
        for i in range(CHAINS):
            results[n_ready + i] = sums[i]
        n_ready += CHAINS
        if n_ready >= LANES:
            for k in range(n_ready // LANES):
                for lane in range(LANES):
                    tile[lane] = results[k * LANES + lane]
                transpose(tile)
                for lane in range(LANES):
                    store(out + lane * stretch, tile[lane])
                out += LANES
            n_ready = 0


cdef inline KERNEL decimate(
    const Filter* bank, const float* samples, Py_ssize_t stretch, float* out, vec* columns
) noexcept nogil:
    """LANES * stretch outputs of `filter_runs`, to the last bit, with none of its multiplying by zero.

    Each lane takes one stretch of the signal. `stretch` is a multiple of LEAST_STRETCH, and at most STRETCH.
    """
    if bank.down == 3:  # 48 kHz, with constant strides
        decimate_by(3, bank, samples, stretch, out, columns)
    else:
        decimate_by(bank.down, bank, samples, stretch, out, columns)
