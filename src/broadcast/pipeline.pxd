"""The broadcast preset: frames go through the encoder, and its ticks to the tracker."""

from libc.math cimport logf
from libc.stdint cimport int64_t, uint8_t

cimport packs
from arena cimport Arena, take
from broadcast cimport encoder, tracker
from broadcast.encoder cimport Encoder
from broadcast.network cimport TONE_LOGIT
from broadcast.calibration cimport BroadcastSettings
from broadcast.search cimport STEP
from broadcast.tracker cimport Tracker
from interface cimport VoiceModel
from packs cimport Pack
from precise cimport referee
from precise.referee cimport Referee
from simd cimport WIDEST
from stream.model cimport Model
from stream.stopwatch cimport ENCODING, Stopwatch, lap
from stream.trace cimport Trace
from stream.turns cimport Turns


cdef enum:
    LONGEST_LOOKAHEAD = 1024  # ticks
    IN_FLIGHT = 128  # more ticks than any encoder's delay and batch


cdef struct Pipeline:
    Encoder encoder
    Tracker tracker
    Referee referee  # of `precise`
    Stopwatch* stopwatch
    int64_t n_ticks  # out of the encoder, its delay included
    float silence  # the log energy of a frame at -60 dBFS
    uint8_t* audible  # a ring: whether each tick inside the encoder is louder than that


cdef inline Py_ssize_t batch_of(const BroadcastSettings* settings) noexcept nogil:
    return 8 if settings.latency >= 2 else 4


cdef inline double tick_seconds(const Model* model) noexcept nogil:
    return 2 / (<double>model.front_end.sample_rate / model.front_end.hop_length)


cdef inline Py_ssize_t lookahead_of(const Model* model, const BroadcastSettings* settings) noexcept nogil:
    """The last tick pays for the frame's own length and for the resampler."""
    cdef Py_ssize_t n_ticks = <Py_ssize_t>(settings.latency / tick_seconds(model) + 1e-6)
    return (n_ticks - model.network.delay - batch_of(settings) - 1) // STEP * STEP


cdef inline bint can_work(const Model* model, const BroadcastSettings* settings) noexcept nogil:
    return STEP <= lookahead_of(model, settings) <= LONGEST_LOOKAHEAD and (
        settings.window <= 10 * LONGEST_LOOKAHEAD * tick_seconds(model)
    )


cdef inline void init(
    Pipeline* self, Arena* arena, const Model* model, const BroadcastSettings* settings, Turns* output,
    Trace* picture, Stopwatch* stopwatch, const VoiceModel* voice_model,
) noexcept nogil:
    """With a voice model it is `precise`."""
    self.stopwatch, self.silence = stopwatch, logf(1e-6 * model.front_end.frame_length)
    self.audible = <uint8_t*>take(arena, IN_FLIGHT)
    encoder.init(&self.encoder, arena, &model.network, batch_of(settings), &model.rested)
    cdef Py_ssize_t undecided = lookahead_of(model, settings) + STEP + model.network.delay + batch_of(settings)
    if voice_model != NULL:
        referee.init(
            &self.referee, arena, voice_model, &model.space, output, settings.share,
            settings.max_speakers, 2 * undecided + WIDEST, model.front_end.hop_length,
        )
    tracker.init(
        &self.tracker, arena, settings, &model.crowd, tick_seconds(model), lookahead_of(model, settings),
        model.network.n_logits > TONE_LOGIT, output, picture, &self.referee if voice_model != NULL else NULL,
    )


cdef inline void exchange(Pipeline* self, Pack* pack) noexcept nogil:
    """The turns come first."""
    cdef int64_t heard = self.tracker.turns.heard, delay = self.encoder.network.delay, batch = self.encoder.batch
    packs.stage(pack, "detector")
    packs.integer(pack, "n_ticks", &self.n_ticks, heard + min(heard, 1) * delay, heard + 2 * (delay + batch))
    packs.require(pack, self.tracker.turns.frames_heard <= 2 * (self.n_ticks + batch), "its counters do not agree")
    if self.tracker.tells_content:
        packs.array(pack, "audible", "u1", self.audible, IN_FLIGHT)
    encoder.exchange(&self.encoder, pack)
    tracker.exchange(&self.tracker, pack)


cdef inline Py_ssize_t wanted(const Pipeline* self) noexcept nogil:
    """How many more frames it needs before it can decide anything."""
    return 2 * self.encoder.batch - self.encoder.filled


cdef inline bint ticks_owed(const Pipeline* self) noexcept nogil:
    return 2 * self.tracker.turns.heard < self.tracker.turns.frames_heard


cdef inline void encode(Pipeline* self, const float* log_mel) noexcept nogil:
    cdef Py_ssize_t tick
    if not encoder.hear(&self.encoder, log_mel):
        return
    lap(self.stopwatch, ENCODING)
    for tick in range(self.encoder.batch):
        self.n_ticks += 1
        if self.n_ticks > self.encoder.network.delay and ticks_owed(self):
            tracker.take_tick(
                &self.tracker, encoder.voice_at(&self.encoder, tick), encoder.logits_at(&self.encoder, tick),
                self.audible[self.tracker.turns.heard % IN_FLIGHT],
            )


cdef inline void hear(Pipeline* self, const float* log_mel, float energy) noexcept nogil:
    self.audible[self.tracker.turns.frames_heard // 2 % IN_FLIGHT] = energy > self.silence
    self.tracker.turns.frames_heard += 1
    encode(self, log_mel)


cdef inline void flush(Pipeline* self) noexcept nogil:
    while ticks_owed(self):
        encode(self, NULL)
    tracker.flush(&self.tracker)
