"""The search for changes: the best way to cut the last few seconds into runs of one voice each.

The window holds the steps that are not decided yet. Its oldest step starts a new run if the best path with a cut
there beats the best path without. Known speakers compete inside the search, so a voice that was heard before
needs less evidence than a stranger's.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from simd cimport LANES, load, store


cdef enum:
    NEARBY = 6  # steps; a cut this close is the same change, so it does not count against the confidence


cdef struct SearchState:
    int64_t first, count  # the window, as a ring
    float run[VOICE]  # the decided part of the current run


@cython.final
cdef class Search(Stage):
    """It sees only steps that hold speech, so a pause of any length changes nothing but the price of a cut."""

    cdef public SearchState state
    cdef Speakers speakers
    cdef Py_ssize_t size
    cdef float certainty, memory
    cdef float* voices  # (size, VOICE)
    cdef float* dots  # (size, SLOTS) their projections
    cdef float* cuts  # the log prior of a change before each step
    cdef float* spans  # (size, size) the score as one run of the span with each first step and length
    cdef float* tails  # by place in the window: the best score of all that follows a cut there
    cdef int64_t* lengths  # and the length of the run that this cut starts

    def __init__(self, settings, Speakers speakers, Py_ssize_t size):
        self.speakers, self.size = speakers, size
        self.certainty, self.memory = settings.certainty, settings.run_memory
        self.voices = <float*>self.remember("voices", (size, VOICE), np.float32)
        self.dots = <float*>self.remember("dots", (size, SLOTS), np.float32)
        self.cuts = <float*>self.remember("cuts", size, np.float32)
        self.spans = <float*>self.remember("spans", (size, size), np.float32)
        self.tails = self.floats(size)
        self.lengths = <int64_t*>self.reserve(size * sizeof(int64_t))

    cdef bint is_sound(self):
        return 0 <= self.state.first < self.size and 0 <= self.state.count < self.size

    cdef inline Py_ssize_t at(self, Py_ssize_t place) noexcept nogil:
        place += self.state.first
        return place if place < self.size else place - self.size

    cdef inline void extend(self, float* voice, float* dots, Py_ssize_t place) noexcept nogil:
        """Add a step to a span and to its projection."""
        cdef Py_ssize_t v, step = self.at(place)
        blend(voice, 1, self.voices + step * VOICE, 1)
        for v in range(self.speakers.n_vectors()):
            store(dots + v * LANES, load(dots + v * LANES) + load(self.dots + step * SLOTS + v * LANES))

    cdef void score_spans(self, Py_ssize_t last) noexcept nogil:
        """Score each span that ends with the step at place `last`."""
        cdef float voice[VOICE]
        cdef float dots[SLOTS]
        cdef Py_ssize_t place
        memset(voice, 0, sizeof(voice))
        memset(dots, 0, sizeof(dots))
        for place in range(last, -1, -1):
            self.extend(voice, dots, place)
            self.spans[self.at(place) * self.size + last - place] = self.speakers.best_score(dots, dot(voice, voice))

    cdef void add(self, const float* voice, float cut) noexcept nogil:
        cdef Py_ssize_t step = self.at(self.state.count)
        copy(self.voices + step * VOICE, voice)
        self.speakers.project(voice, self.dots + step * SLOTS)
        self.cuts[step] = cut
        self.score_spans(self.state.count)
        self.state.count += 1

    cdef void restart(self) noexcept nogil:
        """A new run begins at the oldest step, and the speakers have learned from the last one."""
        cdef Py_ssize_t place
        memset(self.state.run, 0, VOICE * sizeof(float))
        for place in range(self.state.count):
            self.speakers.project(self.voice(place), self.dots + self.at(place) * SLOTS)
            self.score_spans(place)

    cdef void score_tails(self) noexcept nogil:
        cdef Py_ssize_t place, length, longest, count = self.state.count
        cdef const float* spans
        cdef float best, score
        for place in range(count - 1, -1, -1):
            spans = self.spans + self.at(place) * self.size
            best, longest = spans[count - 1 - place], count - place
            for length in range(1, count - place):
                score = spans[length - 1] + self.tails[place + length]
                if score > best:
                    best, longest = score, length
            self.tails[place], self.lengths[place] = best + self.cuts[self.at(place)], longest

    cdef Py_ssize_t next_cut(self, Py_ssize_t due, float* margin) noexcept nogil:
        """The best path's first cut, or `count` for none; and how far paths that cut by `due` lead much later ones."""
        cdef float voice[VOICE]
        cdef float dots[SLOTS]
        cdef Py_ssize_t place, first = 0
        cdef float score, best = -INFINITY, sooner = -INFINITY, later = -INFINITY
        self.score_tails()
        copy(voice, self.state.run)
        scale(voice, trust(voice, self.certainty))
        self.speakers.project(voice, dots)
        cdef float before = self.speakers.best_score(dots, dot(voice, voice))
        for place in range(self.state.count + 1):
            score = self.speakers.best_score(dots, dot(voice, voice)) - before
            if place < self.state.count:
                score += self.tails[place]
                self.extend(voice, dots, place)
            if score >= best:
                best, first = score, place
            if place <= due:
                sooner = best
            if place >= due + NEARBY or place == self.state.count:
                later = max(later, score)
        margin[0] = sooner - later
        return first

    cdef void gather(self, float* voice, Py_ssize_t n_steps) noexcept nogil:
        """Add the window's first steps to `voice`."""
        cdef Py_ssize_t place
        for place in range(n_steps):
            blend(voice, 1, self.voice(place), 1)

    cdef const float* voice(self, Py_ssize_t place) noexcept nogil:
        return self.voices + self.at(place) * VOICE

    cdef void advance(self) noexcept nogil:
        """The oldest step joins the current run."""
        absorb(self.state.run, self.voice(0), self.memory)
        self.state.first = self.at(1)
        self.state.count -= 1
