"""A detector's decisions as events. It bridges short pauses, drops short noises, and cuts the rest where it is told.

Time counts the detector's ticks. Each tick is first heard, and some time later committed, which makes its events.
"""

from libc.math cimport llrint
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

cimport packs
from arena cimport Arena, take, take_floats
from interface cimport CHANGE, SILENCE, SPEECH_END, SPEECH_START, TURN, Content, Kind
from packs cimport Pack


cdef enum:
    BACKLOG = 16  # events that may wait before a stream stops to have them drained
    LONGEST_TURN = 55  # seconds, so that a monologue is still reported every minute


cdef struct Mark:  # an event, before the stream's clock dates it
    Kind kind
    int64_t start, end, speaker
    int64_t frames_heard
    float confidence
    Content content
    bint at_end  # decided by the end of the stream


cdef struct Turns:
    Py_ssize_t reach  # the most ticks that may be heard and not committed
    Py_ssize_t min_pause, min_speech, max_turn
    uint8_t* active  # a ring over those ticks: whether each holds speech
    int64_t heard, committed, frames_heard
    int64_t turn_start, turn_end  # no turn is open while they are equal
    int64_t speaker
    float confidence
    bint speaking, anyone_spoke, change_pending, at_end
    Mark* marks
    Py_ssize_t capacity, n_marks, n_taken
    const float* attachment  # the voices behind a label, which are copied with each change and turn
    float* attachments
    Py_ssize_t attachment_size


cdef inline Py_ssize_t in_ticks(double ticks) noexcept nogil:
    return max(1, llrint(ticks))


cdef inline void init(
    Turns* self, Arena* arena, Py_ssize_t reach, Py_ssize_t min_pause, Py_ssize_t min_speech, Py_ssize_t max_turn
) noexcept nogil:
    self.reach, self.min_pause, self.min_speech, self.max_turn = reach, min_pause, min_speech, max_turn
    # A tick gives at most four events, and a batch of frames or the end commits at most reach + 32 ticks.
    self.capacity = BACKLOG + 4 * (reach + 32)
    self.active = <uint8_t*>take(arena, reach)
    self.marks = <Mark*>take(arena, <int64_t>self.capacity * sizeof(Mark))


cdef inline void attach(Turns* self, Arena* arena, const float* attachment, Py_ssize_t size) noexcept nogil:
    self.attachment, self.attachment_size = attachment, size
    self.attachments = take_floats(arena, self.capacity * size)


cdef inline void exchange(Turns* self, Pack* pack) noexcept nogil:
    cdef Py_ssize_t i
    packs.stage(pack, "turns")
    packs.counter(pack, "frames_heard", &self.frames_heard)
    packs.integer(pack, "heard", &self.heard, 0, self.frames_heard)
    packs.integer(pack, "committed", &self.committed, max(0, self.heard - self.reach), self.heard)
    packs.integer(pack, "turn_end", &self.turn_end, 0, self.committed)
    packs.integer(pack, "turn_start", &self.turn_start, 0, self.turn_end)
    packs.counter(pack, "speaker", &self.speaker)
    packs.single(pack, "confidence", &self.confidence, 0, 1)
    packs.flag(pack, "speaking", &self.speaking)
    packs.flag(pack, "anyone_spoke", &self.anyone_spoke)
    packs.flag(pack, "change_pending", &self.change_pending)
    packs.array(pack, "active", "u1", self.active, self.reach)
    for i in range(self.reach):
        packs.require(pack, self.active[i] <= 1, "its speech flags are not 0 or 1")


cdef inline bint has_room(const Turns* self) noexcept nogil:
    return self.n_marks < BACKLOG


cdef inline bint is_waiting(const Turns* self) noexcept nogil:
    return self.n_taken < self.n_marks


cdef inline const Mark* next_mark(Turns* self) noexcept nogil:
    """The oldest waiting event, or NULL."""
    if not is_waiting(self):
        self.n_taken = self.n_marks = 0
        return NULL
    self.n_taken += 1
    return &self.marks[self.n_taken - 1]


cdef inline const float* attached(const Turns* self) noexcept nogil:
    """What came with the event taken last."""
    return self.attachments + (self.n_taken - 1) * self.attachment_size


cdef inline void emit(Turns* self, Kind kind, int64_t start, int64_t end, Content content) noexcept nogil:
    if self.n_marks == self.capacity:
        return
    if self.attachment_size and (kind == CHANGE or kind == TURN):
        memcpy(
            self.attachments + self.n_marks * self.attachment_size, self.attachment,
            self.attachment_size * sizeof(float),
        )
    self.marks[self.n_marks] = Mark(
        kind, start, end, self.speaker, self.frames_heard, self.confidence, content, self.at_end
    )
    self.n_marks += 1


cdef inline void hear(Turns* self, bint active) noexcept nogil:
    self.active[self.heard % self.reach] = active
    self.heard += 1


cdef inline bint is_active(const Turns* self, int64_t tick) noexcept nogil:
    return self.active[(tick + self.reach) % self.reach]


cdef inline Py_ssize_t active_ahead(const Turns* self, Py_ssize_t n_ticks) noexcept nogil:
    cdef Py_ssize_t _, count = 0, place = self.committed % self.reach
    for _ in range(min(<int64_t>n_ticks, self.heard - self.committed)):
        count += self.active[place]
        place = place + 1 if place + 1 < self.reach else 0
    return count


cdef inline bint is_open(const Turns* self) noexcept nogil:
    return self.turn_end > self.turn_start


cdef inline bint closing(const Turns* self) noexcept nogil:
    """Whether committing the next tick closes a turn: the last chance to settle `speaker`."""
    if not self.speaking:
        return False
    if is_active(self, self.committed):
        return is_open(self) and self.committed - self.turn_start >= self.max_turn
    return self.turn_end == self.committed and not active_ahead(self, self.min_pause)


cdef inline void close(Turns* self) noexcept nogil:
    if is_open(self):
        emit(self, TURN, self.turn_start, self.turn_end, SILENCE)
    self.turn_start = self.turn_end


cdef inline void change(Turns* self, float confidence, int64_t speaker) noexcept nogil:
    """`speaker` takes over from the next speech that is committed."""
    close(self)
    self.change_pending = self.anyone_spoke
    self.confidence, self.speaker = confidence, speaker


cdef inline void stop(Turns* self) noexcept nogil:
    close(self)
    if self.speaking:
        emit(self, SPEECH_END, self.turn_end, self.turn_end, SILENCE)
    self.speaking = False


cdef inline void commit(Turns* self) noexcept nogil:
    cdef int64_t tick = self.committed
    if is_active(self, tick) and (self.speaking or active_ahead(self, 2 * self.min_speech) >= self.min_speech):
        if closing(self):
            close(self)
        if not self.speaking:
            emit(self, SPEECH_START, tick, tick, SILENCE)
        if self.change_pending:
            emit(self, CHANGE, tick, tick, SILENCE)
        if not is_open(self):
            self.turn_start = tick
        self.turn_end = tick + 1
        self.speaking = self.anyone_spoke = True
        self.change_pending = False
    elif closing(self):
        stop(self)
    self.committed += 1
