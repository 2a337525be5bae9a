"""The bounded memory of the excerpts that the voice model has heard, and of the speakers that they make.

All of them are grouped afresh after each answer. So two people who were taken for one are parted once there is
enough of each, and one who was taken for two is joined, and either way the later turns get the right label.
"""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

cimport packs
from arena cimport Arena, take, take_floats
from broadcast.voices cimport VOICE, absorb, copy
from finite cimport FOREVER, LARGEST
from kernels cimport grouping
from kernels.grouping cimport Group, Grouping, Rule
from names.likeness cimport Terms, VoiceSpace, likeness, terms_of
from packs cimport Pack
from simd cimport dot_product


cdef enum:
    CAPACITY = 192
    MOST_SPEAKERS = 127  # so that there are always two excerpts of one speaker to pool
    LONGEST_SUM = 30  # seconds; a pooled excerpt is scaled back to it, and so follows a voice that drifts
    NONE = -1


cdef extern from *:
    const float SURE "0.68f"  # the encoder's likeness at which one piece in two is the speaker's


cdef struct Excerpts:
    Py_ssize_t n, width, most_speakers
    const VoiceSpace* encoder
    float* voiceprints  # (CAPACITY, width) by the voice model
    float* pieces  # (CAPACITY, VOICE) by the encoder, of the piece that each was cut from,
    float* voices  # and of all the speech that went with it
    float* masses  # with the next two, as a Group has them
    float* squares
    float* crowdings
    int64_t* previous  # the excerpt heard just before each, or NONE
    int64_t* last_pieces  # the latest piece that went with each
    int64_t* labels  # under which its speech was last reported, or NONE
    float* reported  # the seconds of that speech,
    float* waiting  # and of what the open turn holds
    int64_t latest
    # Derived from those:
    float* dots  # (CAPACITY, CAPACITY) between the voiceprints
    float* dissents  # and as a Grouping has them
    Terms* terms  # of the pieces
    Grouping speakers


cdef inline void init(
    Excerpts* self, Arena* arena, Py_ssize_t width, Rule rule, Py_ssize_t most, const VoiceSpace* encoder
) noexcept nogil:
    """`most` is the greatest number of speakers, or 0 for any."""
    self.width, self.most_speakers, self.latest, self.encoder = width, most, NONE, encoder
    self.pieces, self.terms = take_floats(arena, CAPACITY * VOICE), <Terms*>take(arena, CAPACITY * sizeof(Terms))
    self.voiceprints, self.voices = take_floats(arena, CAPACITY * width), take_floats(arena, CAPACITY * VOICE)
    self.masses, self.squares = take_floats(arena, CAPACITY), take_floats(arena, CAPACITY)
    self.crowdings = take_floats(arena, CAPACITY)
    self.reported, self.waiting = take_floats(arena, CAPACITY), take_floats(arena, CAPACITY)
    self.previous = <int64_t*>take(arena, CAPACITY * sizeof(int64_t))
    self.last_pieces = <int64_t*>take(arena, CAPACITY * sizeof(int64_t))
    self.labels = <int64_t*>take(arena, CAPACITY * sizeof(int64_t))
    self.dots, self.dissents = take_floats(arena, CAPACITY * CAPACITY), take_floats(arena, CAPACITY * CAPACITY)
    grouping.init(&self.speakers, arena, CAPACITY, rule)


cdef inline void exchange(Excerpts* self, Pack* pack, int64_t n_pieces) noexcept nogil:
    cdef Py_ssize_t i
    packs.stage(pack, "excerpts")
    if not pack.writing:
        self.n = packs.extent(pack, "labels", 0, 0, CAPACITY)
    packs.array(pack, "labels", "i8", self.labels, self.n)
    packs.array(pack, "previous", "i8", self.previous, self.n)
    packs.counters(pack, "last_pieces", self.last_pieces, self.n, n_pieces)
    packs.integer(pack, "latest", &self.latest, NONE, self.n - 1)
    packs.floats(pack, "voiceprints", self.voiceprints, self.n * self.width, 1e3)
    packs.floats(pack, "pieces", self.pieces, self.n * VOICE, 1e6)
    packs.floats(pack, "voices", self.voices, self.n * VOICE, 1e6)
    packs.floats(pack, "masses", self.masses, self.n, 1e6)
    packs.floats(pack, "squares", self.squares, self.n, LARGEST)
    packs.floats(pack, "crowdings", self.crowdings, self.n, 1)
    packs.floats(pack, "reported", self.reported, self.n, LARGEST)
    packs.floats(pack, "waiting", self.waiting, self.n, LARGEST)
    for i in range(self.n):
        packs.require(
            pack, NONE <= self.previous[i] < self.n and NONE <= self.labels[i] < FOREVER, "its excerpts are not valid"
        )
    if not pack.writing and not pack.status:
        for i in range(self.n):
            compare(self, i)
        regroup(self)


cdef inline float* voiceprint_at(const Excerpts* self, Py_ssize_t i) noexcept nogil:
    return self.voiceprints + i * self.width


cdef inline Py_ssize_t speaker_of(const Excerpts* self, Py_ssize_t i) noexcept nogil:
    """The excerpt that stands for its speaker."""
    return NONE if i == NONE else self.speakers.groups[i].leader


