"""The settings of the papers' segmenter, with their limits. ubmfast/stream/presets.py says what each means."""

from libc.stdint cimport int64_t

cimport packs
from packs cimport Pack


cdef struct PaperSettings:
    double step, reliable_share
    int64_t window_steps, history, peak_reach
    float shrinkage, alpha1, alpha2, beta, leniency, margin, relevance
    bint mean_term, refine, exact_adaptation


cdef inline void exchange(PaperSettings* self, Pack* pack) noexcept nogil:
    packs.real(pack, "step", &self.step, 1e-6, 10)
    packs.integer(pack, "window_steps", &self.window_steps, 1, 100)
    packs.real(pack, "reliable_share", &self.reliable_share, 1e-6, 1)
    packs.flag(pack, "mean_term", &self.mean_term)
    packs.single(pack, "shrinkage", &self.shrinkage, 0, 1)
    packs.integer(pack, "history", &self.history, 1, 10000)
    packs.single(pack, "alpha1", &self.alpha1, 0, 1e30)
    packs.single(pack, "alpha2", &self.alpha2, 0, 1e30)
    packs.integer(pack, "peak_reach", &self.peak_reach, 1, 100)
    self.refine = packs.optional(pack, "beta", self.refine)
    if self.refine:
        packs.single(pack, "beta", &self.beta, -1e30, 1e30)
    packs.single(pack, "leniency", &self.leniency, -1e30, 1e30)
    packs.single(pack, "margin", &self.margin, -1e30, 1e30)
    packs.single(pack, "relevance", &self.relevance, 1e-6, 1e30)
    packs.flag(pack, "exact_adaptation", &self.exact_adaptation)


cdef inline bint same_shape(const PaperSettings* a, const PaperSettings* b) noexcept nogil:
    """Whether a state of one fits the other. Thresholds may differ."""
    return (
        a.step == b.step and a.window_steps == b.window_steps and a.reliable_share == b.reliable_share
        and a.history == b.history and a.peak_reach == b.peak_reach and a.exact_adaptation == b.exact_adaptation
    )
