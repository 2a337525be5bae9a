"""A detector's decisions as events. Time counts the detector's ticks."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from ubmfast cimport capi


cdef enum:
    BACKLOG = 16  # events that may wait before a stream stops to have them drained


cdef struct Mark:  # an event, before the stream's clock dates it
    capi.Kind kind
    int64_t start, end, speaker
    int64_t frames_heard
    float confidence
    bint at_end  # decided by the end of the stream


cdef struct TurnsState:
    int64_t heard, committed  # ticks between the two are the lookahead
    int64_t turn_start, turn_end  # no turn is open while they are equal
    int64_t speaker
    int64_t frames_heard
    bint speaking, anyone_spoke, change_pending
    float confidence


@cython.final
cdef class Turns(Stage):
    """Bridges short pauses, drops short noises, and cuts the rest where the detector says."""

    cdef public TurnsState state
    cdef Py_ssize_t reach, min_pause, min_speech, max_turn
    cdef uint8_t* active  # a ring over the lookahead
    cdef Mark* marks
    cdef Py_ssize_t n_marks, n_taken
    cdef bint at_end
    cdef const char* attachment  # whatever the detector wants copied with each event
    cdef char* attachments
    cdef Py_ssize_t attachment_size

    def __init__(self, Py_ssize_t reach, Py_ssize_t min_pause, Py_ssize_t min_speech, Py_ssize_t max_turn):
        """`reach` is the most ticks that may be heard and not committed."""
        self.reach, self.min_pause, self.min_speech, self.max_turn = reach, min_pause, min_speech, max_turn
        self.active = <uint8_t*>self.remember("active", reach, np.uint8)
        self.marks = <Mark*>self.reserve(self.capacity() * sizeof(Mark))

    cdef bint is_sound(self):
        return (
            0 <= self.state.turn_start <= self.state.turn_end <= self.state.committed <= self.state.heard < FOREVER
            and self.state.heard - self.state.committed <= self.reach
            and 0 <= self.state.speaker < FOREVER and self.state.heard <= self.state.frames_heard < FOREVER
        )

    cdef attach(self, const void* attachment, Py_ssize_t size):
        self.attachment, self.attachment_size = <const char*>attachment, size
        self.attachments = <char*>self.reserve(self.capacity() * size)

    cdef Py_ssize_t capacity(self):
        """A tick gives at most three events, and a batch of frames or the end commits at most reach + 32 ticks."""
        return BACKLOG + 3 * (self.reach + 32)

    cdef inline bint has_room(self) noexcept nogil:
        return self.n_marks < BACKLOG

    cdef const Mark* take(self) noexcept nogil:
        """The oldest waiting event, or NULL."""
        if self.n_taken == self.n_marks:
            self.n_taken = self.n_marks = 0
            return NULL
        self.n_taken += 1
        return &self.marks[self.n_taken - 1]

    cdef bytes attached(self):
        """What came with the event taken last."""
        cdef Py_ssize_t size = self.attachment_size
        return self.attachments[(self.n_taken - 1) * size:self.n_taken * size] if size else b""

    cdef void emit(self, capi.Kind kind, int64_t start, int64_t end) noexcept nogil:
        if self.attachment_size:
            memcpy(self.attachments + self.n_marks * self.attachment_size, self.attachment, self.attachment_size)
        self.marks[self.n_marks] = Mark(
            kind, start, end, self.state.speaker, self.state.frames_heard, self.state.confidence, self.at_end
        )
        self.n_marks += 1

    cdef void hear(self, bint active) noexcept nogil:
        self.active[self.state.heard % self.reach] = active
        self.state.heard += 1

    cdef bint last_heard(self) noexcept nogil:
        return self.active[(self.state.heard + self.reach - 1) % self.reach]

    cdef Py_ssize_t active_ahead(self, Py_ssize_t n_ticks) noexcept nogil:
        cdef int64_t tick
        cdef Py_ssize_t count = 0
        for tick in range(self.state.committed, min(self.state.committed + n_ticks, self.state.heard)):
            count += self.active[tick % self.reach]
        return count

    cdef bint voiced(self) noexcept nogil:
        """Whether the next tick to commit holds speech."""
        if not self.active[self.state.committed % self.reach]:
            return False
        return self.state.speaking or self.active_ahead(2 * self.min_speech) >= self.min_speech

    cdef bint closing(self) noexcept nogil:
        """Whether committing the next tick closes a turn: the last chance to settle `state.speaker`."""
        if not self.state.speaking:
            return False
        if self.active[self.state.committed % self.reach]:
            return self.is_open() and self.state.committed - self.state.turn_start >= self.max_turn
        return self.state.turn_end == self.state.committed and not self.active_ahead(self.min_pause)

    cdef bint is_open(self) noexcept nogil:
        return self.state.turn_end > self.state.turn_start

    cdef void close(self) noexcept nogil:
        if self.is_open():
            self.emit(capi.TURN, self.state.turn_start, self.state.turn_end)
        self.state.turn_start = self.state.turn_end

    cdef void change(self, float confidence, int64_t speaker) noexcept nogil:
        """`speaker` takes over from the next speech that is committed."""
        self.close()
        self.state.change_pending = self.state.anyone_spoke
        self.state.confidence, self.state.speaker = confidence, speaker

    cdef void stop(self) noexcept nogil:
        self.close()
        if self.state.speaking:
            self.emit(capi.SPEECH_END, self.state.turn_end, self.state.turn_end)
        self.state.speaking = False

    cdef void commit(self) noexcept nogil:
        cdef int64_t tick = self.state.committed
        if not self.voiced():
            if self.closing():
                self.stop()
        else:
            if self.closing():
                self.close()
            if not self.state.speaking:
                self.emit(capi.SPEECH_START, tick, tick)
            if self.state.change_pending:
                self.emit(capi.CHANGE, tick, tick)
            if not self.is_open():
                self.state.turn_start = tick
            self.state.turn_end = tick + 1
            self.state.speaking = self.state.anyone_spoke = True
            self.state.change_pending = False
        self.state.committed += 1
