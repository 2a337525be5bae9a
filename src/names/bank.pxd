"""Named speakers, and the rule that gives a voice one of their names. A bank is read-only once made.

A shared microphone or line makes everyone sound alike, so no fixed threshold is safe. The bar that a match must clear
rises with how close the other known voices come to the pair, compared with what is usual for the model.
"""

from libc.math cimport INFINITY, logf
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, strlen

cimport packs
from arena cimport Arena, is_counting, take, take_floats, take_object
from finite cimport all_within
from interface cimport WRONG_MODEL
from names.likeness cimport Terms, VoiceSpace, likeness, terms_of
from packs cimport Pack, loose_double


cdef extern from *:
    const float CAUTION "0.7f"  # how much of the others' unusual closeness is added to the bar
    const float DOUBT "0.1f"  # how much closer than usual a voice that is not there is taken to be


cdef struct Voices:
    Py_ssize_t n
    float* sums  # (n, width)
    Terms* terms
    int64_t* keys  # a label, or `key_of` a name


cdef struct Bank:
    VoiceSpace space
    int64_t model  # `key_of` its fingerprint
    Voices voices
    char** names


cdef struct Match:
    Py_ssize_t index  # of the closest speaker, or -1 if there is none
    float score
    bint named


cdef struct Rivals:  # how close the other voices come
    Py_ssize_t n
    float total, closest, second


cdef inline int64_t key_of(const char* name) noexcept nogil:
    """A negative number that stands for a name: its FNV-1a hash."""
    cdef uint64_t key = 0xcbf29ce484222325ULL
    cdef size_t i
    for i in range(strlen(name)):
        key = (key ^ <uint8_t>name[i]) * 0x100000001b3ULL
    return -2 - <int64_t>(key >> 2)


cdef inline void reserve(Voices* self, Arena* arena, int64_t n, Py_ssize_t width) noexcept nogil:
    self.sums, self.terms = take_floats(arena, n * width), <Terms*>take(arena, n * sizeof(Terms))
    self.keys = <int64_t*>take(arena, n * sizeof(int64_t))


cdef inline Py_ssize_t find_voice_model(Pack* pack, const char* fingerprint) noexcept nogil:
    cdef Py_ssize_t i = 0
    while packs.has(pack, packs.numbered(pack, "voice_models.%d", i)):
        if packs.says(pack, packs.numbered(pack, "voice_models.%d", i), fingerprint):
            return i
        i += 1
    packs.fail(pack, WRONG_MODEL, "this bank was made with another model")
    return -1


cdef inline Bank* make(Arena* arena, Pack* pack, const VoiceSpace* space, const char* fingerprint) noexcept nogil:
    cdef Bank counted
    cdef Bank* self = <Bank*>take_object(arena, &counted, sizeof(Bank))
    cdef const char* name
    cdef char* copy
    cdef Py_ssize_t i, width = space.width
    packs.heading(pack, "bank", 1)
    cdef Py_ssize_t voice_model = -1 if packs.says(pack, "model", fingerprint) else find_voice_model(pack, fingerprint)
    cdef Py_ssize_t n = packs.count(pack, "names", 0, pack.size // sizeof(packs.Record))
    self.space, self.model = space[0], key_of(fingerprint)
    self.voices.n, self.names = n, <char**>take(arena, n * sizeof(char*))
    reserve(&self.voices, arena, n, width)
    for i in range(n):
        name = packs.text(pack, packs.numbered(pack, "names.%d", i))
        copy = <char*>take(arena, strlen(name) + 1)
        if not is_counting(arena):
            self.names[i], self.voices.keys[i] = <char*>memcpy(copy, name, strlen(name)), key_of(name)
    name = "vectors"
    if voice_model >= 0:
        name = packs.numbered(pack, "vectors.%d", voice_model)
    cdef const loose_double* vectors = <loose_double*>packs.view(pack, name, "f8", <int64_t>n * width)
    if pack.status or is_counting(arena):
        return NULL
    for i in range(n * width):
        self.voices.sums[i] = vectors[i]
    for i in range(n):
        self.voices.terms[i] = terms_of(space, self.voices.sums + i * width)
    packs.require(pack, all_within(self.voices.sums, n * width, 1e12), "its voiceprints are not valid")
    return NULL if pack.status else self


cdef inline Py_ssize_t index_of(const int64_t* keys, Py_ssize_t n, int64_t key) noexcept nogil:
    """Or -1."""
    while n and keys[n - 1] != key:
        n -= 1
    return n - 1


cdef inline float likeness_to(
    const Bank* self, const Voices* voices, Py_ssize_t i, const float* voice, Terms terms
) noexcept nogil:
    return likeness(&self.space, voices.sums + i * self.space.width, voices.terms[i], voice, terms)


cdef inline Rivals no_rivals() noexcept nogil:
    return Rivals(0, 0, -INFINITY, -INFINITY)


cdef inline void add_rival(Rivals* self, float closeness) noexcept nogil:
    self.n, self.total = self.n + 1, self.total + closeness
    self.second = max(self.second, min(self.closest, closeness))
    self.closest = max(self.closest, closeness)


cdef inline float raised(const VoiceSpace* space, Rivals rivals) noexcept nogil:
    """What to add to the threshold. More voices are more chances of a near miss, and bring closer neighbours."""
    cdef float size = logf(max(rivals.n + 1, 6) / 25.0), usual = space.near + 2 * space.growth * size
    cdef float closest = rivals.closest if rivals.n > 0 else usual + DOUBT
    cdef float second = rivals.second if rivals.n > 1 else usual + DOUBT
    cdef float common = (rivals.total + space.shared + DOUBT) / (rivals.n + 1)
    cdef float excess = max(<float>0, (closest + second) / 2 - usual, common - space.shared)
    return space.growth * max(size, <float>0) + CAUTION * excess


cdef inline Match match(
    const Bank* self, const float* voice, float threshold, const Voices* others, Py_ssize_t own
) noexcept nogil:
    """`others` are further voices from the same source. Those with names, and the one at `own`, are passed over."""
    cdef Terms terms = terms_of(&self.space, voice)
    cdef Match best = Match(-1, -INFINITY, False)
    cdef Rivals rivals = no_rivals()
    cdef Py_ssize_t i
    cdef float score
    for i in range(self.voices.n if not all_within(voice, self.space.width, 0) else 0):
        score = likeness_to(self, &self.voices, i, voice, terms)
        if score > best.score and self.voices.terms[i].gain:
            best.index, best.score = i, score
    if best.index < 0:
        return Match(-1, 0, False)
    if best.score < threshold:
        return best
    cdef const float* named = self.voices.sums + best.index * self.space.width
    cdef Terms of_named = self.voices.terms[best.index]
    for i in range(self.voices.n):
        if i != best.index and self.voices.terms[i].gain:
            score = likeness_to(self, &self.voices, i, named, of_named)
            add_rival(&rivals, (score + likeness_to(self, &self.voices, i, voice, terms)) / 2)
    for i in range(others.n):
        score = likeness_to(self, others, i, named, of_named)
        if score >= self.space.threshold:  # it may be that same person
            continue
        if i != own and others.keys[i] >= 0 and others.terms[i].gain:
            add_rival(&rivals, (score + likeness_to(self, others, i, voice, terms)) / 2)
    best.named = best.score >= threshold + raised(&self.space, rivals)
    return best
