"""PCM of any type, layout and rate to mono floats at the front end's rate."""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport fabs
from libc.stdint cimport int16_t, int32_t, int64_t
from libc.string cimport memset

from kernels cimport polyphase


cdef enum Encoding:
    INT16, INT32, FLOAT32, FLOAT64, PADDING, UNKNOWN  # padding is silence that the clock does not count


cdef struct Pcm:
    const void* samples
    Encoding encoding
    Py_ssize_t done, n  # in samples per channel
    Layout layout


cdef inline Pcm padding(Py_ssize_t n) noexcept nogil:
    return Pcm(NULL, PADDING, 0, n, Layout(0, 0, 0))


cdef bint is_finite_run(const Pcm* pcm, Py_ssize_t start, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef const float* floats = <const float*>pcm.samples + start
    cdef const double* doubles = <const double*>pcm.samples + start
    cdef Py_ssize_t i, faults = 0
    if pcm.encoding == FLOAT32 and step == 1:
        return all_within(floats, n, LARGEST)
    for i in range(n):
        faults += not (fabs(floats[i * step]) if pcm.encoding == FLOAT32 else fabs(doubles[i * step])) <= LARGEST
    return faults == 0


cdef bint is_finite(const Pcm* pcm) noexcept nogil:
    cdef Py_ssize_t channel
    if pcm.encoding != FLOAT32 and pcm.encoding != FLOAT64:
        return True
    if pcm.layout.step == pcm.layout.n_channels and pcm.layout.gap == 1:
        return is_finite_run(pcm, 0, pcm.n * pcm.layout.n_channels, 1)
    for channel in range(pcm.layout.n_channels):
        if not is_finite_run(pcm, channel * pcm.layout.gap, pcm.n, pcm.layout.step):
            return False
    return True


cdef Encoding encoding_of(const Py_buffer* view) noexcept nogil:
    if view.format[1]:  # a byte-order mark
        return UNKNOWN
    if view.format[0] == b"h":
        return INT16
    if (view.format[0] == b"i" or view.format[0] == b"l") and view.itemsize == 4:
        return INT32
    return FLOAT32 if view.format[0] == b"f" else FLOAT64 if view.format[0] == b"d" else UNKNOWN


@cython.final
cdef class Converter:
    cdef Downmix mixer
    cdef Resampler resampler  # None when the rate is already right
    cdef readonly dict stages

    def __init__(self, Py_ssize_t n_channels, FilterBank filters):
        self.mixer = Downmix(n_channels)
        self.stages = {"downmix": self.mixer}
        if filters is not None:
            self.resampler = self.stages["resampler"] = Resampler(filters)

    cdef bint borrow(self, array, Py_buffer* view, Pcm* pcm) except -1:
        """Point `pcm` into the array, if it is well shaped and of a known type. Release `view` after."""
        try:
            PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO)
        except (TypeError, ValueError, BufferError):
            return False
        cdef Py_ssize_t step, gap, size = view.itemsize, n_channels = self.mixer.n_channels
        if 1 <= view.ndim <= 2 and (view.shape[1] if view.ndim == 2 else 1) == n_channels and view.strides != NULL:
            step, gap = view.strides[0], view.strides[view.ndim - 1]
            if encoding_of(view) != UNKNOWN and (step | gap) % size == 0:
                pcm[0] = Pcm(
                    view.buf, encoding_of(view), 0, view.shape[0], Layout(n_channels, step // size, gap // size)
                )
                return True
        PyBuffer_Release(view)
        return False

    cdef Py_ssize_t mix(self, Pcm* pcm, float* mono, Py_ssize_t space) noexcept nogil:
        cdef Py_ssize_t n = min(pcm.n - pcm.done, space), start = pcm.done * pcm.layout.step
        if pcm.encoding == INT16:
            downmix(self.mixer, <const int16_t*>pcm.samples + start, n, pcm.layout, mono)
        elif pcm.encoding == INT32:
            downmix(self.mixer, <const int32_t*>pcm.samples + start, n, pcm.layout, mono)
        elif pcm.encoding == FLOAT32:
            downmix(self.mixer, <const float*>pcm.samples + start, n, pcm.layout, mono)
        elif pcm.encoding == FLOAT64:
            downmix(self.mixer, <const double*>pcm.samples + start, n, pcm.layout, mono)
        else:
            memset(mono, 0, n * sizeof(float))
        pcm.done += n
        return n

    cdef void fill(self, Pcm* pcm, Py_ssize_t level) noexcept nogil:
        """Give the resampler samples until it holds `level`."""
        cdef Py_ssize_t filled = self.resampler.state.filled
        filled += self.mix(pcm, self.resampler.samples + filled, max(0, level - filled))
        self.resampler.state.filled = filled

    cdef Py_ssize_t pull(self, Pcm* pcm, float* out, Py_ssize_t space) noexcept nogil:
        """Write up to `space` samples. Fewer means that `pcm` is used up."""
        if self.resampler is None:
            return self.mix(pcm, out, space)
        cdef Py_ssize_t written = 0
        while True:
            self.fill(pcm, self.resampler.filters.bank.n_taps + WORKING_SAMPLES)
            written += self.resampler.drain(out + written, space - written)
            if written == space or pcm.done == pcm.n:
                return written

    cdef Pcm tail(self) noexcept nogil:
        """The silence that pushes the last samples through the filter."""
        return padding(0 if self.resampler is None else self.resampler.filters.bank.n_taps // 2)

    cdef int64_t samples_needed(self, int64_t n_out) noexcept nogil:
        """How many input samples make the first n_out outputs."""
        if self.resampler is None:
            return n_out
        cdef const polyphase.Filter* bank = &self.resampler.filters.bank
        return (n_out - 1) * bank.down // bank.up + bank.n_taps // 2 + 1

    cdef Py_ssize_t most_outputs(self, Py_ssize_t n_more) noexcept nogil:
        return n_more if self.resampler is None else self.resampler.n_ready(n_more)

    cdef object converted(self, Pcm pcm):
        cdef Py_ssize_t space = 1 + self.most_outputs(pcm.n)  # with room to spare, `pull` takes it all
        mono = np.empty(space, np.float32)
        cdef float* out = <float*>address(mono)
        with nogil:
            space = self.pull(&pcm, out, space)
        return mono[:space]

    def finish(self):
        """The last mono samples."""
        return self.converted(self.tail())

    def convert(self, array):
        """The next mono samples. The array must be tidy."""
        cdef Py_buffer view
        cdef Pcm pcm
        if not self.borrow(array, &view, &pcm):
            raise ValueError("these samples do not fit the converter")
        try:
            require_finite(is_finite(&pcm), "samples")
            return self.converted(pcm)
        finally:
            PyBuffer_Release(&view)
