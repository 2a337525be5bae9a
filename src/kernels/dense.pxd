"""A dense layer over several earlier rows of its input: one causal convolution of the encoder."""

from libc.stdint cimport uint32_t

from simd cimport LANES, REGISTERS, load, load_high_halves, load_low_halves, splat, store, vec, vmax


cdef enum:
    MAX_TAPS = 8
    TILE = REGISTERS // 4  # rows that share each load of the weights


cdef struct Dense:
    # out[t] = max(scale * sum(in[t - lag] @ weights) + bias, lowest) + in[t - skip]
    Py_ssize_t n_in, n_out, n_taps, skip  # n_out is a multiple of 32; skip is -1 for none
    Py_ssize_t lags[MAX_TAPS]
    float lowest
    # (n_out / 32, n_taps, n_in, 16) pairs of bfloat16, for outputs i and 16 + i. At half size they fit in the cache.
    const uint32_t* weights
    const float* scale
    const float* bias


cdef inline void dense_tile(
    const Dense* layer, const uint32_t* weights, Py_ssize_t column, const float* inputs, float* outputs, int n_rows
) noexcept nogil:
    cdef vec sums[TILE][2]
    cdef vec low, high, x
    cdef const float* tapped
    cdef Py_ssize_t tap, k, t, half, at, n_in = layer.n_in
    for t in range(n_rows):
        sums[t][0] = sums[t][1] = splat(0)
    for tap in range(layer.n_taps):
        tapped = inputs - layer.lags[tap] * n_in
        for k in range(n_in):
            low = load_low_halves(weights)
            high = load_high_halves(weights)
            weights += 16
            for t in range(n_rows):
                x = splat(tapped[t * n_in + k])
                sums[t][0] += x * low
                sums[t][1] += x * high
    for t in range(n_rows):
        for half in range(2):
            at = column + 16 * half
            x = vmax(sums[t][half] * load(layer.scale + at) + load(layer.bias + at), splat(layer.lowest))
            if layer.skip >= 0:
                x += load(inputs + (t - layer.skip) * n_in + at)
            store(outputs + t * layer.n_out + at, x)


cdef inline void dense(const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* outputs) noexcept nogil:
    """Apply the layer to a multiple of four rows. `inputs` points past the earlier rows that the lags reach."""
    cdef Py_ssize_t part, row, column
    cdef const uint32_t* weights
    for part in range(layer.n_out // (2 * LANES)):
        column = part * LANES // 16 * 32 + part * LANES % 16
        weights = layer.weights + column // 32 * layer.n_taps * layer.n_in * 16 + column % 32
        row = 0
        while row + TILE <= n_rows:
            dense_tile(layer, weights, column, inputs + row * layer.n_in, outputs + row * layer.n_out, TILE)
            row += TILE
        if TILE > 4 and row < n_rows:
            dense_tile(layer, weights, column, inputs + row * layer.n_in, outputs + row * layer.n_out, 4)
