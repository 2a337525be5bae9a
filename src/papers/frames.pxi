"""A stream of another front end's frames, for the papers' segmenter."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memcpy


cdef struct RepeatsState:
    bint started


@cython.final
cdef class Repeats(Stage):
    """Foreign frames come with no energy, but any front end turns digital silence into one frame, repeated."""

    cdef public RepeatsState state
    cdef float* last
    cdef Py_ssize_t size

    def __init__(self, Py_ssize_t n_features):
        self.last, self.size = <float*>self.remember("last", n_features, np.float32), n_features * sizeof(float)

    cdef bint is_new(self, const float* frame) noexcept nogil:
        cdef bint new = self.state.started and memcmp(self.last, frame, self.size) != 0
        memcpy(self.last, frame, self.size)
        self.state.started = True
        return new


@cython.final
cdef class FrameStream(Stream):
    cdef PaperDetector papers
    cdef Repeats repeats

    def __init__(self, PaperDetector detector not None, double frame_rate):
        self.papers, self.repeats = detector, Repeats(detector.n_features)
        Stream.__init__(self, detector, {"repeats": self.repeats}, frame_rate, 1)

    cdef double now(self) noexcept nogil:
        return self.time_to_hear(self.detector.turns.state.frames_heard)

    cdef double time_to_hear(self, int64_t n_frames) noexcept nogil:
        return n_frames / self.rate

    def push(self, const float[:, ::1] frames, const uint8_t[::1] speech):
        """Raw events. `speech` has a flag for each frame, or is None."""
        cdef Py_ssize_t t = 0
        cdef bint new
        self.require_open()
        self.papers.ubm.check(frames)
        if speech is not None and speech.shape[0] != frames.shape[0]:
            raise ValueError(f"there are {frames.shape[0]} frames, but {speech.shape[0]} speech flags")
        events = []
        self.enter()
        try:
            while t < frames.shape[0]:
                with nogil:
                    while t < frames.shape[0] and self.detector.turns.has_room():
                        new = self.repeats.is_new(&frames[t, 0])
                        self.papers.hear(&frames[t, 0], new if speech is None else speech[t] != 0)
                        t += 1
                self.drain(events)
            return events
        finally:
            self.busy = False
