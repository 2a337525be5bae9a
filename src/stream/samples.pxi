"""A stream of PCM: converter, front end, detector."""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.stdint cimport int64_t


@cython.final
cdef class SampleStream(Stream):
    cdef Converter converter
    cdef Framer framer
    cdef double input_rate
    cdef Pcm tail  # what is left of the converter's
    cdef bint behind  # whether `advance` stopped early

    def __init__(
        self, Converter converter not None, Analyser analyser not None, Detector detector not None,
        double input_rate, double rate,
    ):
        if analyser.width != detector.n_features:
            raise ValueError(f"the front end gives {analyser.width} features, but the model has {detector.n_features}")
        self.converter, self.framer, self.input_rate = converter, Framer(analyser), input_rate
        self.tail = converter.tail()
        Stream.__init__(self, detector, {**converter.stages, "framer": self.framer}, rate, analyser.plan.hop_length)

    cdef double now(self) noexcept nogil:
        return self.converter.mixer.state.n_samples / self.input_rate

    cdef double time_to_hear(self, int64_t n_frames) noexcept nogil:
        cdef int64_t needed = (n_frames - 1) * self.hop + self.framer.analyser.plan.frame_length
        return self.converter.samples_needed(needed) / self.input_rate

    cdef void detect(self) noexcept nogil:
        cdef Py_ssize_t n_frames = self.framer.analyse()
        if self.detector.trace is not None:
            self.detector.trace.levels(self.detector.turns.state.frames_heard, self.framer.energies, n_frames)
        lap(self.detector.stopwatch, ANALYSING)
        self.detector.consume(self.framer.rows, self.framer.energies, n_frames)
        lap(self.detector.stopwatch, DECIDING)

    cdef bint can_wait(self, const Pcm* pcm) noexcept nogil:
        """Whether `pcm` need only be stored: it fits, and no decision waits on it. Work in batches is faster."""
        cdef int64_t n = pcm.n - pcm.done, filled = self.framer.state.filled
        cdef int64_t due = (self.detector.wanted() - 1) * self.hop + self.framer.analyser.plan.frame_length
        if self.behind or self.phase != OPEN:
            return False
        if self.converter.resampler is None:
            return filled + n < min(due, <int64_t>self.framer.capacity)
        return (
            self.converter.resampler.state.filled + n <= self.converter.resampler.capacity
            and filled + self.converter.resampler.n_ready(n) < due
        )

    cdef bint advance(self, Pcm* pcm) noexcept nogil:
        """Take what is left of `pcm`. Returns False when it stops early, for events to be drained."""
        lap(self.detector.stopwatch, OUTSIDE)
        if self.converter.resampler is not None and self.can_wait(pcm):
            self.converter.fill(pcm, self.converter.resampler.capacity)
            lap(self.detector.stopwatch, CONVERTING)
            return True
        self.behind = True
        while self.behind and self.detector.turns.has_room():
            self.behind = self.framer.fill(self.converter, pcm)
            lap(self.detector.stopwatch, CONVERTING)
            # Lanes would idle in a part batch, so it is analysed only if a decision waits on it.
            if self.behind or self.phase != OPEN or self.framer.ready() >= self.detector.wanted():
                self.detect()
        return not self.behind

    cdef bint take(self, Pcm* pcm) noexcept nogil:
        """Start on a push, if its samples are finite."""
        if not is_finite(pcm):
            return False
        self.advance(pcm)
        return True

    cdef bint catch_up(self) noexcept nogil:
        cdef Pcm nothing = padding(0)
        if self.phase == ENDING:
            return self.advance(&self.tail)
        return not self.behind or self.advance(&nothing)

    def push(self, array):
        """Raw events; or None, with nothing taken, if the array must be tidied first."""
        cdef Py_buffer view
        cdef Pcm pcm
        cdef bint finite
        self.require_open()
        if not self.converter.borrow(array, &view, &pcm):
            return None
        events = []
        try:
            self.enter()
            try:
                if self.can_wait(&pcm):  # which is over sooner than another thread could take the GIL
                    finite = self.take(&pcm)
                else:
                    with nogil:
                        finite = self.take(&pcm)
                require_finite(finite, "samples")
                self.drain(events)
                while pcm.done < pcm.n:
                    with nogil:
                        self.advance(&pcm)
                    self.drain(events)
                return events
            finally:
                self.busy = False
        finally:
            PyBuffer_Release(&view)
