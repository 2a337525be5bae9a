"""Python's arrays and bytes, as the core takes them."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer

cimport packs
from audio.pcm cimport FLOAT32, FLOAT64, INT16, INT32, PADDING, Encoding, Layout, Pcm
from packs cimport Pack


cdef inline void* address(array) except? NULL:
    """Where a C-contiguous array starts. The caller keeps the array alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef inline Pack reader(bytes data) noexcept:
    """A pack that Python has just made, so its checksum need not be worked out again."""
    return packs.reader(<const char*>data, len(data), False)


cdef inline Encoding encoding_of(const Py_buffer* view) noexcept:
    """PADDING for a type that the core does not read."""
    if view.format[1]:  # a byte-order mark
        return PADDING
    if view.format[0] == c"h":
        return INT16
    if (view.format[0] == c"i" or view.format[0] == c"l") and view.itemsize == 4:
        return INT32
    return FLOAT32 if view.format[0] == c"f" else FLOAT64 if view.format[0] == c"d" else PADDING


cdef inline bint borrow(array, Py_ssize_t n_channels, Py_buffer* view, Pcm* pcm) except -1:
    """Point `pcm` into the array, if it is well shaped and of a known type. Release `view` after."""
    try:
        PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO)
    except (TypeError, ValueError, BufferError):
        return False
    cdef Py_ssize_t step, gap, size = view.itemsize
    cdef Encoding encoding = encoding_of(view)
    if 1 <= view.ndim <= 2 and (view.shape[1] if view.ndim == 2 else 1) == n_channels and view.strides != NULL:
        step, gap = view.strides[0], view.strides[view.ndim - 1]
        if encoding != PADDING and (step | gap) & (size - 1) == 0:
            pcm[0] = Pcm(view.buf, encoding, 0, view.shape[0], Layout(n_channels, step // size, gap // size))
            return True
    PyBuffer_Release(view)
    return False


cdef inline int require_finite(bint finite, str what) except -1:
    if not finite:
        raise ValueError(f"{what} must be finite, with no NaN or infinity, and at most 1e10 in size")
    return 0


cdef inline int require_width(Py_ssize_t found, Py_ssize_t wanted, str what) except -1:
    if found != wanted:
        raise ValueError(f"the {what} have {found} features, but the model has {wanted}")
    return 0
