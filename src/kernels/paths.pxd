"""The offline pass's two searches through a stretch of steps. `prices` has the cost of a change before each step."""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport uint8_t
from libc.string cimport memset

from broadcast.voices cimport VOICE, blend, dot


cdef inline void best_pieces(
    const float* voices, const float* prices, Py_ssize_t n_steps, float spread, Py_ssize_t longest, double* scores,
    Py_ssize_t* starts,
) noexcept nogil:
    """For each end from 1 to n_steps, where its last piece starts in the best cutting into pieces of one voice each.

    A piece scores as a stranger's run does in the live search; see broadcast/voices.pxd.
    """
    cdef float voice[VOICE]
    cdef Py_ssize_t start, end
    cdef double score
    scores[0] = 0
    for end in range(1, n_steps + 1):
        memset(voice, 0, sizeof(voice))
        scores[end], starts[end] = -INFINITY, end - 1
        for start in range(end - 1, max(end - longest, 0) - 1, -1):
            blend(voice, 1, voices + start * VOICE, 1)
            score = scores[start] + (sqrtf(dot(voice, voice) + spread * spread) - spread - prices[start])
            if score > scores[end]:
                scores[end], starts[end] = score, start


cdef inline Py_ssize_t greatest(const double* scores, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(n):
        if scores[i] > scores[best]:
            best = i
    return best


cdef inline void best_speakers(
    const float* fits, const float* prices, Py_ssize_t n_steps, Py_ssize_t n_speakers, double* scores,
    uint8_t* switched, Py_ssize_t* path,
) noexcept nogil:
    """Viterbi's search, where `fits` and `switched` are (n_steps, n_speakers), and `scores` starts as zeros."""
    cdef Py_ssize_t step, speaker, before
    cdef double fresh
    for step in range(n_steps):
        path[step] = greatest(scores, n_speakers)  # whom a change here would come from
        fresh = scores[path[step]] - prices[step]
        for speaker in range(n_speakers):
            switched[step * n_speakers + speaker] = fresh > scores[speaker]
            scores[speaker] = max(scores[speaker], fresh) + fits[step * n_speakers + speaker]
    speaker = greatest(scores, n_speakers)
    for step in range(n_steps - 1, -1, -1):
        before = path[step] if switched[step * n_speakers + speaker] else speaker
        path[step], speaker = speaker, before
