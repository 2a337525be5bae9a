"""The functions that ubmfast/capi.pxd declares for other Cython modules. Their signatures must equal its own."""

from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int16_t

from ubmfast cimport capi


cdef enum:
    LONGEST_PUSH = 1 << 16  # samples; a caller who must push the rest again does not pay to check it again


cdef api capi.Stream* open_stream(object segmenter) except NULL:
    stream = getattr(segmenter, "_stream", None)
    if not isinstance(stream, SampleStream):
        raise TypeError("open_stream needs a ubmfast.Segmenter that takes samples")
    if segmenter.speakers is not None:
        raise ValueError("events in C carry numbers and not names, so the segmenter must have no bank")
    (<Stream>stream).enter()
    Py_INCREF(stream)
    return <capi.Stream*><void*>stream


cdef api void close_stream(capi.Stream* stream) noexcept:
    if stream != NULL:
        (<Stream><void*>stream).busy = False
        Py_DECREF(<object><void*>stream)


cdef Py_ssize_t push_samples(SampleStream stream, const void* samples, Encoding encoding, Py_ssize_t n) noexcept nogil:
    if stream.phase != OPEN:
        return capi.FINISHED
    cdef Layout interleaved = Layout(stream.converter.mixer.n_channels, stream.converter.mixer.n_channels, 1)
    cdef Pcm pcm = Pcm(samples, encoding, 0, min(max(n, 0), <Py_ssize_t>LONGEST_PUSH), interleaved)
    return pcm.done if stream.take(&pcm) else <Py_ssize_t>capi.NOT_FINITE


cdef api Py_ssize_t push_int16(capi.Stream* stream, const int16_t* samples, Py_ssize_t n) noexcept nogil:
    return push_samples(<SampleStream><void*>stream, samples, INT16, n)


cdef api Py_ssize_t push_float(capi.Stream* stream, const float* samples, Py_ssize_t n) noexcept nogil:
    return push_samples(<SampleStream><void*>stream, samples, FLOAT32, n)


cdef api void finish(capi.Stream* stream) noexcept nogil:
    (<Stream><void*>stream).end()


cdef api bint next_event(capi.Stream* stream, capi.Event* event) noexcept nogil:
    return (<Stream><void*>stream).next_event(event)
