"""Potential changes: peaks in the divergence of each sub-segment from the last (segmentation paper, eq. 4-7)."""

from libc.stdint cimport int64_t

cimport packs
from arena cimport Arena, is_counting, take_floats
from finite cimport ANY_FINITE
from kernels cimport divergence
from packs cimport Pack
from papers cimport recent
from papers.recent cimport Recent
from papers.settings cimport PaperSettings
from simd cimport WIDEST, copy_floats, round_up


cdef struct Peaks:
    PaperSettings settings
    Py_ssize_t n_features, n_reliable
    Recent distances, valleys
    float* gaussians  # a ring of window_steps + 1
    float* prior
    float* scratch
    int64_t n_windows
    float distance, valley  # the last D, and the minimum at the foot of its slope
    float threshold  # the last that a D had to clear
    int64_t summit  # the window of the highest D that cleared the thresholds and awaits its verdict
    float height, strength  # that D, and the share of it that cleared them; zero if there is none


cdef inline int64_t ring_size(const Peaks* self) noexcept nogil:
    return (self.settings.window_steps + 1) * divergence.gaussian_size(self.n_features)


cdef inline void init(
    Peaks* self, Arena* arena, const PaperSettings* settings, Py_ssize_t n_reliable, Py_ssize_t n_features,
    const float* covariance,
) noexcept nogil:
    cdef Py_ssize_t row, width = round_up(n_features, WIDEST)
    self.settings, self.n_features, self.n_reliable = settings[0], n_features, n_reliable
    recent.init(&self.distances, arena, settings.history)
    recent.init(&self.valleys, arena, settings.history)
    self.prior, self.scratch = take_floats(arena, n_features * width), take_floats(arena, <int64_t>n_reliable * width)
    self.gaussians = take_floats(arena, ring_size(self))
    for row in range(0 if is_counting(arena) else n_features):
        copy_floats(self.prior + row * width, covariance + row * n_features, n_features)


cdef inline void exchange(Peaks* self, Pack* pack) noexcept nogil:
    packs.stage(pack, "peaks")
    packs.counter(pack, "n_windows", &self.n_windows)
    packs.integer(pack, "summit", &self.summit, 0, self.n_windows)
    packs.single(pack, "distance", &self.distance, -ANY_FINITE, ANY_FINITE)
    packs.single(pack, "valley", &self.valley, -ANY_FINITE, ANY_FINITE)
    packs.single(pack, "height", &self.height, -ANY_FINITE, ANY_FINITE)
    packs.single(pack, "strength", &self.strength, -ANY_FINITE, ANY_FINITE)
    packs.floats(pack, "gaussians", self.gaussians, ring_size(self), ANY_FINITE)
    recent.exchange(&self.distances, pack, "distances")
    recent.exchange(&self.valleys, pack, "valleys")


cdef inline float* gaussian_of(const Peaks* self, int64_t window) noexcept nogil:
    return self.gaussians + window % (self.settings.window_steps + 1) * divergence.gaussian_size(self.n_features)


cdef inline void describe(Peaks* self, const float* reliable, Py_ssize_t n_frames, float* gaussian) noexcept nogil:
    cdef Py_ssize_t i, width = round_up(self.n_features, WIDEST)
    cdef float shrinkage = self.settings.shrinkage
    divergence.estimate(reliable, n_frames, self.n_features, gaussian, self.scratch)
    while True:
        for i in range(self.n_features * width):
            gaussian[width + i] += shrinkage * (self.prior[i] - gaussian[width + i])
        # A steady tone has a singular covariance; the global one then lends it some spread.
        if divergence.invert(gaussian, self.n_features) or shrinkage >= 1:
            return
        shrinkage = min(<float>1, max(<float>0.01, 10 * shrinkage))


cdef inline float add(Peaks* self, const float* reliable, Py_ssize_t n_frames) noexcept nogil:
    """Take the next sub-segment. Returns a strength in (0, 1] if a potential change lies `peak_reach` back."""
    cdef int64_t window = self.n_windows, window_steps = self.settings.window_steps
    describe(self, reliable, n_frames, gaussian_of(self, window))
    self.n_windows += 1
    if window < window_steps:
        return 0
    cdef float distance = divergence.divergence(
        gaussian_of(self, window - window_steps), gaussian_of(self, window), self.n_features, self.settings.mean_term
    )
    if distance < self.distance or window == window_steps:
        self.valley = distance
    cdef float strength = 0, threshold = max(
        self.settings.alpha1 * recent.mean(&self.distances),
        self.valley + self.settings.alpha2 * recent.mean(&self.valleys),
    )
    if distance >= self.height:
        self.height = self.strength = 0
    elif window == self.summit + self.settings.peak_reach:
        strength = min(self.strength, <float>1)
        self.height = self.strength = 0
    if distance > threshold and self.height == 0:
        self.summit, self.height, self.strength = window, distance, 1 - threshold / distance
    self.distance, self.threshold = distance, threshold
    recent.add(&self.distances, distance)
    recent.add(&self.valleys, self.valley)
    return strength
