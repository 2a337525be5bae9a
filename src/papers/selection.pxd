"""Frame categorisation: a sub-segment's reliable frames are the likeliest under the UBM (segmentation paper, eq. 3)."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from simd cimport copy_floats


cdef struct Selection:
    float n_leading  # how many of the reliable frames lie in the sub-segment's first step
    float score  # the sum of their UBM log-likelihoods


cdef inline int32_t order_of(const float* score) noexcept nogil:
    """An integer that sorts as the float does."""
    cdef int32_t bits
    memcpy(&bits, score, sizeof(float))
    return bits ^ (bits >> 31 & 0x7fffffff)


cdef inline int count_above(const float* scores, int n_frames, int32_t bar) noexcept nogil:
    cdef int t, count = 0
    for t in range(n_frames):
        count += order_of(scores + t) > bar
    return count


cdef inline Selection select_reliable(
    const float* frames, const float* scores, int n_frames, Py_ssize_t n_features, int n_reliable, int step,
    float* reliable,
) noexcept nogil:
    """Copy the frames that the UBM finds likeliest, in order, and drop the doubtful and the unreliable ones."""
    cdef Selection selection = Selection(0, 0)
    cdef int64_t low = -0x80000000LL, bar = low, high = 0x7fffffff
    cdef int t, kept = 0, n_above = n_frames
    while n_above != n_reliable and low < high:  # bisect for the lowest bar that at most n_reliable frames clear
        bar = (low + high) >> 1
        n_above = count_above(scores, n_frames, bar)
        if n_above > n_reliable:
            low = bar + 1
        else:
            high = bar
    if n_above != n_reliable:
        bar, n_above = high, count_above(scores, n_frames, high)
    cdef int n_ties = n_reliable - n_above  # of equal frames, the earlier are kept
    for t in range(n_frames):
        if kept < n_reliable and order_of(scores + t) >= bar + (n_ties == 0):
            n_ties -= order_of(scores + t) == bar
            copy_floats(reliable + kept * n_features, frames + t * n_features, n_features)
            kept += 1
            selection.n_leading += t < step
            selection.score += scores[t]
    return selection
