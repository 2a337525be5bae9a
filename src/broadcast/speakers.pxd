"""The bounded memory of a stream's speakers."""

from libc.math cimport INFINITY, logf, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

cimport packs
from arena cimport Arena, is_counting, take, take_floats
from broadcast.crowd cimport Crowd, crowding
from broadcast.calibration cimport BroadcastSettings
from broadcast.voices cimport VOICE, absorb, blend, copy, dot, length, saturation, scale, shorten
from finite cimport FOREVER, LARGEST
from packs cimport Pack
from simd cimport LANES, WIDEST, highest, load, round_up, splat, store, vec, vmax, vsqrt


cdef enum:
    SLOTS = 128
    STRANGER = 0  # the slot of a voice not heard before: the prior, as the UBM is in the papers


cdef extern from *:
    const float LONGEST_MEMORY_SECONDS "120.f"  # of speech in a speaker's sum
    const float USUAL_RIVAL "0.45f"  # the cosine of a voice with the next best speaker
    # A stream that has run for hours knows a near match for most newcomers. These keep its old speakers out of the way.
    const float PRESENT_RUNS "20.f"  # a speaker not heard for longer is absent
    const float ABSENCE_HANDICAP "0.1f"  # in cosine, for each e-fold in the runs beyond those
    const float RETURNING_SECONDS "8.f"  # what an absent speaker's sum counts for when they are heard again


cdef struct Speakers:
    const BroadcastSettings* settings
    const Crowd* crowd
    int64_t n_slots  # in use, the stranger's included
    int64_t n_labels, n_runs
    float* sums  # (SLOTS, VOICE); the stranger's is what the programme's speakers share
    float* seconds
    int64_t* labels
    int64_t* last_runs
    # Derived from those. The search reads the last three, with the slots across the lanes.
    float* crowdings
    float* models  # (VOICE, SLOTS) saturated sums
    float* norms  # |model|^2 + spread^2
    float* offsets  # log prior - g(|model|)


cdef inline void init(
    Speakers* self, Arena* arena, const BroadcastSettings* settings, const Crowd* crowd
) noexcept nogil:
    self.settings, self.crowd, self.n_slots = settings, crowd, 1
    self.sums, self.seconds = take_floats(arena, SLOTS * VOICE), take_floats(arena, SLOTS)
    self.labels = <int64_t*>take(arena, SLOTS * sizeof(int64_t))
    self.last_runs = <int64_t*>take(arena, SLOTS * sizeof(int64_t))
    self.crowdings, self.models = take_floats(arena, SLOTS), take_floats(arena, VOICE * SLOTS)
    self.norms, self.offsets = take_floats(arena, SLOTS), take_floats(arena, SLOTS)
    if not is_counting(arena):
        refresh(self)


cdef inline void exchange(Speakers* self, Pack* pack) noexcept nogil:
    cdef Py_ssize_t slot
    packs.stage(pack, "speakers")
    packs.integer(pack, "n_slots", &self.n_slots, 1, SLOTS)
    packs.counter(pack, "n_labels", &self.n_labels)
    packs.counter(pack, "n_runs", &self.n_runs)
    packs.floats(pack, "sums", self.sums, self.n_slots * VOICE, LARGEST)
    packs.floats(pack, "seconds", self.seconds, self.n_slots, LARGEST)
    packs.counters(pack, "labels", self.labels, self.n_slots, FOREVER)
    packs.counters(pack, "last_runs", self.last_runs, self.n_slots, self.n_runs)
    if not pack.writing and not pack.status:
        for slot in range(1, self.n_slots):
            self.crowdings[slot] = crowding(self.crowd, sum_at(self, slot))
        refresh(self)


cdef inline float* sum_at(const Speakers* self, Py_ssize_t slot) noexcept nogil:
    return self.sums + slot * VOICE


cdef inline Py_ssize_t n_vectors(const Speakers* self) noexcept nogil:
    return round_up(self.n_slots, LANES) // LANES


cdef inline float age(const Speakers* self, Py_ssize_t slot) noexcept nogil:
    """The log of how many runs ago a speaker was last heard."""
    return logf(1 + self.n_runs - self.last_runs[slot])


cdef inline float absence(const Speakers* self, Py_ssize_t slot) noexcept nogil:
    return max(<float>0, age(self, slot) - logf(PRESENT_RUNS))


cdef inline void refresh(Speakers* self) noexcept nogil:
    cdef Py_ssize_t slot, d
    cdef float gain, prior, weight = 3, spread = self.settings.spread
    memset(sum_at(self, STRANGER), 0, VOICE * sizeof(float))
    for slot in range(1, self.n_slots):
        gain = saturation(sum_at(self, slot), 2) / 2
        blend(sum_at(self, STRANGER), 1, sum_at(self, slot), gain)
        weight += gain * length(sum_at(self, slot))
    scale(sum_at(self, STRANGER), 1 / weight)
    for slot in range(round_up(self.n_slots, WIDEST)):
        gain = saturation(sum_at(self, slot), self.settings.certainty) if slot else self.settings.programme
        for d in range(VOICE):
            self.models[d * SLOTS + slot] = gain * sum_at(self, slot)[d]
        self.norms[slot] = gain * gain * dot(sum_at(self, slot), sum_at(self, slot)) + spread * spread
        prior = self.settings.familiarity - self.settings.recency * age(self, slot) if slot else 0
        self.offsets[slot] = prior - sqrtf(self.norms[slot]) if slot < self.n_slots else -INFINITY


