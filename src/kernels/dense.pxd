"""A dense layer over several earlier rows of its input: one causal convolution of the encoder.

It multiplies in integers of 16 bits or of 8, of which a processor does two or four in the time of one float. Each row
is scaled by the largest value that it reads, and the weights so that no sum can overflow. A layer in bytes needs an
input with a known lowest value, which becomes the byte 0.
"""

from libc.stdint cimport int32_t

from simd cimport (
    BYTE_TILE, KERNEL, LANES, PER_WIDEST, REGISTERS, WIDEST, add_byte_products, add_products, fold, from_integers, ivec,
    load, no_sums, pair_up, splat, store, store_bytes, vabs, vec, vmax,
)


cdef enum:
    GROUP = 8  # rows that are made integers at a time
    TILE = REGISTERS // 4  # rows that share each load of 16-bit weights
    BYTE_VECTORS = REGISTERS // 16  # of outputs that a whole group works on at once, in bytes
    INPUT_RANGE = 4095
    BYTE_RANGE = 127


cdef struct Dense:
    # out[t] = max(scale * (inputs of t - zero) @ weights + bias, lowest) + in[t - skip]
    Py_ssize_t n_in, n_out, skip  # n_out is a multiple of 32; skip is -1 for none
    bint in_bytes
    float zero, lowest
    float highest  # of the inputs, or 0 if it must be measured for each row
    # A row's inputs are pieces of WIDEST values, at these offsets from its own start.
    Py_ssize_t n_pieces
    const int32_t* offsets
    # (n_out / columns, n_words, columns) words: of four bytes, or of an int16 from each of pieces 2i and 2i + 1
    const float* weights
    const float* scale
    const float* bias


