"""Grouping voices into speakers. The two likest groups are joined, again and again, while they clear their bar.

No fixed threshold suits every recording, so each pair has a bar of its own. It is higher where a group's members are
very alike, as on one microphone or line, and where the two groups take turns, as people in conversation do. It is
lower where little of one was heard, because the likeness is then a rough guess, unless a second witness disagrees: in
`precise` that is the encoder, which has heard all of the pieces that the voice model heard excerpts of.
"""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int64_t

from arena cimport Arena, take, take_floats


cdef extern from *:
    const float TURN_TAKING "0.1f"  # added to the bar of groups that follow each other as often as chance would have it
    const float DISSENT "1.f"  # added for each unit of the witness's, in so far as the likeness is noise
    const float USUAL_WEIGHT "10.f"  # the say of the usual coherence in a group's own, in pairs of seconds
    const float SHORT_EASE "0.25f"  # keeps the bar of a very short voice finite


cdef struct Rule:
    float noise  # the length at which a sum is half noise
    float same  # the bar for two groups that were heard at length
    float slack  # taken off that, over the length of the shorter
    float coherence  # the usual cosine between two members of a group


cdef struct Group:
    # The caller gives these, for each voice:
    float mass, squares  # the sums of its members' lengths, and of their squares
    float count  # of its members
    float crowding
    # What grouping finds:
    float size, vagueness, tightness
    Py_ssize_t leader  # the voice that stands for its group
    Py_ssize_t partner  # the group that it would best join, or -1 if that must be found again
    float merit  # of that joining; without a partner, no joining is better


cdef struct Grouping:
    Py_ssize_t n, n_groups
    float* dots  # (n, n) between the voices' sums
    float* handovers  # (n, n), symmetric: how often one followed the other
    float* dissents  # (n, n) how far the witness's likeness falls short of doubtful, times both masses
    Group* groups
    Rule rule
    bint forced  # whether there are too many groups, so that bars no longer count


cdef inline void init(Grouping* self, Arena* arena, int64_t capacity, Rule rule) noexcept nogil:
    self.dots, self.handovers = take_floats(arena, capacity * capacity), take_floats(arena, capacity * capacity)
    self.dissents = take_floats(arena, capacity * capacity)
    self.groups, self.rule = <Group*>take(arena, capacity * sizeof(Group)), rule


cdef inline void measure(Grouping* self, Py_ssize_t a) noexcept nogil:
    cdef Group* group = &self.groups[a]
    cdef float square = max(self.dots[a * self.n + a], <float>1e-12)
    cdef float agreement = max(square - group.squares + USUAL_WEIGHT * self.rule.coherence, <float>0)
    group.size = sqrtf(square)
    group.vagueness = sqrtf(1 + self.rule.noise / group.size)
    group.tightness = sqrtf(agreement / (max(group.mass * group.mass - group.squares, <float>0) + USUAL_WEIGHT))


cdef inline float bar(const Grouping* self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef const Group* one = &self.groups[a]
    cdef const Group* other = &self.groups[b]
    cdef float between = self.handovers[a * self.n + b], count = one.count + other.count
    cdef float within = (self.handovers[a * self.n + a] + self.handovers[b * self.n + b]) / 2
    cdef float by_chance = (between + within) * 2 * one.count * other.count / (count * (count - 1))
    cdef float shorter = min(one.size, other.size)
    cdef float dissent = max(self.dissents[a * self.n + b], <float>0) / (one.mass * other.mass + <float>1e-12)
    return (
        self.rule.same + max(one.tightness, other.tightness) - sqrtf(self.rule.coherence)
        + TURN_TAKING * ((between + <float>0.5) / (by_chance + 1) - <float>0.5)
        - self.rule.slack / (shorter + SHORT_EASE) + DISSENT * dissent * self.rule.noise / (shorter + self.rule.noise)
    )


cdef inline void consider(Grouping* self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """Make `b` the partner of `a`, if it is the best so far."""
    cdef Group* one = &self.groups[a]
    cdef const Group* other = &self.groups[b]
    cdef float merit, dot = self.dots[a * self.n + b]
    if self.forced:  # how much of their length is lost, so that a stray piece goes before a real speaker
        merit = sqrtf(max(one.size * one.size + other.size * other.size + 2 * dot, <float>0)) - one.size - other.size
    else:
        merit = (dot / (one.size * other.size) - one.crowding - other.crowding) * one.vagueness * other.vagueness
    if merit > one.merit and (self.forced or merit > bar(self, a, b)):
        one.partner, one.merit = b, merit


cdef inline void find_partner(Grouping* self, Py_ssize_t a) noexcept nogil:
    cdef Py_ssize_t b
    self.groups[a].partner, self.groups[a].merit = -1, -INFINITY
    for b in range(self.n):
        if b != a and self.groups[b].leader == b:
            consider(self, a, b)


cdef inline void pool(float* matrix, Py_ssize_t n, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        matrix[kept * n + i] += matrix[gone * n + i]
    for i in range(n):
        matrix[i * n + kept] += matrix[i * n + gone]


cdef inline void join(Grouping* self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
    cdef Group* one = &self.groups[kept]
    cdef const Group* other = &self.groups[gone]
    cdef Py_ssize_t i
    one.crowding = (one.crowding * one.size + other.crowding * other.size) / (one.size + other.size)
    one.mass, one.squares, one.count = one.mass + other.mass, one.squares + other.squares, one.count + other.count
    pool(self.dots, self.n, kept, gone)
    pool(self.handovers, self.n, kept, gone)
    pool(self.dissents, self.n, kept, gone)
    measure(self, kept)
    self.n_groups -= 1
    for i in range(self.n):
        if self.groups[i].leader == gone:
            self.groups[i].leader = kept
        elif self.groups[i].leader == i and i != kept:
            if self.groups[i].partner == kept or self.groups[i].partner == gone:
                self.groups[i].partner = -1
            consider(self, i, kept)
    find_partner(self, kept)


cdef inline void join_down_to(Grouping* self, Py_ssize_t least) noexcept nogil:
    """A partner is sought again only when its old merit leads, which keeps the work near n squared."""
    cdef Py_ssize_t a, best
    for a in range(self.n):
        self.groups[a].partner, self.groups[a].merit = -1, INFINITY
    while self.n_groups > least:
        best = self.groups[0].leader
        for a in range(self.n):
            if self.groups[a].leader == a and self.groups[a].merit > self.groups[best].merit:
                best = a
        if self.groups[best].merit == -INFINITY:
            return
        if self.groups[best].partner < 0:
            find_partner(self, best)
        else:
            join(self, best, self.groups[best].partner)


cdef inline void group(Grouping* self, Py_ssize_t most) noexcept nogil:
    """Give each of the `n` voices its leader. The matrices are used up."""
    cdef Py_ssize_t a
    self.n_groups, self.forced = self.n, False
    for a in range(self.n):
        self.groups[a].leader = a
        measure(self, a)
    join_down_to(self, 1)
    self.forced = True
    join_down_to(self, most)
