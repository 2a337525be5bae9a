"""The papers' segmenter: potential changes from `Peaks`, confirmed by a likelihood ratio (section 4)."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memmove

from kernels cimport mixture
from simd cimport copy_floats


cdef float SILENCE = -16  # log energy of a frame, about -95 dBFS
cdef float SPEECH_MARGIN = 1.4  # 6 dB above the noise floor
cdef double LONGEST_MEMORY = 1 << 18  # frames; past this, float32 sums would stop growing


cdef struct PaperState:
    int64_t n_steps, filled  # whole steps taken, and frames of the next one
    int64_t learned_until  # the step up to which the speaker model has seen the stream
    bint step_has_sound, floor_known
    float noise_floor


@cython.final
cdef class PaperDetector(Detector):
    """Advances a step (0.5 s) at a time. A step with no speech is skipped, so silence adds time and nothing else."""

    cdef public PaperState state
    cdef Scorer ubm
    cdef Peaks peaks
    cdef SpeakerModel speaker
    cdef Recent ratios
    cdef Py_ssize_t step, window_steps, n_reliable, longest_wait, n_waiting
    cdef float beta, leniency, margin, floor_rise
    cdef bint refine
    cdef float* frames  # the latest sub-segment, whose last step is filling
    cdef float* scores  # their UBM log-likelihoods
    cdef float* reliable  # a ring of the reliable frames of the sub-segments that await their verdict
    cdef Selection* selections
    cdef float* reliable_scores
    cdef int64_t* starts  # a ring of the ticks at which the last steps began
    cdef float* scratch

    def __init__(self, settings, Scorer ubm, covariance, double frame_rate):
        self.ubm, self.n_features, self.frames_per_tick = ubm, ubm.gmm.n_features, 1
        self.step, self.window_steps = max(1, round(settings.step * frame_rate)), settings.window_steps
        cdef Py_ssize_t window = self.step * self.window_steps
        self.n_reliable = max(1, round(window * settings.reliable_share))
        self.refine, self.beta = settings.beta is not None, settings.beta or 0
        self.leniency, self.margin = settings.leniency, settings.margin
        self.floor_rise = 0.7 / frame_rate  # 3 dB a second
        self.n_waiting = settings.peak_reach + 1
        self.longest_wait = 3 * window + self.n_waiting * self.step
        self.peaks, self.ratios = Peaks(settings, self.n_reliable, covariance), Recent(settings.history)
        self.speaker = SpeakerModel(ubm, settings.relevance, settings.exact_adaptation)
        self.turns = Turns(
            self.longest_wait + self.step, *(max(1, round(s * frame_rate)) for s in settings.turn_limits())
        )
        self.stages = {
            "peaks": self.peaks, "distances": self.peaks.distances, "valleys": self.peaks.valleys,
            "speaker": self.speaker, "ratios": self.ratios, "turns": self.turns,
        }
        self.frames = <float*>self.remember("frames", (window, self.n_features), np.float32)
        self.scores = <float*>self.remember("scores", window, np.float32)
        shape = (self.n_waiting, self.n_reliable, self.n_features)
        self.reliable = <float*>self.remember("reliable", shape, np.float32)
        self.selections = <Selection*>self.remember("selections", (self.n_waiting, 2), np.float32)
        self.starts = <int64_t*>self.remember("starts", self.window_steps + self.n_waiting, np.int64)
        self.reliable_scores = self.floats(self.n_reliable)
        self.scratch = self.speaker.scratch  # the two never need it at once

    cdef bint is_sound(self):
        leading = self.arrays["selections"][:, 0]
        return (
            0 <= self.state.filled < self.step and 0 <= self.state.n_steps < FOREVER
            and self.turns.state.heard - self.turns.state.committed <= self.longest_wait + self.state.filled
            and 0 <= leading.min() <= leading.max() <= self.n_reliable
            and self.arrays["starts"].max() <= self.turns.state.heard
        )

    cdef Py_ssize_t wanted(self) noexcept nogil:
        return self.step - self.state.filled

    cdef bint has_speech(self, float energy) noexcept nogil:
        """Whether a frame stands above a noise floor that falls at once and rises slowly."""
        if energy < SILENCE:
            return False
        self.state.noise_floor = (
            min(energy, self.state.noise_floor + self.floor_rise) if self.state.floor_known else energy
        )
        self.state.floor_known = True
        return energy > self.state.noise_floor + SPEECH_MARGIN

    cdef void consume(self, const float* rows, const float* energies, Py_ssize_t n_frames) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(n_frames):
            self.hear(rows + t * self.n_features, self.has_speech(energies[t]))

    cdef inline void hear(self, const float* frame, bint active) noexcept nogil:
        cdef Py_ssize_t row = (self.window_steps - 1) * self.step + self.state.filled
        self.turns.hear(active)
        self.turns.state.frames_heard += 1
        self.state.step_has_sound |= active
        copy_floats(self.frames + row * self.n_features, frame, self.n_features)
        self.state.filled += 1
        if self.state.filled == self.step:
            if self.state.step_has_sound:
                self.take_step()
            self.state.filled = 0
            self.state.step_has_sound = False
            self.commit_until(self.turns.state.heard - self.longest_wait)

    cdef void commit_until(self, int64_t tick) noexcept nogil:
        while self.turns.state.committed < tick:
            self.turns.commit()

    cdef void flush(self) noexcept nogil:
        self.commit_until(self.turns.state.heard)

    cdef void take_step(self) noexcept nogil:
        cdef Py_ssize_t n = self.n_features, older = (self.window_steps - 1) * self.step
        cdef Py_ssize_t n_starts = self.window_steps + self.n_waiting
        cdef int64_t window = self.state.n_steps + 1 - self.window_steps  # named by its first step
        cdef int64_t judged = window - self.peaks.reach  # a peak shows only once the divergences after it are lower
        cdef float strength
        self.starts[self.state.n_steps % n_starts] = self.turns.state.heard - self.step
        self.state.n_steps += 1
        mixture.score_frames(&self.ubm.gmm, self.frames + older * n, self.step, self.scores + older, self.scratch)
        if window >= 0:
            self.selections[window % self.n_waiting] = select_reliable(
                self.frames, self.scores, older + self.step, n, self.n_reliable, self.step, self.reliable_in(window)
            )
            strength = self.peaks.add(self.reliable_in(window), self.n_reliable)
            if self.trace is not None and window >= self.window_steps:
                self.trace.score(
                    self.starts[window % n_starts], self.step, self.peaks.state.distance, self.peaks.threshold
                )
            if judged >= 0:
                if self.confirm(judged, strength):
                    self.turns.change(strength, self.turns.state.speaker + 1)
                self.commit_until(self.starts[(judged + 1) % n_starts])
        memmove(self.frames, self.frames + self.step * n, older * n * sizeof(float))
        memmove(self.scores, self.scores + self.step, older * sizeof(float))

    cdef float* reliable_in(self, int64_t window) noexcept nogil:
        return self.reliable + window % self.n_waiting * self.n_reliable * self.n_features

    cdef float likelihood_ratio(self, int64_t window) noexcept nogil:
        """The mean log-likelihood ratio of the current speaker to the UBM."""
        self.speaker.score(self.reliable_in(window), self.n_reliable, self.reliable_scores)
        cdef double total = sum_of(self.reliable_scores, self.n_reliable)
        return (total - self.selections[window % self.n_waiting].score) / self.n_reliable

    cdef bint confirm(self, int64_t window, float strength) noexcept nogil:
        """Whether a sub-segment starts with a new speaker. Either way, the speaker model learns from it."""
        cdef bint potential = strength > 0
        if not self.refine:
            return potential
        cdef const float* reliable = self.reliable_in(window)
        cdef Py_ssize_t n_leading = <Py_ssize_t>self.selections[window % self.n_waiting].n_leading
        cdef bint unseen = window >= self.state.learned_until
        cdef float ratio = self.likelihood_ratio(window) if window and (potential or unseen) else 0
        cdef bint changed = potential and ratio < (
            (self.beta + self.leniency * strength) * self.ratios.mean() - self.margin * self.ratios.deviation()
        )
        if changed or window == 0:
            self.speaker.fade(0)
            self.speaker.learn(reliable, self.n_reliable)
            self.state.learned_until = window + self.window_steps
        elif unseen:
            self.ratios.add(ratio)
            if self.speaker.state.n_frames > LONGEST_MEMORY:
                self.speaker.fade(0.5)
            self.speaker.learn(reliable, n_leading)
        return changed
