"""What all streams share: a detector, the clock that dates its events, and an end."""

from libc.stdint cimport int64_t

from ubmfast cimport capi


cdef enum Phase:
    OPEN, ENDING, ENDED


cdef class Stream:
    cdef Detector detector
    cdef readonly dict stages
    cdef Phase phase
    cdef bint busy
    cdef double rate  # with `hop`, frame i starts at i * hop / rate seconds
    cdef int64_t hop

    def __init__(self, Detector detector not None, dict inputs, double rate, int64_t hop):
        self.detector, self.rate, self.hop = detector, rate, hop
        self.stages = {**inputs, "detector": detector, **detector.stages}

    cdef double now(self) noexcept nogil:
        """The seconds pushed so far."""
        return 0

    cdef double time_to_hear(self, int64_t n_frames) noexcept nogil:
        """The seconds that must be pushed to make this many frames."""
        return 0

    cdef bint catch_up(self) noexcept nogil:
        """Work on input that is taken but not yet heard. Returns False if it stops early, for events to be drained."""
        return True

    cdef void end(self) noexcept nogil:
        if self.phase == OPEN:
            self.phase = ENDING

    cdef void work(self) noexcept nogil:
        """Do what waited for room among the events."""
        if self.phase != ENDED and self.catch_up() and self.phase == ENDING and self.detector.turns.has_room():
            self.detector.turns.at_end = True
            self.detector.flush()
            self.detector.turns.stop()
            self.phase = ENDED

    cdef bint next_event(self, capi.Event* event) noexcept nogil:
        cdef const Mark* mark = self.detector.turns.take()
        if mark == NULL:
            self.work()
            mark = self.detector.turns.take()
        if mark == NULL:
            return False
        cdef double now = self.now()
        cdef int64_t tick = self.hop * self.detector.frames_per_tick
        event.kind, event.speaker, event.confidence = mark.kind, mark.speaker, mark.confidence
        event.start, event.end = min(now, mark.start * tick / self.rate), min(now, mark.end * tick / self.rate)
        event.decided_at = now if mark.at_end else min(now, self.time_to_hear(mark.frames_heard))
        return True

    cdef int drain(self, list events) except -1:
        """Add (kind, start, end, speaker, confidence, decided_at, attachment) for each waiting event."""
        cdef capi.Event event
        while self.next_event(&event):
            events.append((
                event.kind, event.start, event.end, event.speaker, event.confidence, event.decided_at,
                self.detector.turns.attached(),
            ))
        return 0

    cdef int enter(self) except -1:
        if self.busy:
            raise RuntimeError("this stream is in use by another thread, or open in C; give each thread its own")
        self.busy = True
        return 0

    cdef int require_open(self) except -1:
        if self.phase != OPEN:
            raise ValueError("this stream is finished; call reset() to start another")
        return 0

    @property
    def time(self):
        return self.now()

    @property
    def finished(self):
        return self.phase != OPEN

    def record(self):
        """Keep a trace from now on, and return it."""
        self.detector.trace = Trace(self.hop / self.rate)
        return self.detector.trace

    def time_stages(self):
        """Run a stopwatch from now on, and return it."""
        self.detector.stopwatch = Stopwatch()
        return self.detector.stopwatch

    def finish(self):
        """The raw events that were still open."""
        events = []
        self.enter()
        try:
            self.end()
            with nogil:
                self.work()
            self.drain(events)
            return events
        finally:
            self.busy = False

    def snapshot(self):
        self.enter()
        try:
            if self.detector.turns.n_marks > self.detector.turns.n_taken or self.phase == ENDING:
                raise RuntimeError("events are waiting, and would be lost; drain them first")
            return {name: stage.snapshot() for name, stage in self.stages.items()}
        finally:
            self.busy = False

    def resume(self, bint finished):
        """Go on from stages that were restored. Returns whether their counters are sound."""
        cdef Stage stage
        self.phase = ENDED if finished else OPEN
        for stage in self.stages.values():
            if not stage.is_sound():
                return False
        return True
