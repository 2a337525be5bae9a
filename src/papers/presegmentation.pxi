"""The first stage of the segmentation paper: frame categorisation, divergence and peaks (eq. 3-7)."""

cimport cython
from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from kernels cimport divergence
from simd cimport WIDEST, copy_floats, round_up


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


cdef Selection select_reliable(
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


cdef struct RecentState:
    int64_t count


@cython.final
cdef class Recent(Stage):
    """The mean of the last M values, on which every dynamic threshold rests (eq. 6-7)."""

    cdef public RecentState state
    cdef float* values
    cdef Py_ssize_t length

    def __init__(self, Py_ssize_t length):
        self.length = length
        self.values = <float*>self.remember("values", length, np.float32)

    cdef bint is_sound(self):
        return 0 <= self.state.count < FOREVER

    cdef void add(self, float value) noexcept nogil:
        self.values[self.state.count % self.length] = value
        self.state.count += 1

    cdef float mean(self) noexcept nogil:
        cdef Py_ssize_t n = min(self.state.count, <int64_t>self.length)
        return sum_of(self.values, n) / n if n else 0

    cdef float deviation(self) noexcept nogil:
        cdef Py_ssize_t i, n = min(self.state.count, <int64_t>self.length)
        cdef float mean = self.mean(), total = 0
        for i in range(n):
            total += (self.values[i] - mean) ** 2
        return sqrtf(total / n) if n else 0


cdef struct PeaksState:
    int64_t n_windows
    float distance, valley  # the last D, and the minimum at the foot of its slope
    int64_t summit  # the window of the highest D that cleared the thresholds and awaits its verdict
    float height, strength  # that D, and the share of it that cleared them; zero if there is none


@cython.final
cdef class Peaks(Stage):
    """Compares each sub-segment with the one that ends where it starts, and picks the peaks."""

    cdef public PeaksState state
    cdef Recent distances, valleys
    cdef Py_ssize_t n_features, n_reliable, window_steps, reach
    cdef float alpha1, alpha2, shrinkage
    cdef float threshold  # the last that a D had to clear
    cdef bint mean_term
    cdef float* gaussians  # a ring of window_steps + 1
    cdef float* prior
    cdef float* scratch

    def __init__(self, settings, Py_ssize_t n_reliable, covariance):
        self.n_features, self.n_reliable, self.window_steps = len(covariance), n_reliable, settings.window_steps
        self.alpha1, self.alpha2, self.reach = settings.alpha1, settings.alpha2, settings.peak_reach
        self.shrinkage, self.mean_term = settings.shrinkage, settings.mean_term
        self.distances, self.valleys = Recent(settings.history), Recent(settings.history)
        width = round_up(self.n_features, WIDEST)
        self.prior = <float*>self.keep(np.pad(covariance, ((0, 0), (0, width - self.n_features))), np.float32)
        self.scratch = self.floats(n_reliable * width)
        shape = (self.window_steps + 1, divergence.gaussian_size(self.n_features))
        self.gaussians = <float*>self.remember("gaussians", shape, np.float32)

    cdef bint is_sound(self):
        return 0 <= self.state.summit <= self.state.n_windows < FOREVER

    cdef float* gaussian(self, int64_t window) noexcept nogil:
        return self.gaussians + window % (self.window_steps + 1) * divergence.gaussian_size(self.n_features)

    cdef void describe(self, const float* reliable, Py_ssize_t n_frames, float* gaussian) noexcept nogil:
        cdef Py_ssize_t i, width = round_up(self.n_features, WIDEST)
        cdef float shrinkage = self.shrinkage
        divergence.estimate(reliable, n_frames, self.n_features, gaussian, self.scratch)
        while True:
            for i in range(self.n_features * width):
                gaussian[width + i] += shrinkage * (self.prior[i] - gaussian[width + i])
            # A steady tone has a singular covariance; the global one then lends it some spread.
            if divergence.invert(gaussian, self.n_features) or shrinkage >= 1:
                return
            shrinkage = min(<float>1, max(<float>0.01, 10 * shrinkage))

    cdef float add(self, const float* reliable, Py_ssize_t n_frames) noexcept nogil:
        """Take the next sub-segment. Returns a strength in (0, 1] if a potential change lies `reach` back."""
        cdef int64_t window = self.state.n_windows
        self.describe(reliable, n_frames, self.gaussian(window))
        self.state.n_windows += 1
        if window < self.window_steps:
            return 0
        cdef float distance = divergence.divergence(
            self.gaussian(window - self.window_steps), self.gaussian(window), self.n_features, self.mean_term
        )
        if distance < self.state.distance or window == self.window_steps:
            self.state.valley = distance
        cdef float strength = 0, threshold = max(
            self.alpha1 * self.distances.mean(), self.state.valley + self.alpha2 * self.valleys.mean()
        )
        if distance >= self.state.height:
            self.state.height = self.state.strength = 0
        elif window == self.state.summit + self.reach:
            strength = self.state.strength
            self.state.height = self.state.strength = 0
        if distance > threshold and self.state.height == 0:
            self.state.summit, self.state.height, self.state.strength = window, distance, 1 - threshold / distance
        self.state.distance, self.threshold = distance, threshold
        self.distances.add(distance)
        self.valleys.add(self.state.valley)
        return strength

    def push(self, const float[:, ::1] reliable):
        """`add` for frames that were chosen some other way, as in the paper's K-Means baseline."""
        if not 0 < reliable.shape[0] <= self.n_reliable or reliable.shape[1] != self.n_features:
            raise ValueError("these frames do not fit a sub-segment")
        return self.add(&reliable[0, 0], reliable.shape[0])