cdef inline Py_ssize_t n_words(const Dense* layer) noexcept nogil:
    """Of one row's inputs, as integers."""
    return layer.n_pieces * (WIDEST // 4 if layer.in_bytes else WIDEST // 2)


cdef inline Py_ssize_t n_columns(bint in_bytes) noexcept nogil:
    """The outputs that are worked on at once."""
    return (<Py_ssize_t>BYTE_VECTORS if in_bytes else 2) * LANES


cdef inline void measure(
    const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* gains, float* units, bint in_bytes
) noexcept nogil:
    """For four or eight rows: what makes their inputs integers, and the value of each row's 1."""
    cdef vec peaks[LANES + GROUP]
    cdef vec x, largest = splat(layer.highest - layer.zero)
    cdef const int32_t* offsets = layer.offsets
    cdef Py_ssize_t piece, t, v, n_in = layer.n_in
    cdef float top = <float>BYTE_RANGE if in_bytes else <float>INPUT_RANGE
    for t in range(LANES + GROUP):
        peaks[t] = splat(1e-20)
    for piece in range(0 if layer.highest else layer.n_pieces):
        for t in range(n_rows):
            for v in range(PER_WIDEST):
                x = load(inputs + offsets[piece] + t * n_in + v * LANES)
                peaks[t] = vmax(peaks[t], x if in_bytes else vabs(x))
    for v in range((n_rows + LANES - 1) // LANES):
        if not layer.highest:
            largest = fold(peaks + v * LANES, True) - splat(layer.zero)
        store(gains + v * LANES, splat(top) / largest)
        store(units + v * LANES, largest * splat(1.0 / top))


cdef inline void make_words(
    const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* words, float* units, bint in_bytes
) noexcept nogil:
    """Four or eight rows' inputs as (n_pieces, GROUP, WIDEST) bytes, or (n_pieces / 2, GROUP, WIDEST) pairs."""
    cdef float gains[LANES + GROUP]
    cdef const float* first
    cdef const float* second
    cdef const int32_t* offsets = layer.offsets
    cdef Py_ssize_t piece, t, v, n_in = layer.n_in, n_pieces = layer.n_pieces
    cdef float zero = layer.zero
    measure(layer, inputs, n_rows, gains, units, in_bytes)
    for piece in range(n_pieces if in_bytes else 0):
        first = inputs + offsets[piece]
        for t in range(n_rows):
            store_bytes(
                words + (piece * GROUP + t) * 4, first + t * n_in, splat(gains[t]), splat(<float>0.5 - zero * gains[t])
            )
    for piece in range(0 if in_bytes else n_pieces // 2):
        first, second = inputs + offsets[2 * piece], inputs + offsets[2 * piece + 1]
        for t in range(n_rows):
            for v in range(PER_WIDEST):
                store(
                    words + (piece * GROUP + t) * WIDEST + v * LANES,
                    pair_up(load(first + t * n_in + v * LANES), load(second + t * n_in + v * LANES), splat(gains[t])),
                )


cdef inline void multiply(
    const Dense* layer, Py_ssize_t column, const float* words, const float* units, const float* inputs, float* outputs,
    int n_rows, bint in_bytes,
) noexcept nogil:
    cdef ivec sums[GROUP][2]
    cdef vec quads[2][4]
    cdef vec x
    cdef Py_ssize_t _, k, t, v, at, n_in = layer.n_in, n_out = layer.n_out, skip = layer.skip
    cdef Py_ssize_t n_vectors = n_columns(in_bytes) // LANES
    cdef const float* weights = layer.weights + column * n_words(layer)
    for t in range(n_rows):
        sums[t][0] = sums[t][1] = no_sums()
    for _ in range(layer.n_pieces if in_bytes else 0):
        for k in range(4):
            for v in range(n_vectors):
                quads[v][k] = load(weights + (k * n_vectors + v) * LANES)
        for t in range(n_rows):
            for v in range(n_vectors):
                sums[t][v] = add_byte_products(sums[t][v], quads[v], words + 4 * t)
        weights, words = weights + 4 * n_vectors * LANES, words + GROUP * 4
    for _ in range(0 if in_bytes else layer.n_pieces // 2):
        for k in range(WIDEST):
            for t in range(n_rows):
                for v in range(2):
                    sums[t][v] = add_products(sums[t][v], load(weights + v * LANES), words + t * WIDEST + k)
            weights += 2 * LANES
        words += GROUP * WIDEST
    cdef vec scale, bias, lowest = splat(layer.lowest)
    for v in range(n_vectors):
        at = column + v * LANES
        scale, bias = load(layer.scale + at), load(layer.bias + at)
        for t in range(n_rows):
            x = vmax(from_integers(sums[t][v]) * splat(units[t]) * scale + bias, lowest)
            if skip >= 0:
                x += load(inputs + (t - skip) * n_in + at)
            store(outputs + t * n_out + at, x)


cdef inline void apply_as(
    const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* outputs, float* scratch, bint in_bytes
) noexcept nogil:
    cdef float units[LANES + GROUP]
    cdef Py_ssize_t count, part, four, t, column, step = 4 if in_bytes else <Py_ssize_t>WIDEST
    while n_rows > 0:
        count = min(n_rows, <Py_ssize_t>GROUP)
        if count == GROUP:
            make_words(layer, inputs, GROUP, scratch, units, in_bytes)
        else:
            make_words(layer, inputs, 4, scratch, units, in_bytes)
        for part in range(layer.n_out // n_columns(in_bytes)):
            column = part * n_columns(in_bytes)
            if count == GROUP and (BYTE_TILE == GROUP if in_bytes else TILE == GROUP):
                multiply(layer, column, scratch, units, inputs, outputs, GROUP, in_bytes)
                continue
            for four in range(count // 4):
                t = 4 * four
                multiply(
                    layer, column, scratch + t * step, units + t, inputs + t * layer.n_in, outputs + t * layer.n_out,
                    4, in_bytes,
                )
        inputs += count * layer.n_in
        outputs += count * layer.n_out
        n_rows -= count


cdef inline KERNEL apply_in_bytes(
    const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* outputs, float* scratch
) noexcept nogil:
    apply_as(layer, inputs, n_rows, outputs, scratch, True)


cdef inline KERNEL apply_in_pairs(
    const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* outputs, float* scratch
) noexcept nogil:
    apply_as(layer, inputs, n_rows, outputs, scratch, False)


cdef inline void apply(
    const Dense* layer, const float* inputs, Py_ssize_t n_rows, float* outputs, float* scratch
) noexcept nogil:
    """Apply the layer to a multiple of four rows. `inputs` points past the earlier rows that the offsets reach."""
    if layer.in_bytes:
        apply_in_bytes(layer, inputs, n_rows, outputs, scratch)
    else:
        apply_in_pairs(layer, inputs, n_rows, outputs, scratch)
