"""Pushing samples and draining events from Cython, without the GIL. A stream is for one thread at a time."""

from libc.stdint cimport int16_t, int64_t


cdef struct Stream  # opaque


cdef enum Kind:
    CHANGE, SPEECH_START, SPEECH_END, TURN, CONTENT, OVERLAP  # later versions may add kinds


cdef enum Content:
    SILENCE, SPEECH, SPEECH_OVER_MUSIC, MUSIC, TONE, OTHER_SOUND


cdef struct Event:
    Kind kind
    double start, end  # seconds from the start of the stream; equal, except in a TURN
    double decided_at
    int64_t speaker  # of a CHANGE or a TURN: 3 is SPEAKER_03
    float confidence  # of a CHANGE
    Content content  # of a CONTENT: what is on air from `start` on


cdef enum:
    NOT_FINITE = -1
    FINISHED = -2


# Takes a ubmfast.Segmenter over. Python cannot push to it or save it until `close_stream` hands it back.
cdef Stream* open_stream(object segmenter) except NULL
cdef void close_stream(Stream* stream) noexcept

# `n` counts the interleaved samples of one channel. Returns how many were taken, which may be fewer or none: drain the
# events, then push the rest. NOT_FINITE and FINISHED mean that nothing was taken.
cdef Py_ssize_t push_int16(Stream* stream, const int16_t* samples, Py_ssize_t n) noexcept nogil
cdef Py_ssize_t push_float(Stream* stream, const float* samples, Py_ssize_t n) noexcept nogil

# Ends the stream. Drain its last events afterwards.
cdef void finish(Stream* stream) noexcept nogil

# Fills `event` with the oldest event that waits, and returns whether there was one.
cdef bint next_event(Stream* stream, Event* event) noexcept nogil