cdef inline void compare(Excerpts* self, Py_ssize_t i) noexcept nogil:
    """Bring what is derived up to date with one excerpt."""
    cdef Py_ssize_t j, a, b
    cdef float alike
    self.terms[i] = terms_of(self.encoder, self.pieces + i * VOICE)
    for j in range(self.n):
        a, b = min(i, j), max(i, j)  # one order, so that a state that is restored rounds as the stream did
        alike = likeness(self.encoder, self.pieces + a * VOICE, self.terms[a], self.pieces + b * VOICE, self.terms[b])
        self.dissents[a * CAPACITY + b] = (SURE - alike) * self.masses[a] * self.masses[b]
        self.dissents[b * CAPACITY + a] = self.dissents[a * CAPACITY + b]
        self.dots[i * CAPACITY + j] = dot_product(voiceprint_at(self, i), voiceprint_at(self, j), self.width)
        self.dots[j * CAPACITY + i] = self.dots[i * CAPACITY + j]


cdef inline void regroup(Excerpts* self) noexcept nogil:
    cdef Py_ssize_t i, n = self.n
    cdef Group* group
    self.speakers.n = n
    memset(self.speakers.handovers, 0, n * n * sizeof(float))
    for i in range(n):
        memcpy(self.speakers.dots + i * n, self.dots + i * CAPACITY, n * sizeof(float))
        memcpy(self.speakers.dissents + i * n, self.dissents + i * CAPACITY, n * sizeof(float))
        group = &self.speakers.groups[i]
        group.mass, group.squares, group.count, group.crowding = self.masses[i], self.squares[i], 1, self.crowdings[i]
        if self.previous[i] != NONE:
            self.speakers.handovers[i * n + self.previous[i]] += 1
            self.speakers.handovers[self.previous[i] * n + i] += 1
    grouping.group(&self.speakers, self.most_speakers if self.most_speakers else CAPACITY)


cdef inline Py_ssize_t nearest_fellow(const Excerpts* self, Py_ssize_t i) noexcept nogil:
    """The likest other excerpt of the same speaker, or NONE."""
    cdef Py_ssize_t j, best = NONE
    cdef float score, best_score = -INFINITY
    for j in range(self.n):
        if j != i and speaker_of(self, j) == speaker_of(self, i):
            score = self.dots[i * CAPACITY + j] / sqrtf(self.dots[j * CAPACITY + j] + <float>1e-12)
            if score > best_score:
                best, best_score = j, score
    return best


cdef inline void pool(Excerpts* self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
    cdef float gain = min(<float>1, LONGEST_SUM / max(self.masses[kept] + self.masses[gone], <float>1))
    cdef Py_ssize_t d
    for d in range(self.width):
        voiceprint_at(self, kept)[d] = gain * (voiceprint_at(self, kept)[d] + voiceprint_at(self, gone)[d])
    self.masses[kept] = gain * (self.masses[kept] + self.masses[gone])
    self.squares[kept] = gain * gain * (self.squares[kept] + self.squares[gone])
    absorb(self.pieces + kept * VOICE, self.pieces + gone * VOICE, LONGEST_SUM)
    absorb(self.voices + kept * VOICE, self.voices + gone * VOICE, LONGEST_SUM)
    if self.reported[gone] > self.reported[kept]:
        self.labels[kept] = self.labels[gone]
    self.reported[kept] = min(self.reported[kept] + self.reported[gone], <float>3600)
    self.waiting[kept] += self.waiting[gone]
    compare(self, kept)


cdef inline Py_ssize_t make_room(Excerpts* self, Py_ssize_t spared) noexcept nogil:
    """The stalest excerpt is pooled with a fellow. One that has none is forgotten, if there are too many speakers."""
    cdef Py_ssize_t i, gone = NONE
    cdef bint crowded = self.speakers.n_groups > MOST_SPEAKERS
    for i in range(self.n):
        if i != spared and (crowded or self.speakers.groups[speaker_of(self, i)].count > 1):
            if gone == NONE or self.last_pieces[i] < self.last_pieces[gone]:
                gone = i
    cdef Py_ssize_t kept = nearest_fellow(self, gone)
    if kept != NONE:
        pool(self, kept, gone)
    for i in range(self.n):
        if self.previous[i] == gone:
            self.previous[i] = NONE
    if self.latest == gone:
        self.latest = NONE
    return gone


cdef inline Py_ssize_t add(
    Excerpts* self, const float* voiceprint, float crowding, const float* voice, int64_t piece, Py_ssize_t spared
) noexcept nogil:
    """Returns its place. The excerpt at `spared` keeps its own."""
    cdef Py_ssize_t i = self.n if self.n < CAPACITY else make_room(self, spared)
    self.n = max(self.n, i + 1)
    memcpy(voiceprint_at(self, i), voiceprint, self.width * sizeof(float))
    memset(self.voices + i * VOICE, 0, VOICE * sizeof(float))
    copy(self.pieces + i * VOICE, voice)
    self.squares[i] = dot_product(voiceprint, voiceprint, self.width)
    self.masses[i] = sqrtf(self.squares[i])
    compare(self, i)
    self.labels[i], self.reported[i], self.waiting[i], self.last_pieces[i] = NONE, 0, 0, piece
    self.previous[i], self.latest, self.crowdings[i] = self.latest, i, crowding
    regroup(self)
    return i


cdef inline void sum_speaker(const Excerpts* self, Py_ssize_t speaker, float* voiceprint) noexcept nogil:
    cdef Py_ssize_t i, d
    memset(voiceprint, 0, self.width * sizeof(float))
    for i in range(self.n):
        if speaker_of(self, i) == speaker:
            for d in range(self.width):
                voiceprint[d] += voiceprint_at(self, i)[d]