cdef inline void project(const Speakers* self, const float* voice, float* dots) noexcept nogil:
    """Twice the dot product with each slot's model. These add as voices do."""
    cdef vec sums[4]
    cdef Py_ssize_t v, d, i
    for v in range(n_vectors(self)):
        for i in range(4):
            sums[i] = splat(0)
        for d in range(VOICE // 4):
            for i in range(4):
                sums[i] += splat(voice[4 * d + i]) * load(self.models + (4 * d + i) * SLOTS + v * LANES)
        store(dots + v * LANES, splat(2) * ((sums[0] + sums[1]) + (sums[2] + sums[3])))


cdef inline float best_score(const Speakers* self, const float* dots, float square) noexcept nogil:
    """The log-likelihood of a span under its likeliest speaker, from its projection and its squared length."""
    cdef vec squares, best = splat(-INFINITY)
    cdef Py_ssize_t v
    for v in range(n_vectors(self)):
        squares = vmax(splat(square) + load(dots + v * LANES) + load(self.norms + v * LANES), splat(0))
        best = vmax(best, vsqrt(squares) + load(self.offsets + v * LANES))
    return highest(best)


cdef inline float cosine(const float* a, const float* b) noexcept nogil:
    return dot(a, b) / ((length(a) + <float>1e-6) * (length(b) + <float>1e-6))


cdef inline float lead(
    const Speakers* self, const float* voice, float noise, const float* speaker, float threshold
) noexcept nogil:
    """How far their cosine exceeds a threshold that falls with the clarity of both. Crowding is not taken off."""
    cdef float own = length(voice) + <float>1e-6, other = length(speaker) + <float>1e-6
    cdef float clarity = sqrtf(own / (own + noise) * other / (other + self.settings.speaker_noise))
    return cosine(voice, speaker) - threshold * clarity


cdef inline void doubt(const Speakers* self, const float* voice, float* doubts) noexcept nogil:
    """What the programme so far adds to the bar that this voice must clear for each speaker.

    A shared microphone or line brings everyone close, so a match must stand out from the next best. And a match is
    likelier with someone who just spoke, and where a few people have taken many turns.
    """
    cdef Py_ssize_t slot, closest = STRANGER, n_present = 0
    cdef float likeness, rival, first = -INFINITY, second = -INFINITY
    for slot in range(1, self.n_slots):
        if not absence(self, slot):
            likeness, n_present = cosine(voice, sum_at(self, slot)), n_present + 1
            second = max(second, min(first, likeness))
            if likeness > first:
                closest, first = slot, likeness
    cdef float runs_each = (min(<float>self.n_runs, PRESENT_RUNS) + 1) / (n_present + 1)
    for slot in range(1, self.n_slots):
        rival = second if slot == closest else first
        if rival == -INFINITY:  # with no one to compare, the programme may be of the closest kind
            rival = 1
        doubts[slot] = (
            self.settings.rivalry * (rival - USUAL_RIVAL) - self.settings.habit * logf(runs_each)
            + self.settings.staleness * (min(age(self, slot), logf(2 * PRESENT_RUNS)) - logf(2))
        )


cdef inline Py_ssize_t likest(
    const Speakers* self, const float* voice, float noise, float threshold, const float* doubts, Py_ssize_t excluded
) noexcept nogil:
    """Of the slots that have a lead, the best. Absence ranks them, and never rules one out. `doubts` may be NULL."""
    cdef Py_ssize_t slot, best = STRANGER
    cdef float ahead, ordinary = crowding(self.crowd, voice), best_lead = -INFINITY
    for slot in range(1, self.n_slots):
        ahead = lead(self, voice, noise, sum_at(self, slot), threshold) - self.crowdings[slot]
        ahead -= doubts[slot] if doubts != NULL else 0
        if ahead > ordinary and slot != excluded:
            ahead -= ABSENCE_HANDICAP * absence(self, slot)
            if ahead > best_lead:
                best, best_lead = slot, ahead
    return best


cdef inline bint alike(const Speakers* self, const float* voice, const float* run, float raised) noexcept nogil:
    """Whether a voice would be given the label of a run whose speaker is not remembered yet."""
    cdef float ordinary = crowding(self.crowd, voice) + crowding(self.crowd, run)
    return lead(self, voice, self.settings.run_noise, run, self.settings.same_speaker) > ordinary + raised


cdef inline Py_ssize_t identify(const Speakers* self, const float* voice, Py_ssize_t excluded) noexcept nogil:
    """The slot of a run's speaker. With no label left, a stranger stays one only if two others had better be one."""
    cdef Py_ssize_t slot, kept, gone
    cdef float doubts[SLOTS]
    doubt(self, voice, doubts)
    cdef Py_ssize_t best = likest(self, voice, self.settings.run_noise, self.settings.same_speaker, doubts, excluded)
    if best != STRANGER or not is_full(self):
        return best
    cdef float least = cheapest_pair(self, &kept, &gone)
    for slot in range(1, self.n_slots):
        if loss(voice, sum_at(self, slot)) <= least and (slot != excluded or self.n_slots == 2):
            best, least = slot, loss(voice, sum_at(self, slot))
    return best


cdef inline bint is_full(const Speakers* self) noexcept nogil:
    return 0 < self.settings.max_speakers < self.n_slots


cdef inline float loss(const float* a, const float* b) noexcept nogil:
    """How much worse one voice fits both than a voice each."""
    return length(a) + length(b) - sqrtf(max(dot(a, a) + dot(b, b) + 2 * dot(a, b), <float>0))


cdef inline float cheapest_pair(const Speakers* self, Py_ssize_t* kept, Py_ssize_t* gone) noexcept nogil:
    cdef Py_ssize_t a, b
    cdef float least = INFINITY
    kept[0] = gone[0] = STRANGER
    for a in range(1, self.n_slots):
        for b in range(1, self.n_slots):
            if a != b and self.seconds[a] >= self.seconds[b] and loss(sum_at(self, a), sum_at(self, b)) < least:
                kept[0], gone[0], least = a, b, loss(sum_at(self, a), sum_at(self, b))
    return least


cdef inline int64_t new_label(const Speakers* self) noexcept nogil:
    """The one that a stranger would get."""
    cdef Py_ssize_t kept, gone
    cdef int64_t label
    if not 0 < self.settings.max_speakers <= self.n_labels:
        return self.n_labels
    for label in range(self.settings.max_speakers):
        if find(self, label) == STRANGER:
            return label
    cheapest_pair(self, &kept, &gone)
    return self.labels[gone]


cdef inline void free_a_label(Speakers* self) noexcept nogil:
    cdef Py_ssize_t kept, gone
    if cheapest_pair(self, &kept, &gone) < INFINITY:
        absorb(sum_at(self, kept), sum_at(self, gone), LONGEST_MEMORY_SECONDS)
        self.crowdings[kept] = crowding(self.crowd, sum_at(self, kept))
        forget(self, gone)
        refresh(self)


cdef inline Py_ssize_t find(const Speakers* self, int64_t label) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(1, self.n_slots):
        if self.labels[slot] == label:
            return slot
    return STRANGER


cdef inline void forget(Speakers* self, Py_ssize_t slot) noexcept nogil:
    self.n_slots -= 1
    cdef Py_ssize_t last = self.n_slots
    copy(sum_at(self, slot), sum_at(self, last))
    self.seconds[slot], self.labels[slot] = self.seconds[last], self.labels[last]
    self.last_runs[slot], self.crowdings[slot] = self.last_runs[last], self.crowdings[last]


cdef inline float usefulness(const Speakers* self, Py_ssize_t slot) noexcept nogil:
    return logf(self.seconds[slot]) - 2 * age(self, slot)


cdef inline Py_ssize_t admit(Speakers* self, int64_t label) noexcept nogil:
    """An empty slot. When there is none, the speaker with the least speech for their absence is forgotten."""
    cdef Py_ssize_t slot, least = 1
    if self.n_slots == SLOTS:
        for slot in range(2, SLOTS):
            if usefulness(self, slot) < usefulness(self, least):
                least = slot
        forget(self, least)
    slot = self.n_slots
    self.n_slots += 1
    memset(sum_at(self, slot), 0, VOICE * sizeof(float))
    self.seconds[slot], self.labels[slot] = 0, label
    return slot


cdef inline void learn(Speakers* self, int64_t label, const float* voice, float seconds) noexcept nogil:
    """Add a finished run to its speaker."""
    cdef Py_ssize_t slot = find(self, label)
    if slot == STRANGER:
        slot = admit(self, label)
    elif absence(self, slot):
        shorten(sum_at(self, slot), RETURNING_SECONDS)
    absorb(sum_at(self, slot), voice, LONGEST_MEMORY_SECONDS)
    self.seconds[slot] = min(self.seconds[slot] + seconds, <float>3600)
    self.n_runs += 1
    self.last_runs[slot] = self.n_runs
    # Two slots that have grown alike are one speaker with two labels. The better known label goes on.
    cdef float* own = sum_at(self, slot)
    cdef Py_ssize_t twin = likest(self, own, self.settings.speaker_noise, self.settings.twin, NULL, slot)
    if twin != STRANGER:
        if self.seconds[twin] > self.seconds[slot]:
            self.labels[slot] = self.labels[twin]
        absorb(sum_at(self, slot), sum_at(self, twin), LONGEST_MEMORY_SECONDS)
        self.seconds[slot] += self.seconds[twin]
    self.crowdings[slot] = crowding(self.crowd, sum_at(self, slot))
    if twin != STRANGER:
        forget(self, twin)
    refresh(self)
