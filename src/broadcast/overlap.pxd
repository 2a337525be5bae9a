"""A second voice under a turn. The encoder says when; it is taken to be whoever speaks nearest before or after.

So a stretch in the second half of a turn waits for the next turn, or for speech to stop.
"""

from libc.stdint cimport int64_t, uint8_t

cimport packs
from arena cimport Arena, take
from finite cimport FOREVER
from interface cimport OVERLAP, SILENCE
from packs cimport Pack
from stream cimport turns
from stream.turns cimport Turns


cdef enum:
    MOST_STRETCHES = 32  # that wait; any more are left out
    SHORTEST_STRETCH = 5  # ticks
    LONGEST_LAPSE = 5  # ticks within one stretch
    NO_ONE = -1


cdef struct Overlaps:
    uint8_t* doubled  # a ring like the turns' own: whether each tick holds two voices
    Py_ssize_t n
    int64_t n_late  # the first so many are left from the last turn
    int64_t starts[MOST_STRETCHES]
    int64_t ends[MOST_STRETCHES]
    int64_t speaker, other  # of the last turn, and of the last one that was someone else's


cdef inline void init(Overlaps* self, Arena* arena, const Turns* output) noexcept nogil:
    self.doubled, self.speaker, self.other = <uint8_t*>take(arena, output.reach), NO_ONE, NO_ONE


cdef inline void exchange(Overlaps* self, Pack* pack, const Turns* output) noexcept nogil:
    packs.stage(pack, "overlaps")
    if not pack.writing:
        if not packs.has(pack, "n_late"):  # the state is of a stream that did not report them
            return
        self.n = packs.extent(pack, "starts", 0, 0, MOST_STRETCHES)
    packs.counters(pack, "starts", self.starts, self.n, output.committed)
    packs.counters(pack, "ends", self.ends, self.n, output.committed)
    packs.integer(pack, "n_late", &self.n_late, 0, self.n)
    packs.integer(pack, "speaker", &self.speaker, NO_ONE, FOREVER)
    packs.integer(pack, "other", &self.other, NO_ONE, FOREVER)
    packs.array(pack, "doubled", "u1", self.doubled, output.reach)


cdef inline void hear(Overlaps* self, const Turns* output, bint doubled) noexcept nogil:
    """Before the turns hear the tick."""
    self.doubled[output.heard % output.reach] = doubled


cdef inline void report(Overlaps* self, Turns* output, Py_ssize_t count, int64_t second) noexcept nogil:
    """Give the first stretches to this speaker, or drop them if there is none."""
    cdef Py_ssize_t i
    cdef int64_t first = output.speaker
    output.speaker = second
    for i in range(count if second != NO_ONE else 0):
        if self.ends[i] - self.starts[i] >= SHORTEST_STRETCH:
            turns.emit(output, OVERLAP, self.starts[i], self.ends[i], SILENCE)
    output.speaker, self.n, self.n_late = first, self.n - count, 0
    for i in range(self.n):
        self.starts[i], self.ends[i] = self.starts[count + i], self.ends[count + i]


cdef inline void review(Overlaps* self, Turns* output) noexcept nogil:
    """After the turns commit a tick."""
    cdef int64_t tick = output.committed - 1
    if not output.speaking:
        report(self, output, self.n, self.other)
    elif output.turn_end == output.committed and self.doubled[tick % output.reach]:
        if self.n > self.n_late and tick - self.ends[self.n - 1] <= LONGEST_LAPSE:
            self.ends[self.n - 1] = tick + 1
        elif self.n < MOST_STRETCHES:
            self.starts[self.n], self.ends[self.n] = tick, tick + 1
            self.n += 1


cdef inline void follow_turn(Overlaps* self, Turns* output, int64_t start, int64_t end) noexcept nogil:
    """After a turn has closed."""
    cdef Py_ssize_t n_early = 0
    report(self, output, self.n_late, output.speaker if output.speaker != self.speaker else self.other)
    if output.speaker != self.speaker:
        self.speaker, self.other = output.speaker, self.speaker
    while n_early < self.n and self.starts[n_early] - start < end - self.ends[n_early]:
        n_early += 1
    report(self, output, n_early, self.other)
    self.n_late = self.n
