"""The settings of the broadcast preset, with their limits. ubmfast/stream/presets.py says what each means."""

from libc.stdint cimport int64_t

cimport packs
from packs cimport Pack


cdef struct BroadcastSettings:
    double latency, window, min_pause, min_speech
    float change_cost, cue_weight, pause_bonus, spread, programme, familiarity, recency, certainty, run_memory
    float same_speaker, twin, run_noise, speaker_noise, rivalry, staleness, habit, suspicion
    float speech_on, speech_off, music_on, tone_on
    # The user's own:
    int64_t max_speakers  # or 0 for any number
    bint overlap
    float overlap_on, share


cdef inline void exchange_thresholds(BroadcastSettings* self, Pack* pack) noexcept nogil:
    """All that a model brings with it."""
    packs.real(pack, "window", &self.window, 0, 10)
    packs.single(pack, "change_cost", &self.change_cost, -1e6, 1e6)
    packs.single(pack, "cue_weight", &self.cue_weight, -1e6, 1e6)
    packs.single(pack, "pause_bonus", &self.pause_bonus, -1e6, 1e6)
    packs.single(pack, "spread", &self.spread, 1e-6, 1e6)
    packs.single(pack, "programme", &self.programme, -1e6, 1e6)
    packs.single(pack, "familiarity", &self.familiarity, -1e6, 1e6)
    packs.single(pack, "recency", &self.recency, -1e6, 1e6)
    packs.single(pack, "certainty", &self.certainty, 1e-6, 1e6)
    packs.single(pack, "run_memory", &self.run_memory, 1e-6, 1e6)
    packs.single(pack, "same_speaker", &self.same_speaker, -1e6, 1e6)
    packs.single(pack, "twin", &self.twin, -1e6, 1e6)
    packs.single(pack, "run_noise", &self.run_noise, 1e-6, 1e6)
    packs.single(pack, "speaker_noise", &self.speaker_noise, 1e-6, 1e6)
    packs.single(pack, "rivalry", &self.rivalry, -1e6, 1e6)
    packs.single(pack, "staleness", &self.staleness, -1e6, 1e6)
    packs.single(pack, "habit", &self.habit, -1e6, 1e6)
    packs.single(pack, "suspicion", &self.suspicion, -1e6, 1e6)
    packs.single(pack, "speech_on", &self.speech_on, -1e6, 1e6)
    packs.single(pack, "speech_off", &self.speech_off, -1e6, 1e6)
    packs.real(pack, "min_pause", &self.min_pause, 1e-6, 10)
    packs.real(pack, "min_speech", &self.min_speech, 1e-6, 10)
    packs.single(pack, "music_on", &self.music_on, -1e6, 1e6)
    packs.single(pack, "tone_on", &self.tone_on, -1e6, 1e6)


cdef inline void choose_preset(BroadcastSettings* self, bint precise) noexcept nogil:
    """Add a preset's defaults to a model's thresholds. `precise` cuts eagerly, since it checks what it cuts."""
    self.latency, self.overlap_on = 3, -1
    if precise:
        self.latency, self.share, self.window = 5, 0.21, 0
        self.change_cost, self.cue_weight, self.pause_bonus = -0.03, 0.02, 0.085
        self.spread *= 0.88


cdef inline void exchange(BroadcastSettings* self, Pack* pack) noexcept nogil:
    packs.real(pack, "latency", &self.latency, 1, 10)
    exchange_thresholds(self, pack)
    packs.integer(pack, "max_speakers", &self.max_speakers, 0, 1000)
    packs.flag(pack, "overlap", &self.overlap)
    packs.single(pack, "overlap_on", &self.overlap_on, -1e6, 1e6)
    packs.single(pack, "share", &self.share, 0, 1)


cdef inline bint same_shape(const BroadcastSettings* a, const BroadcastSettings* b) noexcept nogil:
    """Whether a state of one fits the other. Thresholds may differ."""
    return a.latency == b.latency and a.window == b.window
