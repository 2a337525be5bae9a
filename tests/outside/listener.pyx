"""An outside extension, which knows ubmfast only by its installed capi.pxd."""

from libc.stdint cimport int16_t

from ubmfast cimport capi


ctypedef fused sample_t:
    int16_t
    float


def listen(segmenter, const sample_t[:, ::1] pcm, Py_ssize_t chunk, bint finish=True, meanwhile=None):
    """The last status, and the events."""
    cdef capi.Event events[4096]
    cdef Py_ssize_t taken = 0, done = 0, n_events = 0
    cdef capi.Stream* stream = capi.open_stream(segmenter)
    try:
        if meanwhile:
            meanwhile()
        with nogil:
            while done < pcm.shape[0] and taken >= 0:
                if sample_t is float:
                    taken = capi.push_float(stream, &pcm[done, 0], min(chunk, pcm.shape[0] - done))
                else:
                    taken = capi.push_int16(stream, &pcm[done, 0], min(chunk, pcm.shape[0] - done))
                done += taken
                if done == pcm.shape[0] and finish:
                    capi.finish(stream)
                while n_events < 4096 and capi.next_event(stream, &events[n_events]):
                    n_events += 1
    finally:
        capi.close_stream(stream)
    return taken, [events[i] for i in range(n_events)]
