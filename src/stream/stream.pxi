"""One stream, from PCM to events: converter, front end, detector."""

cimport cython
from cpython.buffer cimport PyBuffer_Release


@cython.final
cdef class Stream:
    cdef Converter converter
    cdef Framer framer
    cdef Detector detector
    cdef readonly dict stages
    cdef bint busy

    def __init__(self, Converter converter not None, Analyser analyser not None, Detector detector not None):
        if analyser.width != detector.n_features:
            raise ValueError(f"the front end gives {analyser.width} features, but the model has {detector.n_features}")
        self.converter, self.framer, self.detector = converter, Framer(analyser), detector
        self.stages = {**converter.stages, "framer": self.framer, "detector": detector, **detector.stages}

    @property
    def n_samples(self):
        return self.converter.mixer.state.n_samples

    cdef void detect(self) noexcept nogil:
        self.detector.consume(self.framer.rows, self.framer.energies, self.framer.analyse())

    cdef bint advance(self, Pcm* pcm) noexcept nogil:
        """Take what is left of `pcm`. Returns False when it stops early, for events to be drained."""
        cdef Py_ssize_t filled
        while not self.detector.turns.n_events:
            filled = self.framer.state.filled
            filled += self.converter.pull(pcm, self.framer.samples + filled, self.framer.capacity - filled)
            self.framer.state.filled = filled
            if filled < self.framer.capacity:
                # Lanes would idle in a part batch, so it is analysed only if a decision waits on it.
                if self.framer.ready() >= self.detector.wanted():
                    self.detect()
                return True
            self.detect()
        return False

    cdef list feed(self, array):
        cdef Py_buffer view
        cdef Pcm pcm
        cdef bint finite, complete
        cdef list events = []
        if not self.converter.borrow(array, &view, &pcm):
            return None
        try:
            with nogil:
                finite = self.converter.is_finite(&pcm)
                complete = finite and self.advance(&pcm)
            require_finite(finite, "samples")
            while self.detector.turns.n_events:
                events += self.detector.turns.drain()
                if not complete:
                    with nogil:
                        complete = self.advance(&pcm)
            return events
        finally:
            PyBuffer_Release(&view)

    cdef int enter(self) except -1:
        if self.busy:
            raise RuntimeError("this stream is in use by another thread; give each thread its own")
        self.busy = True
        return 0

    def is_sound(self):
        cdef Stage stage
        for stage in self.stages.values():
            if not stage.is_sound():
                return False
        return True

    def snapshot(self):
        self.enter()
        try:
            return {name: stage.snapshot() for name, stage in self.stages.items()}
        finally:
            self.busy = False

    def push(self, array):
        """Raw events; or None, with nothing taken, if the array must be tidied first."""
        self.enter()
        try:
            return self.feed(array)
        finally:
            self.busy = False

    def finish(self):
        self.enter()
        try:
            silence = self.converter.tail()
            events = self.feed(silence)
            self.converter.mixer.state.n_samples -= len(silence)
            self.detect()
            return events + self.detector.turns.drain() + self.detector.finish()
        finally:
            self.busy = False
