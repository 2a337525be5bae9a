"""Which label a speaker gets. Speakers are made afresh from the excerpts, so a label goes where most of it went."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from precise.excerpts cimport NONE, Excerpts, speaker_of


cdef inline float seconds_under(const Excerpts* memory, int64_t label, Py_ssize_t speaker) noexcept nogil:
    """How much of a speaker's speech was reported under a label. With NONE, how much of anyone's."""
    cdef Py_ssize_t i
    cdef float seconds = 0
    for i in range(memory.n):
        if memory.labels[i] == label and (speaker == NONE or speaker_of(memory, i) == speaker):
            seconds += memory.reported[i]
    return seconds


cdef inline bint owns(const Excerpts* memory, Py_ssize_t speaker, int64_t label, float seconds) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(memory.n):
        if memory.labels[i] == label and speaker_of(memory, i) != speaker:
            if seconds_under(memory, label, speaker_of(memory, i)) > seconds:
                return False
    return True


cdef inline int64_t label_of(const Excerpts* memory, Py_ssize_t speaker, int64_t n_labels) noexcept nogil:
    """`n_labels` have been given out, so that is the next new one."""
    cdef Py_ssize_t i
    cdef int64_t label, best = NONE
    cdef float seconds, most = 0, least = INFINITY
    for i in range(memory.n):
        label = memory.labels[i]
        if speaker_of(memory, i) == speaker and label != NONE and label != best:
            seconds = seconds_under(memory, label, speaker)
            if seconds > most and owns(memory, speaker, label, seconds):
                best, most = label, seconds
    if best != NONE or not 0 < memory.most_speakers <= n_labels:
        return n_labels if best == NONE else best
    for label in range(memory.most_speakers):  # none is left, so the one that others have used least is used again
        seconds = seconds_under(memory, label, NONE) - seconds_under(memory, label, speaker)
        if seconds < least:
            best, least = label, seconds
    return best


cdef inline Py_ssize_t main_speaker(const Excerpts* memory, Py_ssize_t current) noexcept nogil:
    """Who holds most of the open turn. Regrouping may show that it is not the speaker of its `current` excerpt."""
    cdef Py_ssize_t i, j, best = speaker_of(memory, current)
    cdef float seconds, most = 0
    for i in range(memory.n):
        seconds = 0
        for j in range(memory.n if memory.waiting[i] > 0 else 0):
            seconds += memory.waiting[j] * (speaker_of(memory, j) == speaker_of(memory, i))
        if seconds > most:
            best, most = speaker_of(memory, i), seconds
    return best


cdef inline void report(Excerpts* memory, Py_ssize_t speaker, int64_t label) noexcept nogil:
    """The open turn has closed under this label."""
    cdef Py_ssize_t i
    for i in range(memory.n):
        if memory.waiting[i] > 0 and speaker_of(memory, i) == speaker:
            memory.labels[i], memory.reported[i] = label, min(memory.reported[i] + memory.waiting[i], <float>3600)
        memory.waiting[i] = 0
