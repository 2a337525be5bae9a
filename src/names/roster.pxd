"""Who has spoken in a stream: their voiceprints, and the names that a bank gives them.

Each is known by a key: the number of a label, or the negative hash of a name. The least recent are forgotten first.
"""

from libc.stdint cimport int64_t
from libc.string cimport memmove, memset

cimport packs
from arena cimport Arena, take, take_floats
from finite cimport FOREVER
from names cimport bank
from names.bank cimport Bank, Match, Voices, index_of
from names.likeness cimport VoiceSpace, size_of, terms_of
from packs cimport Pack


cdef enum:
    REMEMBERED = 256  # speakers; twice as many as the tracker tells apart
    NOBODY = -1
    PAST_SECONDS = 6  # the most say that a label's earlier turns have in naming a new one


cdef struct Roster:
    const VoiceSpace* space
    const Bank* bank  # or NULL
    int64_t n_turns
    Voices voices  # by the key that their turns showed
    double* seconds
    int64_t* last_turns
    Py_ssize_t n_labels
    int64_t* labels
    int64_t* shown_as  # the key that each label showed last,
    int64_t* last_shown  # and in which turn
    int64_t* pinned  # whether the user gave that name, which then stands
    int64_t run_key  # all turns between two changes show the same
    float* evidence


cdef inline void init(Roster* self, Arena* arena, const VoiceSpace* space) noexcept nogil:
    self.space, self.run_key, self.evidence = space, NOBODY, take_floats(arena, space.width)
    bank.reserve(&self.voices, arena, REMEMBERED, space.width)
    self.seconds = <double*>take(arena, REMEMBERED * sizeof(double))
    self.last_turns = <int64_t*>take(arena, REMEMBERED * sizeof(int64_t))
    self.labels = <int64_t*>take(arena, REMEMBERED * sizeof(int64_t))
    self.shown_as = <int64_t*>take(arena, REMEMBERED * sizeof(int64_t))
    self.last_shown = <int64_t*>take(arena, REMEMBERED * sizeof(int64_t))
    self.pinned = <int64_t*>take(arena, REMEMBERED * sizeof(int64_t))


cdef inline float* sum_at(const Roster* self, Py_ssize_t slot) noexcept nogil:
    return self.voices.sums + slot * self.space.width


cdef inline void exchange(Roster* self, Pack* pack) noexcept nogil:
    cdef Py_ssize_t slot
    packs.stage(pack, "roster")
    packs.counter(pack, "n_turns", &self.n_turns)
    packs.integer(pack, "run_key", &self.run_key, -2 - (1LL << 62), FOREVER)
    if not pack.writing:
        self.voices.n = packs.extent(pack, "keys", 0, 0, REMEMBERED)
        self.n_labels = packs.extent(pack, "labels", 0, 0, REMEMBERED)
    packs.array(pack, "keys", "i8", self.voices.keys, self.voices.n)
    packs.floats(pack, "sums", self.voices.sums, self.voices.n * self.space.width, 1e12)
    packs.array(pack, "seconds", "f8", self.seconds, self.voices.n)
    packs.counters(pack, "last_turns", self.last_turns, self.voices.n, self.n_turns)
    packs.counters(pack, "labels", self.labels, self.n_labels, FOREVER)
    packs.array(pack, "shown_as", "i8", self.shown_as, self.n_labels)
    packs.counters(pack, "last_shown", self.last_shown, self.n_labels, self.n_turns)
    packs.counters(pack, "pinned", self.pinned, self.n_labels, 1)
    for slot in range(0 if pack.writing else self.voices.n):
        packs.require(pack, 0 <= self.seconds[slot] < 1e12, "its voiceprints are not valid")
        self.voices.terms[slot] = terms_of(self.space, sum_at(self, slot))
    set_bank(self, self.bank)


cdef inline Py_ssize_t in_bank(const Roster* self, int64_t key) noexcept nogil:
    """The index of a key's name, or -1."""
    return index_of(self.bank.voices.keys, self.bank.voices.n, key) if self.bank != NULL and key < 0 else -1


cdef inline const char* name_of(const Roster* self, int64_t key) noexcept nogil:
    cdef Py_ssize_t index = in_bank(self, key)
    return self.bank.names[index] if index >= 0 else NULL


cdef inline void drop(Roster* self, Py_ssize_t slot) noexcept nogil:
    self.voices.n -= 1
    cdef Py_ssize_t last = self.voices.n
    memmove(sum_at(self, slot), sum_at(self, last), self.space.width * sizeof(float))
    self.voices.keys[slot], self.voices.terms[slot] = self.voices.keys[last], self.voices.terms[last]
    self.seconds[slot], self.last_turns[slot] = self.seconds[last], self.last_turns[last]


