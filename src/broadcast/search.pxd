"""The search for changes: the best way to cut the last few seconds into runs of one voice each.

The window holds the steps that are not decided yet. Its oldest step starts a new run if the best path with a cut
there beats the best path without. Known speakers compete inside the search, so a voice that was heard before
needs less evidence than a stranger's. It sees only steps that hold speech, so a pause of any length changes nothing
but the price of a cut.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

cimport packs
from arena cimport Arena, take_floats
from broadcast cimport speakers
from broadcast.speakers cimport SLOTS, Speakers
from broadcast.voices cimport VOICE, absorb, blend, copy, dot, saturation, scale
from finite cimport ANY_FINITE, LARGEST
from packs cimport Pack
from simd cimport LANES, load, store


cdef enum:
    STEP = 2  # ticks in a step
    NEARBY = 6  # steps; a cut this close is the same change, so it does not count against the confidence


cdef struct Search:
    const Speakers* speakers
    Py_ssize_t size
    int64_t first, count  # the window, as a ring
    float run[VOICE]  # the decided part of the current run
    float* voices  # (size, VOICE)
    float* cuts  # the log prior of a change before each step
    # Derived from those:
    float* dots  # (size, SLOTS) the voices' projections
    float* spans  # (size, size) the score as one run of the span with each first step and length
    float* tails  # by place in the window: the best score of all that follows a cut there


cdef inline void init(Search* self, Arena* arena, const Speakers* known, Py_ssize_t size) noexcept nogil:
    self.speakers, self.size = known, size
    self.voices, self.cuts = take_floats(arena, size * VOICE), take_floats(arena, size)
    self.dots, self.spans = take_floats(arena, size * SLOTS), take_floats(arena, size * size)
    self.tails = take_floats(arena, size)


cdef inline void exchange(Search* self, Pack* pack) noexcept nogil:
    """The speakers come first."""
    packs.stage(pack, "search")
    packs.integer(pack, "first", &self.first, 0, self.size - 1)
    packs.integer(pack, "count", &self.count, 0, self.size - 1)
    packs.floats(pack, "run", self.run, VOICE, LARGEST)
    packs.floats(pack, "voices", self.voices, self.size * VOICE, LARGEST)
    packs.floats(pack, "cuts", self.cuts, self.size, ANY_FINITE)
    if not pack.writing and not pack.status:
        rescore(self)


cdef inline Py_ssize_t at(const Search* self, Py_ssize_t place) noexcept nogil:
    place += self.first
    return place if place < self.size else place - self.size


cdef inline void extend(const Search* self, float* voice, float* dots, Py_ssize_t place) noexcept nogil:
    """Add a step to a span and to its projection."""
    cdef Py_ssize_t v, step = at(self, place)
    blend(voice, 1, self.voices + step * VOICE, 1)
    for v in range(speakers.n_vectors(self.speakers)):
        store(dots + v * LANES, load(dots + v * LANES) + load(self.dots + step * SLOTS + v * LANES))


cdef inline void score_spans(Search* self, Py_ssize_t last) noexcept nogil:
    """Score each span that ends with the step at place `last`."""
    cdef float voice[VOICE]
    cdef float dots[SLOTS]
    cdef Py_ssize_t place
    cdef float score
    memset(voice, 0, sizeof(voice))
    memset(dots, 0, sizeof(dots))
    for place in range(last, -1, -1):
        extend(self, voice, dots, place)
        score = speakers.best_score(self.speakers, dots, dot(voice, voice))
        self.spans[at(self, place) * self.size + last - place] = score


cdef inline void add(Search* self, const float* voice, float cut) noexcept nogil:
    cdef Py_ssize_t step = at(self, self.count)
    copy(self.voices + step * VOICE, voice)
    speakers.project(self.speakers, voice, self.dots + step * SLOTS)
    self.cuts[step] = cut
    score_spans(self, self.count)
    self.count += 1


cdef inline void rescore(Search* self) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(self.count):
        speakers.project(self.speakers, step_at(self, place), self.dots + at(self, place) * SLOTS)
        score_spans(self, place)


cdef inline void restart(Search* self) noexcept nogil:
    """A new run begins at the oldest step, and the speakers have learned from the last one."""
    memset(self.run, 0, VOICE * sizeof(float))
    rescore(self)


cdef inline void score_tails(Search* self) noexcept nogil:
    """The shortest run comes last, because only it must wait for the tail before."""
    cdef Py_ssize_t place, length, count = self.count
    cdef const float* spans
    cdef float best
    for place in range(count - 1, -1, -1):
        spans = self.spans + at(self, place) * self.size
        best = spans[count - 1 - place]
        for length in range(count - place - 1, 0, -1):
            best = max(best, spans[length - 1] + self.tails[place + length])
        self.tails[place] = best + self.cuts[at(self, place)]


cdef inline Py_ssize_t run_length(const Search* self, Py_ssize_t place) noexcept nogil:
    """The steps in the run that a cut at this place would start, as `next_cut` last saw it."""
    cdef const float* spans = self.spans + at(self, place) * self.size
    cdef Py_ssize_t length, longest = self.count - place
    cdef float best = spans[longest - 1]
    for length in range(1, self.count - place):
        if spans[length - 1] + self.tails[place + length] > best:
            best, longest = spans[length - 1] + self.tails[place + length], length
    return longest


cdef inline Py_ssize_t next_cut(Search* self, Py_ssize_t due, float* margin) noexcept nogil:
    """The best path's first cut, or `count` for none; and how far paths that cut by `due` lead much later ones."""
    cdef float voice[VOICE]
    cdef float dots[SLOTS]
    cdef Py_ssize_t place, first = 0
    cdef float score, best = -INFINITY, sooner = -INFINITY, later = -INFINITY
    score_tails(self)
    copy(voice, self.run)
    scale(voice, saturation(voice, self.speakers.settings.certainty))
    speakers.project(self.speakers, voice, dots)
    cdef float before = speakers.best_score(self.speakers, dots, dot(voice, voice))
    for place in range(self.count + 1):
        score = speakers.best_score(self.speakers, dots, dot(voice, voice)) - before
        if place < self.count:
            score += self.tails[place]
            extend(self, voice, dots, place)
        if score >= best:
            best, first = score, place
        if place <= due:
            sooner = best
        if place >= due + NEARBY or place == self.count:
            later = max(later, score)
    margin[0] = sooner - later
    return first


cdef inline void gather(const Search* self, float* voice, Py_ssize_t n_steps) noexcept nogil:
    """Add the window's first steps to `voice`."""
    cdef Py_ssize_t place
    for place in range(n_steps):
        blend(voice, 1, step_at(self, place), 1)


cdef inline const float* step_at(const Search* self, Py_ssize_t place) noexcept nogil:
    return self.voices + at(self, place) * VOICE


cdef inline void advance(Search* self) noexcept nogil:
    """The oldest step joins the current run."""
    absorb(self.run, step_at(self, 0), self.speakers.settings.run_memory)
    self.first = at(self, 1)
    self.count -= 1
