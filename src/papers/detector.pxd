"""The papers' segmenter: potential changes from the peaks, confirmed by a likelihood ratio (section 4).

It advances a step (0.5 s) at a time. A step with no speech is skipped, so silence adds time and nothing else.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy, memmove

cimport packs
from arena cimport Arena, take, take_floats
from finite cimport ANY_FINITE
from kernels cimport mixture
from packs cimport Pack
from papers cimport adaptation, peaks, recent
from papers.adaptation cimport SpeakerModel
from papers.peaks cimport Peaks
from papers.recent cimport Recent
from papers.selection cimport Selection, select_reliable
from papers.settings cimport PaperSettings
from papers.ubm cimport Ubm
from simd cimport copy_floats, sum_of
from stream cimport trace, turns
from stream.trace cimport Trace
from stream.turns cimport LONGEST_TURN, Turns, in_ticks


cdef extern from *:
    const float QUIETEST "-16.f"  # log energy of a frame, about -95 dBFS
    const float SPEECH_MARGIN "1.4f"  # 6 dB above the noise floor


cdef enum:
    LONGEST_MEMORY = 1 << 18  # frames; past this, float32 sums would stop growing


cdef struct PaperDetector:
    PaperSettings settings
    const Ubm* ubm
    Turns* turns
    Trace* trace
    Peaks peaks
    SpeakerModel speaker
    Recent ratios
    Py_ssize_t n_features, step, window, n_reliable, longest_wait, n_waiting, n_starts
    float floor_rise
    float* frames  # the latest sub-segment, whose last step is filling
    float* scores  # their UBM log-likelihoods
    float* reliable  # a ring of the reliable frames of the sub-segments that await their verdict
    Selection* selections
    float* reliable_scores
    int64_t* starts  # a ring of the ticks at which the last steps began
    int64_t n_steps, filled  # whole steps taken, and frames of the next one
    int64_t learned_until  # the step up to which the speaker model has seen the stream
    int64_t least_label  # that a new speaker may get
    bint step_has_sound, floor_known
    float noise_floor
    float* last_frame  # of another front end
    bint has_last_frame


cdef inline void init(
    PaperDetector* self, Arena* arena, const PaperSettings* settings, const Ubm* ubm, const float* covariance,
    double frame_rate, Turns* output, Trace* picture,
) noexcept nogil:
    cdef int64_t n = ubm.gmm.n_features
    self.settings, self.ubm, self.turns, self.trace, self.n_features = settings[0], ubm, output, picture, n
    self.step = in_ticks(settings.step * frame_rate)
    self.window, self.n_waiting = self.step * settings.window_steps, settings.peak_reach + 1
    self.n_reliable = in_ticks(self.window * settings.reliable_share)
    self.n_starts = settings.window_steps + self.n_waiting
    self.longest_wait = 3 * self.window + self.n_waiting * self.step
    self.floor_rise = 0.7 / frame_rate  # 3 dB a second
    peaks.init(&self.peaks, arena, settings, self.n_reliable, n, covariance)
    recent.init(&self.ratios, arena, settings.history)
    adaptation.init(&self.speaker, arena, ubm, settings.relevance, settings.exact_adaptation)
    turns.init(
        output, arena, self.longest_wait + self.step, in_ticks(frame_rate), in_ticks(0.15 * frame_rate),
        in_ticks(LONGEST_TURN * frame_rate),
    )
    self.frames, self.scores = take_floats(arena, self.window * n), take_floats(arena, self.window)
    self.reliable = take_floats(arena, n * self.n_waiting * self.n_reliable)
    self.selections = <Selection*>take(arena, self.n_waiting * sizeof(Selection))
    self.starts = <int64_t*>take(arena, self.n_starts * sizeof(int64_t))
    self.reliable_scores, self.last_frame = take_floats(arena, self.n_reliable), take_floats(arena, n)


cdef inline void exchange(PaperDetector* self, Pack* pack) noexcept nogil:
    """The turns come first."""
    cdef Py_ssize_t i
    packs.stage(pack, "detector")
    packs.counter(pack, "n_steps", &self.n_steps)
    packs.integer(pack, "filled", &self.filled, 0, self.step - 1)
    packs.counter(pack, "learned_until", &self.learned_until)
    packs.counter(pack, "least_label", &self.least_label)
    packs.flag(pack, "step_has_sound", &self.step_has_sound)
    packs.flag(pack, "floor_known", &self.floor_known)
    packs.single(pack, "noise_floor", &self.noise_floor, -1000, 1000)
    packs.floats(pack, "frames", self.frames, self.window * self.n_features, ANY_FINITE)
    packs.floats(pack, "scores", self.scores, self.window, ANY_FINITE)
    packs.floats(pack, "reliable", self.reliable, self.n_waiting * self.n_reliable * self.n_features, ANY_FINITE)
    packs.floats(pack, "selections", <float*>self.selections, 2 * self.n_waiting, ANY_FINITE)
    packs.counters(pack, "starts", self.starts, self.n_starts, self.turns.heard)
    for i in range(self.n_waiting):
        packs.require(pack, 0 <= self.selections[i].n_leading <= self.n_reliable, "its counters do not agree")
    packs.require(
        pack, self.filled <= self.turns.heard <= self.turns.committed + self.longest_wait + self.filled,
        "its counters do not agree",
    )
    peaks.exchange(&self.peaks, pack)
    adaptation.exchange(&self.speaker, pack)
    recent.exchange(&self.ratios, pack, "ratios")


cdef inline void exchange_last_frame(PaperDetector* self, Pack* pack) noexcept nogil:
    packs.stage(pack, "repeats")
    packs.flag(pack, "started", &self.has_last_frame)
    packs.floats(pack, "last", self.last_frame, self.n_features, ANY_FINITE)


cdef inline Py_ssize_t wanted(const PaperDetector* self) noexcept nogil:
    """How many more frames it needs before it can decide anything."""
    return self.step - self.filled


cdef inline bint has_speech(PaperDetector* self, float energy) noexcept nogil:
    """Whether a frame stands above a noise floor that falls at once and rises slowly."""
    if energy < QUIETEST:
        return False
    self.noise_floor = min(energy, self.noise_floor + self.floor_rise) if self.floor_known else energy
    self.floor_known = True
    return energy > self.noise_floor + SPEECH_MARGIN


cdef inline bint is_new(PaperDetector* self, const float* frame) noexcept nogil:
    """Foreign frames come with no energy, but any front end turns digital silence into one frame, repeated."""
    cdef bint differs = self.has_last_frame and memcmp(self.last_frame, frame, self.n_features * sizeof(float)) != 0
    memcpy(self.last_frame, frame, self.n_features * sizeof(float))
    self.has_last_frame = True
    return differs


cdef inline void commit_until(PaperDetector* self, int64_t tick) noexcept nogil:
    while self.turns.committed < tick:
        turns.commit(self.turns)


cdef inline float* reliable_in(const PaperDetector* self, int64_t window) noexcept nogil:
    return self.reliable + window % self.n_waiting * self.n_reliable * self.n_features


cdef inline float likelihood_ratio(PaperDetector* self, int64_t window) noexcept nogil:
    """The mean log-likelihood ratio of the current speaker to the UBM."""
    adaptation.score(&self.speaker, reliable_in(self, window), self.n_reliable, self.reliable_scores)
    cdef double total = sum_of(self.reliable_scores, self.n_reliable)
    return (total - self.selections[window % self.n_waiting].score) / self.n_reliable


cdef inline bint confirm(PaperDetector* self, int64_t window, float strength) noexcept nogil:
    """Whether a sub-segment starts with a new speaker. Either way, the speaker model learns from it."""
    cdef bint potential = strength > 0
    if not self.settings.refine:
        return potential
    cdef const float* reliable = reliable_in(self, window)
    cdef Py_ssize_t n_leading = <Py_ssize_t>self.selections[window % self.n_waiting].n_leading
    cdef bint unseen = window >= self.learned_until
    cdef float ratio = likelihood_ratio(self, window) if window and (potential or unseen) else 0
    cdef bint changed = potential and ratio < (
        (self.settings.beta + self.settings.leniency * strength) * recent.mean(&self.ratios)
        - self.settings.margin * recent.deviation(&self.ratios)
    )
    if changed or window == 0:
        adaptation.fade(&self.speaker, 0)
        adaptation.learn(&self.speaker, reliable, self.n_reliable)
        self.learned_until = window + self.settings.window_steps
    elif unseen:
        recent.add(&self.ratios, ratio)
        if self.speaker.n_frames > LONGEST_MEMORY:
            adaptation.fade(&self.speaker, 0.5)
        adaptation.learn(&self.speaker, reliable, n_leading)
    return changed


cdef inline void take_step(PaperDetector* self) noexcept nogil:
    cdef Py_ssize_t n = self.n_features, older = self.window - self.step
    cdef int64_t window = self.n_steps + 1 - self.settings.window_steps  # named by its first step
    cdef int64_t judged = window - self.settings.peak_reach  # a peak shows once the divergences after it are lower
    cdef float strength
    self.starts[self.n_steps % self.n_starts] = self.turns.heard - self.step
    self.n_steps += 1
    mixture.score_frames(&self.ubm.gmm, self.frames + older * n, self.step, self.scores + older, self.speaker.scratch)
    if window >= 0:
        self.selections[window % self.n_waiting] = select_reliable(
            self.frames, self.scores, self.window, n, self.n_reliable, self.step, reliable_in(self, window)
        )
        strength = peaks.add(&self.peaks, reliable_in(self, window), self.n_reliable)
        if window >= self.settings.window_steps:
            trace.add_score(
                self.trace, self.starts[window % self.n_starts], self.step, self.peaks.distance, self.peaks.threshold
            )
        if judged >= 0:
            if confirm(self, judged, strength):
                turns.change(self.turns, strength, max(self.turns.speaker + 1, self.least_label))
            commit_until(self, self.starts[(judged + 1) % self.n_starts])
    memmove(self.frames, self.frames + self.step * n, older * n * sizeof(float))
    memmove(self.scores, self.scores + self.step, older * sizeof(float))


cdef inline void hear(PaperDetector* self, const float* frame, bint active) noexcept nogil:
    turns.hear(self.turns, active)
    self.turns.frames_heard += 1
    self.step_has_sound |= active
    copy_floats(self.frames + (self.window - self.step + self.filled) * self.n_features, frame, self.n_features)
    self.filled += 1
    if self.filled == self.step:
        if self.step_has_sound:
            take_step(self)
        self.filled, self.step_has_sound = 0, False
        commit_until(self, self.turns.heard - self.longest_wait)


cdef inline void flush(PaperDetector* self) noexcept nogil:
    commit_until(self, self.turns.heard)