cdef inline void set_bank(Roster* self, const Bank* names) noexcept nogil:
    """A name that the bank lacks is dropped with its voiceprint, so that one who is forgotten is not saved again."""
    cdef Py_ssize_t slot
    if self.bank != NULL and self.bank != names and self.run_key >= 0:  # so that a new name counts at once
        self.run_key = NOBODY
    self.bank = names
    if names == NULL:
        return
    if self.run_key < 0 and in_bank(self, self.run_key) < 0:
        self.run_key = NOBODY
    for slot in range(self.voices.n - 1, -1, -1):
        if self.voices.keys[slot] < 0 and in_bank(self, self.voices.keys[slot]) < 0:
            drop(self, slot)
    for slot in range(self.n_labels):
        if self.shown_as[slot] < 0 and in_bank(self, self.shown_as[slot]) < 0:
            self.shown_as[slot], self.pinned[slot] = self.labels[slot], False


cdef inline Py_ssize_t make_room(Py_ssize_t* n, const int64_t* last_uses) noexcept nogil:
    """A new slot, or else the one used longest ago."""
    cdef Py_ssize_t slot, oldest = 0
    if n[0] < REMEMBERED:
        n[0] += 1
        return n[0] - 1
    for slot in range(REMEMBERED):
        if last_uses[slot] < last_uses[oldest]:
            oldest = slot
    return oldest


cdef inline int64_t recognise(Roster* self, int64_t label, const float* judged) noexcept nogil:
    """The key to show for a label, from the voice that it rests on and a little of its past."""
    if self.bank == NULL:
        return label
    cdef Py_ssize_t d, slot = index_of(self.labels, self.n_labels, label)
    if slot >= 0 and self.pinned[slot]:
        return self.shown_as[slot]
    cdef Py_ssize_t own = index_of(self.voices.keys, self.voices.n, self.shown_as[slot] if slot >= 0 else label)
    cdef float gain = min(<float>1, PAST_SECONDS / size_of(self.space, sum_at(self, own))) if own >= 0 else 0
    for d in range(self.space.width):
        self.evidence[d] = judged[d] + gain * sum_at(self, max(own, 0))[d]
    cdef Match found = bank.match(self.bank, self.evidence, self.space.threshold, &self.voices, own)
    return self.bank.voices.keys[found.index] if found.named else label


cdef inline int64_t change(Roster* self, int64_t label, const float* judged) noexcept nogil:
    """The first guess at a new run's speaker."""
    self.run_key = NOBODY
    return recognise(self, label, judged)


cdef inline Py_ssize_t show(Roster* self, int64_t label, int64_t key) noexcept nogil:
    cdef Py_ssize_t slot = index_of(self.labels, self.n_labels, label)
    if slot < 0:
        slot = make_room(&self.n_labels, self.last_shown)
        self.pinned[slot] = False
    self.labels[slot], self.shown_as[slot], self.last_shown[slot] = label, key, self.n_turns
    return slot


cdef inline void add_voice(Roster* self, int64_t key, const float* voice, double seconds) noexcept nogil:
    cdef Py_ssize_t d, slot = index_of(self.voices.keys, self.voices.n, key)
    if slot < 0:
        slot = make_room(&self.voices.n, self.last_turns)
        memset(sum_at(self, slot), 0, self.space.width * sizeof(float))
        self.voices.keys[slot], self.seconds[slot] = key, 0
    for d in range(self.space.width):
        sum_at(self, slot)[d] += voice[d]
    self.voices.terms[slot] = terms_of(self.space, sum_at(self, slot))
    self.seconds[slot], self.last_turns[slot] = self.seconds[slot] + seconds, self.n_turns


cdef inline int64_t last_shown_as(const Roster* self, int64_t label) noexcept nogil:
    cdef Py_ssize_t slot = index_of(self.labels, self.n_labels, label)
    return self.shown_as[slot] if slot >= 0 else label


cdef inline int64_t run_speaker(Roster* self, int64_t label, const float* judged) noexcept nogil:
    return recognise(self, label, judged) if self.bank == NULL or self.run_key == NOBODY else self.run_key


cdef inline int64_t turn(
    Roster* self, int64_t label, const float* voice, const float* judged, double seconds
) noexcept nogil:
    """A turn's speaker, whose voiceprint takes in the turn's own `voice`."""
    self.run_key = run_speaker(self, label, judged)
    self.n_turns += 1
    add_voice(self, self.run_key, voice, seconds)
    show(self, label, self.run_key)
    return self.run_key


cdef inline void rename(Roster* self, int64_t old, int64_t name) noexcept nogil:
    """Whoever was shown by the key `old` has this name from now on."""
    cdef Py_ssize_t slot = index_of(self.voices.keys, self.voices.n, old)
    cdef double seconds
    if slot >= 0:
        seconds = self.seconds[slot]
        memmove(self.evidence, sum_at(self, slot), self.space.width * sizeof(float))
        drop(self, slot)
        add_voice(self, name, self.evidence, seconds)
    if old >= 0:
        self.pinned[show(self, old, name)] = True
    for slot in range(self.n_labels):
        if self.shown_as[slot] == old:
            self.shown_as[slot], self.pinned[slot] = name, True
    if self.run_key == old:
        self.run_key = name
