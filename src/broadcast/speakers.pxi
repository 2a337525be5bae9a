"""The bounded memory of a stream's speakers."""

cimport cython
from libc.math cimport INFINITY, logf, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

from simd cimport LANES, WIDEST, highest, load, round_up, splat, store, vec, vmax, vsqrt


cdef enum:
    SLOTS = 128
    STRANGER = 0  # the slot of a voice not heard before: the prior, as the UBM is in the papers


cdef float LONGEST_MEMORY_SECONDS = 120  # of speech in a speaker's sum
# A stream that has run for hours knows a near match for most newcomers. These keep its old speakers out of the way.
cdef float PRESENT_RUNS = 20  # a speaker not heard for longer is absent
cdef float ABSENCE_HANDICAP = 0.1  # in cosine, for each e-fold in the runs beyond those
cdef float RETURNING_SECONDS = 8  # what an absent speaker's sum counts for when they are heard again


cdef struct SpeakersState:
    int64_t n_slots  # in use, the stranger's included
    int64_t n_labels, n_runs


@cython.final
cdef class Speakers(Stage):
    cdef public SpeakersState state
    cdef float* sums  # (SLOTS, VOICE); the stranger's is what the programme's speakers share
    cdef float* seconds
    cdef float* crowdings
    cdef int64_t* labels
    cdef int64_t* last_runs
    # What the search reads, with the slots across the lanes:
    cdef float* models  # (VOICE, SLOTS) saturated sums
    cdef float* norms  # |model|^2 + spread^2
    cdef float* offsets  # log prior - g(|model|)
    cdef float spread, certainty, familiarity, recency, programme
    cdef float same_speaker, twin, run_noise, speaker_noise
    cdef Background background

    def __init__(self, settings, Background background not None):
        self.background = background
        self.spread, self.certainty = settings.spread, settings.certainty
        self.familiarity, self.recency, self.programme = settings.familiarity, settings.recency, settings.programme
        self.same_speaker, self.twin, self.run_noise = settings.same_speaker, settings.twin, settings.run_noise
        self.speaker_noise = settings.speaker_noise
        self.sums = <float*>self.remember("sums", (SLOTS, VOICE), np.float32)
        self.seconds = <float*>self.remember("seconds", SLOTS, np.float32)
        self.crowdings = <float*>self.remember("crowdings", SLOTS, np.float32)
        self.labels = <int64_t*>self.remember("labels", SLOTS, np.int64)
        self.last_runs = <int64_t*>self.remember("last_runs", SLOTS, np.int64)
        self.models = <float*>self.remember("models", (VOICE, SLOTS), np.float32)
        self.norms = <float*>self.remember("norms", SLOTS, np.float32)
        self.offsets = <float*>self.remember("offsets", SLOTS, np.float32)
        self.state.n_slots = 1
        self.refresh()

    cdef bint is_sound(self):
        counts = np.append([self.arrays["labels"], self.arrays["last_runs"]], [self.state.n_labels, self.state.n_runs])
        return 1 <= self.state.n_slots <= SLOTS and 0 <= counts.min() <= counts.max() < FOREVER

    cdef inline float* voice(self, Py_ssize_t slot) noexcept nogil:
        return self.sums + slot * VOICE

    cdef inline Py_ssize_t n_vectors(self) noexcept nogil:
        return round_up(self.state.n_slots, LANES) // LANES

    cdef float age(self, Py_ssize_t slot) noexcept nogil:
        """The log of how many runs ago a speaker was last heard."""
        return logf(1 + self.state.n_runs - self.last_runs[slot])

    cdef float absence(self, Py_ssize_t slot) noexcept nogil:
        return max(<float>0, self.age(slot) - logf(PRESENT_RUNS))

    cdef void refresh(self) noexcept nogil:
        cdef Py_ssize_t slot, d
        cdef float gain, prior, weight = 3
        memset(self.voice(STRANGER), 0, VOICE * sizeof(float))
        for slot in range(1, self.state.n_slots):
            gain = trust(self.voice(slot), 2) / 2
            blend(self.voice(STRANGER), 1, self.voice(slot), gain)
            weight += gain * length(self.voice(slot))
        scale(self.voice(STRANGER), 1 / weight)
        for slot in range(round_up(self.state.n_slots, WIDEST)):
            gain = trust(self.voice(slot), self.certainty) if slot else self.programme
            for d in range(VOICE):
                self.models[d * SLOTS + slot] = gain * self.voice(slot)[d]
            self.norms[slot] = gain * gain * dot(self.voice(slot), self.voice(slot)) + self.spread * self.spread
            prior = self.familiarity - self.recency * self.age(slot) if slot else 0
            self.offsets[slot] = prior - sqrtf(self.norms[slot]) if slot < self.state.n_slots else -INFINITY

    cdef void project(self, const float* voice, float* dots) noexcept nogil:
        """Twice the dot product with each slot's model. These add as voices do."""
        cdef vec sums[4]
        cdef Py_ssize_t v, d, i
        for v in range(self.n_vectors()):
            for i in range(4):
                sums[i] = splat(0)
            for d in range(VOICE // 4):
                for i in range(4):
                    sums[i] += splat(voice[4 * d + i]) * load(self.models + (4 * d + i) * SLOTS + v * LANES)
            store(dots + v * LANES, splat(2) * ((sums[0] + sums[1]) + (sums[2] + sums[3])))

    cdef inline float best_score(self, const float* dots, float square) noexcept nogil:
        """The log-likelihood of a span under its likeliest speaker, from its projection and its squared length."""
        cdef vec squares, best = splat(-INFINITY)
        cdef Py_ssize_t v
        for v in range(self.n_vectors()):
            squares = vmax(splat(square) + load(dots + v * LANES) + load(self.norms + v * LANES), splat(0))
            best = vmax(best, vsqrt(squares) + load(self.offsets + v * LANES))
        return highest(best)

    cdef float lead(self, const float* voice, float noise, const float* speaker, float threshold) noexcept nogil:
        """How far their cosine exceeds a threshold that falls with the clarity of both. Crowding is not taken off."""
        cdef float own = length(voice) + <float>1e-6, other = length(speaker) + <float>1e-6
        cdef float clarity = sqrtf(own / (own + noise) * other / (other + self.speaker_noise))
        return dot(voice, speaker) / (own * other) - threshold * clarity

    cdef Py_ssize_t likest(self, const float* voice, float noise, float threshold, Py_ssize_t excluded) noexcept nogil:
        """Of the slots that have a lead, the best. Absence ranks them, and never rules one out."""
        cdef Py_ssize_t slot, best = STRANGER
        cdef float lead, crowding = self.background.crowding(voice), best_lead = -INFINITY
        for slot in range(1, self.state.n_slots):
            lead = self.lead(voice, noise, self.voice(slot), threshold) - self.crowdings[slot]
            if lead > crowding and slot != excluded:
                lead -= ABSENCE_HANDICAP * self.absence(slot)
                if lead > best_lead:
                    best, best_lead = slot, lead
        return best

    cdef bint alike(self, const float* voice, const float* run) noexcept nogil:
        """Whether a voice would be given the label of a run whose speaker is not remembered yet."""
        cdef float crowding = self.background.crowding(voice) + self.background.crowding(run)
        return self.lead(voice, self.run_noise, run, self.same_speaker) > crowding

    cdef Py_ssize_t identify(self, const float* voice, Py_ssize_t excluded) noexcept nogil:
        """The slot of a run's speaker."""
        return self.likest(voice, self.run_noise, self.same_speaker, excluded)

    cdef Py_ssize_t find(self, int64_t label) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(1, self.state.n_slots):
            if self.labels[slot] == label:
                return slot
        return STRANGER

    cdef void forget(self, Py_ssize_t slot) noexcept nogil:
        self.state.n_slots -= 1
        cdef Py_ssize_t last = self.state.n_slots
        copy(self.voice(slot), self.voice(last))
        self.seconds[slot], self.labels[slot] = self.seconds[last], self.labels[last]
        self.last_runs[slot], self.crowdings[slot] = self.last_runs[last], self.crowdings[last]

    cdef float usefulness(self, Py_ssize_t slot) noexcept nogil:
        return logf(self.seconds[slot]) - 2 * self.age(slot)

    cdef Py_ssize_t admit(self, int64_t label) noexcept nogil:
        """An empty slot. When there is none, the speaker with the least speech for their absence is forgotten."""
        cdef Py_ssize_t slot, least = 1
        if self.state.n_slots == SLOTS:
            for slot in range(2, SLOTS):
                if self.usefulness(slot) < self.usefulness(least):
                    least = slot
            self.forget(least)
        slot = self.state.n_slots
        self.state.n_slots += 1
        memset(self.voice(slot), 0, VOICE * sizeof(float))
        self.seconds[slot], self.labels[slot] = 0, label
        return slot

    cdef void learn(self, int64_t label, const float* voice, float seconds) noexcept nogil:
        """Add a finished run to its speaker."""
        cdef Py_ssize_t slot = self.find(label)
        if slot == STRANGER:
            slot = self.admit(label)
        elif self.absence(slot):
            shorten(self.voice(slot), RETURNING_SECONDS)
        absorb(self.voice(slot), voice, LONGEST_MEMORY_SECONDS)
        self.seconds[slot] = min(self.seconds[slot] + seconds, <float>3600)
        self.state.n_runs += 1
        self.last_runs[slot] = self.state.n_runs
        # Two slots that have grown alike are one speaker with two labels. The better known label goes on.
        cdef Py_ssize_t twin = self.likest(self.voice(slot), self.speaker_noise, self.twin, slot)
        if twin != STRANGER:
            if self.seconds[twin] > self.seconds[slot]:
                self.labels[slot] = self.labels[twin]
            absorb(self.voice(slot), self.voice(twin), LONGEST_MEMORY_SECONDS)
            self.seconds[slot] += self.seconds[twin]
        self.crowdings[slot] = self.background.crowding(self.voice(slot))
        if twin != STRANGER:
            self.forget(twin)
        self.refresh()
