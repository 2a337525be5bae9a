"""A dense layer over several earlier rows of its input: one causal convolution of the encoder.

It multiplies in 16-bit integers, of which x86 does two in the time of one float. Each row is scaled by the largest
value that it reads, and the weights so that no sum can overflow. The error is less than that of bfloat16, in which
the network is trained.
"""

from libc.stdint cimport int32_t

from simd cimport (
    KERNEL, LANES, PER_WIDEST, REGISTERS, WIDEST, add_products, fold, from_integers, ivec, load, no_sums, pair_up,
    splat, store, vabs, vec, vmax,
)


cdef enum:
    TILE = REGISTERS // 4  # rows that share each load of the weights
    GROUP = 8  # rows that are made integers at a time
    INPUT_RANGE = 4095


cdef struct Dense:
    # out[t] = max(scale * (inputs of t) @ weights + bias, lowest) + in[t - skip]
    Py_ssize_t n_in, n_out, skip  # n_out is a multiple of 32; skip is -1 for none
    float lowest
    # A row's inputs are pieces of WIDEST values, at these offsets from its own start. Pieces 2i and 2i + 1 pair up.
    Py_ssize_t n_pieces
    const int32_t* offsets
    const float* weights  # (n_out / (2 * LANES), pairs, 2 * LANES) words of two int16
    const float* scale
    const float* bias


cdef inline Py_ssize_t n_pairs(const Dense* layer) noexcept nogil:
    return layer.n_pieces * (WIDEST // 2)


cdef inline void quantise(const Dense* layer, const float* inputs, float* pairs, float* units) noexcept nogil:
    """Four rows' inputs as pairs of integers, (n_pairs / WIDEST, GROUP, WIDEST), and the value of each row's 1."""
    cdef vec peaks[LANES]
    cdef float gains[LANES]
    cdef float lanes[LANES]
    cdef const float* first
    cdef const float* second
    cdef const int32_t* offsets = layer.offsets
    cdef Py_ssize_t piece, t, v, n_in = layer.n_in, n_pieces = layer.n_pieces
    for t in range(LANES):
        peaks[t] = splat(1e-20)
    for piece in range(n_pieces):
        for t in range(4):
            for v in range(PER_WIDEST):
                peaks[t] = vmax(peaks[t], vabs(load(inputs + offsets[piece] + t * n_in + v * LANES)))
    cdef vec largest = fold(peaks, True)
    store(gains, splat(INPUT_RANGE) / largest)
    store(lanes, largest * splat(1.0 / INPUT_RANGE))
    for t in range(4):
        units[t] = lanes[t]
    for piece in range(n_pieces // 2):
        first, second = inputs + offsets[2 * piece], inputs + offsets[2 * piece + 1]
        for t in range(4):
            for v in range(PER_WIDEST):
                store(
                    pairs + (piece * GROUP + t) * WIDEST + v * LANES,
                    pair_up(load(first + t * n_in + v * LANES), load(second + t * n_in + v * LANES), splat(gains[t])),
                )


cdef inline void dense_tile(
    const Dense* layer, Py_ssize_t column, const float* pairs, const float* units, const float* inputs, float* outputs,
    int n_rows,
) noexcept nogil:
    cdef ivec sums[TILE][2]
    cdef vec x
    cdef Py_ssize_t _, k, t, v, at, n_in = layer.n_in, n_out = layer.n_out, skip = layer.skip
    cdef const float* weights = layer.weights + column * n_pairs(layer)
    for t in range(n_rows):
        sums[t][0] = sums[t][1] = no_sums()
    for _ in range(layer.n_pieces // 2):
        for k in range(WIDEST):
            for t in range(n_rows):
                for v in range(2):
                    sums[t][v] = add_products(sums[t][v], load(weights + v * LANES), pairs + t * WIDEST + k)
            weights += 2 * LANES
        pairs += GROUP * WIDEST
    cdef vec scale, bias, lowest = splat(layer.lowest)
    for v in range(2):
        at = column + v * LANES
        scale, bias = load(layer.scale + at), load(layer.bias + at)
        for t in range(n_rows):
            x = vmax(from_integers(sums[t][v]) * splat(units[t]) * scale + bias, lowest)
            if skip >= 0:
                x += load(inputs + (t - skip) * n_in + at)
            store(outputs + t * n_out + at, x)


cdef inline KERNEL apply(
    const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* outputs, float* scratch
) noexcept nogil:
    """Apply the layer to a multiple of four rows. `inputs` points past the earlier rows that the offsets reach."""
    cdef float units[GROUP]
    cdef Py_ssize_t count, part, four, t
    while n_rows > 0:
        count = min(n_rows, <Py_ssize_t>GROUP)
        for four in range(count // 4):
            quantise(layer, inputs + 4 * four * layer.n_in, scratch + 4 * four * WIDEST, units + 4 * four)
        for part in range(layer.n_out // (2 * LANES)):
            if TILE == GROUP and count == GROUP:
                dense_tile(layer, part * 2 * LANES, scratch, units, inputs, outputs, TILE)
                continue
            for four in range(count // 4):
                t = 4 * four
                dense_tile(
                    layer, part * 2 * LANES, scratch + t * WIDEST, units + t, inputs + t * layer.n_in,
                    outputs + t * layer.n_out, 4,
                )
        inputs += count * layer.n_in
        outputs += count * layer.n_out
        n_rows -= count
