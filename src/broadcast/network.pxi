"""The encoder's layers, packed for the dense kernel."""

cimport cython
from libc.math cimport rint
from libc.stdint cimport int16_t, int32_t

from kernels cimport dense
from simd cimport LANES, WIDEST, round_up


cdef enum:
    MAX_LAYERS = 32


@cython.final
cdef class Network(Owner):
    """The layers, read-only. Buffer 0 is the input, and buffer i + 1 is the output of layer i."""

    cdef dense.Dense layers[MAX_LAYERS]
    cdef Py_ssize_t sources[MAX_LAYERS]
    cdef Py_ssize_t rows[MAX_LAYERS]
    cdef Py_ssize_t widths[MAX_LAYERS + 1]  # floats a tick
    cdef Py_ssize_t histories[MAX_LAYERS + 1]  # floats kept from earlier ticks
    cdef Py_ssize_t n_layers, n_bands, voice_buffer, delay, reach, scratch_size
    cdef float level_fall, level_floor, dynamic_range
    cdef dict starts  # by batch size: the state in which an encoder starts, once one has worked it out

    def __init__(self, layers, Py_ssize_t n_bands, Py_ssize_t voice_buffer, Py_ssize_t delay, levelling):
        """The last layer gives the activity logits. ubmfast/models/encoder.py has checked that the shapes fit."""
        self.n_layers, self.n_bands, self.voice_buffer, self.delay = len(layers), n_bands, voice_buffer, delay
        self.level_fall, self.level_floor, self.dynamic_range = levelling
        self.widths[0], self.starts = 2 * n_bands, {}
        cdef dense.Dense* packed
        cdef Py_ssize_t i
        for i, layer in enumerate(layers):
            packed = &self.layers[i]
            packed.n_out, _, packed.n_in = layer.weights.shape
            packed.skip = -1 if layer.skip is None else layer.skip
            packed.lowest = 0 if layer.relu else -np.inf
            history = round_up(max(0, -self.pack(packed, layer)), WIDEST)
            self.scratch_size = max(self.scratch_size, dense.GROUP * dense.n_pairs(packed))
            self.sources[i], self.rows[i] = layer.source, self.widths[layer.source] // packed.n_in
            self.widths[i + 1] = self.rows[i] * packed.n_out
            self.histories[layer.source] = max(self.histories[layer.source], history)
            self.reach += -(-max(layer.lags) // <object>self.rows[i])

    cdef pack(self, dense.Dense* packed, layer):
        """Returns the offset of the earliest value that a row reads."""
        offsets, sources = pieces(layer.lags, packed.n_in)
        packed.n_pieces, packed.offsets = len(offsets), <int32_t*>self.keep(offsets, np.int32)
        cdef const float[:, ::1] weights = layer.values().reshape(packed.n_out, -1)
        cdef const Py_ssize_t[::1] columns = sources
        cdef Py_ssize_t output, i, pair, n_pairs = dense.n_pairs(packed)
        cdef int16_t* words = <int16_t*>self.floats(packed.n_out * n_pairs)
        cdef int16_t* own
        # With every input at its largest, a sum must still fit an int32, and rounding adds up to a half to each weight.
        sizes, room = np.abs(weights), 2.0**31 / (dense.INPUT_RANGE + 1) - n_pairs
        cdef double[::1] gains = 1 / np.maximum(np.maximum(sizes.max(1) / 32767.0, sizes.sum(1, float) / room), 1e-30)
        for output in range(packed.n_out):
            own = words + 2 * (output // (2 * LANES) * 2 * LANES * n_pairs + output % (2 * LANES))
            for i in range(2 * n_pairs):
                if columns[i] >= 0:
                    pair = i // (2 * WIDEST) * WIDEST + i % WIDEST
                    own[pair * 4 * LANES + i // WIDEST % 2] = <int16_t>rint(weights[output, columns[i]] * gains[output])
        packed.weights = <float*>words
        packed.scale = <float*>self.keep(layer.scale / np.asarray(gains), np.float32)
        packed.bias = <float*>self.keep(layer.bias, np.float32)
        return min(offsets)


cdef tuple pieces(lags, n_in):
    """An even number of offsets whose WIDEST values cover the taps, and each value's column of weights, or -1."""
    places = (np.arange(n_in) - n_in * np.array(lags)[:, None]).ravel()
    order = np.argsort(-places, kind="stable")  # backwards, so that no piece reads a later row
    earliest = int(min(places.min(), n_in - WIDEST))
    offsets, covered, piece, offset = [], [], None, 0
    for column, place in zip(order.tolist(), places[order].tolist()):
        if piece is None or place < offset or piece[place - offset] >= 0:
            offset, piece = max(place + 1 - WIDEST, earliest), [-1] * WIDEST
            offsets.append(offset)
            covered.append(piece)
        piece[place - offset] = column
    spare = len(offsets) % 2
    return offsets + offsets[:spare], np.array(covered + [[-1] * WIDEST] * spare, np.intp).ravel()
