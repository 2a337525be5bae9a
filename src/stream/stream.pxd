"""One stream: its input goes to a detector, and the detector's marks come out as events with times and names."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from arena cimport Arena, is_counting, take_object
from audio cimport converter, filters, framer, resampler
from audio.converter cimport Converter
from audio.framer cimport Framer
from audio.pcm cimport HIGHEST_RATE, LOWEST_RATE, MOST_CHANNELS, Encoding, Layout, Pcm, is_finite, padding
from broadcast cimport pipeline, tracker
from broadcast.pipeline cimport Pipeline
from broadcast.calibration cimport BroadcastSettings
from broadcast.voices cimport VOICE
from interface cimport CHANGE, FINISHED, NOT_FINITE, OK, OVERLAP, TURN, Event, Status, VoiceModel
from kernels cimport spectrum
from kernels.polyphase cimport Filter
from names cimport roster
from names.likeness cimport VoiceSpace
from names.roster cimport Roster
from papers cimport detector as papers
from papers.detector cimport PaperDetector
from papers.settings cimport PaperSettings
from precise cimport host, sound
from stream cimport trace, turns
from stream.model cimport Model
from stream.stopwatch cimport ANALYSING, CONVERTING, DECIDING, OUTSIDE, Stopwatch, lap
from stream.tap cimport Tap, copy_out
from stream.trace cimport Trace
from stream.turns cimport Mark, Turns


cdef enum:
    LOWEST_FRAME_RATE = 2
    HIGHEST_FRAME_RATE = 2000
    LONGEST_PUSH = 1 << 16  # samples; a caller who must push the rest again does not pay to check it again


cdef enum Phase:
    OPEN, ENDING, ENDED


cdef struct Plan:
    const Model* model
    Py_ssize_t sample_rate, n_channels
    double frame_rate  # if not zero, the input is not samples: it is frames for a UBM, or an encoder's ticks
    BroadcastSettings broadcast  # for an encoder
    PaperSettings paper  # for a UBM
    VoiceModel voice_model  # for `precise`; otherwise zeros


cdef struct Stream:
    Plan plan
    Filter filter
    Converter converter
    Framer framer
    Pipeline broadcast
    PaperDetector papers
    Turns turns
    Roster roster
    VoiceSpace space  # of the voiceprints that it keeps and names
    Tap tap  # of the samples
    Trace trace
    Stopwatch stopwatch
    Phase phase
    double rate  # with `hop`, frame i starts at i * hop / rate seconds
    int64_t hop, frames_per_tick
    Pcm tail  # what is left of the converter's
    bint behind  # whether `advance` stopped early


cdef inline Plan blank_plan(const Model* model) noexcept nogil:
    cdef Plan plan
    memset(&plan, 0, sizeof(plan))
    plan.model = model
    return plan


cdef inline bint is_precise(const Plan* plan) noexcept nogil:
    return plan.voice_model.embed != NULL


cdef inline const char* voiceprinter(const Plan* plan) noexcept nogil:
    """The fingerprint of the model that makes its voiceprints."""
    if is_precise(plan):
        return plan.voice_model.name
    return plan.model.fingerprint


cdef inline const char* fault_in(const Plan* plan) noexcept nogil:
    """Why no stream can be made to this plan, or NULL."""
    cdef const Model* model = plan.model
    cdef double frame_rate = plan.frame_rate
    if not (LOWEST_RATE <= plan.sample_rate <= HIGHEST_RATE and 1 <= plan.n_channels <= MOST_CHANNELS):
        return "the sample rate or the number of channels is out of range"
    if not frame_rate:
        if not model.has_front_end:
            return "this model does not say how its frames are made; push frames, with their frame_rate"
        frame_rate = <double>model.front_end.sample_rate / model.front_end.hop_length
    if not LOWEST_FRAME_RATE <= frame_rate <= HIGHEST_FRAME_RATE:
        return "the frame rate must be from 2 to 2000 a second"
    if model.is_encoder and not (1 <= plan.broadcast.latency <= 10 and pipeline.can_work(model, &plan.broadcast)):
        return "this model cannot work at that latency"
    if is_precise(plan) and not (
        host.is_usable(&plan.voice_model) and plan.broadcast.latency >= 2 and plan.broadcast.window == 0
        and model.front_end.sample_rate == host.HOST_RATE and not plan.frame_rate
    ):
        return "`precise` needs a latency of 2 to 10 seconds, no window, and an encoder of 16 kHz samples"
    return NULL


cdef inline bint takes_samples(const Stream* self) noexcept nogil:
    return self.plan.frame_rate == 0


cdef inline Stream* make(Arena* arena, const Plan* plan) noexcept nogil:
    """The plan has no fault. NULL while counting."""
    cdef Stream counted
    cdef Stream* self = <Stream*>take_object(arena, &counted, sizeof(Stream))
    cdef const Model* model = plan.model
    self.plan, self.rate, self.hop, self.frames_per_tick = plan[0], plan.frame_rate, 1, 1 + model.is_encoder
    if takes_samples(self):
        self.rate, self.hop = model.front_end.sample_rate, model.front_end.hop_length
        if plan.sample_rate != model.front_end.sample_rate:
            filters.init(&self.filter, arena, plan.sample_rate, model.front_end.sample_rate, model.passband)
        converter.init(&self.converter, arena, plan.n_channels, &self.filter if self.filter.up else NULL)
        framer.init(&self.framer, arena, &model.front_end)
        self.tail = converter.tail(&self.converter)
    if model.is_encoder:
        pipeline.init(
            &self.broadcast, arena, model, &plan.broadcast, &self.turns, &self.trace, &self.stopwatch,
            &self.plan.voice_model if is_precise(plan) else NULL,
        )
        self.space = host.space_of(&plan.voice_model) if is_precise(plan) else model.space
        roster.init(&self.roster, arena, &self.space)
    else:
        papers.init(
            &self.papers, arena, &plan.paper, &model.ubm, model.covariance, self.rate / self.hop, &self.turns,
            &self.trace,
        )
    return NULL if is_counting(arena) else self


cdef inline int64_t samples_for(const Stream* self, int64_t n_frames) noexcept nogil:
    """At the front end's rate."""
    return (n_frames - 1) * self.hop + self.framer.plan.frame_length


cdef inline double time_to_hear(const Stream* self, int64_t n_frames) noexcept nogil:
    """The seconds that must be pushed to make this many frames."""
    if not takes_samples(self):
        return n_frames / self.rate
    return converter.samples_needed(&self.converter, samples_for(self, n_frames)) / <double>self.plan.sample_rate


cdef inline double now(const Stream* self) noexcept nogil:
    """The seconds pushed so far."""
    if not takes_samples(self):
        return time_to_hear(self, self.turns.frames_heard)
    return self.converter.downmix.n_samples / <double>self.plan.sample_rate


cdef inline Py_ssize_t wanted(const Stream* self) noexcept nogil:
    return pipeline.wanted(&self.broadcast) if self.plan.model.is_encoder else papers.wanted(&self.papers)


cdef inline void keep_samples(Stream* self) noexcept nogil:
    """Those of the frames that are about to be analysed."""
    cdef Py_ssize_t t, n_frames = framer.ready(&self.framer)
    copy_out(&self.tap, self.framer.samples, n_frames * self.hop * sizeof(float))
    for t in range(n_frames if is_precise(&self.plan) else 0):
        sound.keep(&self.broadcast.referee.sound, self.turns.frames_heard + t, self.framer.samples + t * self.hop)


cdef inline void detect(Stream* self) noexcept nogil:
    keep_samples(self)
    cdef Py_ssize_t t, n_frames = framer.analyse(&self.framer), width = spectrum.width(self.framer.plan)
    cdef const float* energies = self.framer.energies
    trace.add_levels(&self.trace, self.turns.frames_heard, energies, n_frames)
    lap(&self.stopwatch, ANALYSING)
    for t in range(n_frames):
        if self.plan.model.is_encoder:
            pipeline.hear(&self.broadcast, self.framer.rows + t * width, energies[t])
        else:
            papers.hear(&self.papers, self.framer.rows + t * width, papers.has_speech(&self.papers, energies[t]))
    lap(&self.stopwatch, DECIDING)


cdef inline bint can_wait(const Stream* self, const Pcm* pcm) noexcept nogil:
    """Whether `pcm` need only be stored: it fits, and no decision waits on it. Work in batches is faster."""
    cdef int64_t n = pcm.n - pcm.done, filled = self.framer.filled, due = samples_for(self, wanted(self))
    if self.behind or self.phase != OPEN:
        return False
    if not converter.resamples(&self.converter):
        return filled + n < min(due, <int64_t>self.framer.capacity)
    return (
        self.converter.resampler.filled + n <= self.converter.resampler.capacity
        and not resampler.would_give(&self.converter.resampler, n, due - filled)
    )


cdef inline bint advance(Stream* self, Pcm* pcm) noexcept nogil:
    """Take what is left of `pcm`, which is finite. Returns False when it stops early, for events to be drained."""
    lap(&self.stopwatch, OUTSIDE)
    if converter.resamples(&self.converter) and can_wait(self, pcm):
        converter.fill(&self.converter, pcm)
        lap(&self.stopwatch, CONVERTING)
        return True
    self.behind = True
    while self.behind and turns.has_room(&self.turns):
        self.behind = framer.fill(&self.framer, &self.converter, pcm)
        lap(&self.stopwatch, CONVERTING)
        # Lanes would idle in a part batch, so it is analysed only if a decision waits on it.
        if self.behind or self.phase != OPEN or framer.ready(&self.framer) >= wanted(self):
            detect(self)
    return not self.behind


cdef inline bint take(Stream* self, Pcm* pcm) noexcept nogil:
    """Start on a push, if its samples are finite."""
    if not is_finite(pcm):
        return False
    advance(self, pcm)
    return True


cdef inline Status push(Stream* self, const void* samples, Encoding encoding, size_t n, size_t* taken) noexcept nogil:
    """Take some of these interleaved samples."""
    cdef Layout interleaved = Layout(self.plan.n_channels, self.plan.n_channels, 1)
    cdef Pcm pcm = Pcm(samples, encoding, 0, min(n, <size_t>LONGEST_PUSH), interleaved)
    taken[0] = 0
    if self.phase != OPEN:
        return FINISHED
    if not take(self, &pcm):
        return NOT_FINITE
    taken[0] = pcm.done
    return OK


cdef inline Py_ssize_t take_frames(
    Stream* self, const float* frames, const uint8_t* speech, Py_ssize_t n_frames
) noexcept nogil:
    """Returns how many it took before events must be drained. `speech` has a flag for each frame, or is NULL."""
    cdef Py_ssize_t t = 0
    cdef bint differs
    while t < n_frames and turns.has_room(&self.turns):
        differs = papers.is_new(&self.papers, frames + t * self.papers.n_features)
        papers.hear(&self.papers, frames + t * self.papers.n_features, differs if speech == NULL else speech[t] != 0)
        t += 1
    return t


cdef inline Py_ssize_t take_ticks(
    Stream* self, const float* voices, const float* logits, Py_ssize_t n_ticks
) noexcept nogil:
    """Returns how many it took before events must be drained."""
    cdef Py_ssize_t t = 0
    while t < n_ticks and turns.has_room(&self.turns):
        self.turns.frames_heard += self.frames_per_tick
        tracker.take_tick(&self.broadcast.tracker, voices + t * VOICE, logits + t * self.plan.model.network.n_logits, 1)
        self.broadcast.n_ticks = self.turns.heard + self.plan.model.network.delay
        t += 1
    return t


cdef inline void skip_labels(Stream* self, int64_t n) noexcept nogil:
    """No new speaker gets a number below n."""
    cdef int64_t* n_labels = &self.broadcast.tracker.speakers.n_labels
    if not self.turns.anyone_spoke or (self.plan.model.is_encoder and self.turns.speaker == n_labels[0]):
        self.turns.speaker = max(self.turns.speaker, n)
    n_labels[0], self.papers.least_label = max(n_labels[0], n), max(self.papers.least_label, n)


cdef inline void end(Stream* self) noexcept nogil:
    if self.phase == OPEN:
        self.phase = ENDING


cdef inline void work(Stream* self) noexcept nogil:
    """Do what waited for room among the events."""
    cdef Pcm nothing = padding(0)
    if self.phase == OPEN and self.behind:
        advance(self, &nothing)
    if self.phase != ENDING or (takes_samples(self) and not advance(self, &self.tail)):
        return
    if turns.has_room(&self.turns):
        self.turns.at_end, self.phase = True, ENDED
        if self.plan.model.is_encoder:
            pipeline.flush(&self.broadcast)
        else:
            papers.flush(&self.papers)
        turns.stop(&self.turns)


cdef inline void put_name(Stream* self, Event* event) noexcept nogil:
    cdef const float* voice = turns.attached(&self.turns)
    cdef const float* judged = voice + self.roster.space.width
    cdef int64_t key
    if event.kind == TURN:
        key = roster.turn(&self.roster, event.speaker, voice, judged, event.end - event.start)
    elif event.kind == OVERLAP:
        key = roster.last_shown_as(&self.roster, event.speaker)
    else:
        key = roster.change(&self.roster, event.speaker, judged)
    event.name = roster.name_of(&self.roster, key)


cdef inline bint may_have_events(const Stream* self) noexcept nogil:
    return self.turns.n_marks or self.behind or self.phase == ENDING


cdef inline bint next_event(Stream* self, Event* event) noexcept nogil:
    cdef const Mark* mark = turns.next_mark(&self.turns)
    if mark == NULL:
        work(self)
        mark = turns.next_mark(&self.turns)
    if mark == NULL:
        return False
    cdef double latest = now(self), tick = self.hop * self.frames_per_tick
    event.kind, event.speaker, event.confidence, event.content = mark.kind, mark.speaker, mark.confidence, mark.content
    event.start, event.end = min(latest, mark.start * tick / self.rate), min(latest, mark.end * tick / self.rate)
    event.decided_at = latest if mark.at_end else min(latest, time_to_hear(self, mark.frames_heard))
    event.name = NULL
    if self.plan.model.is_encoder and (mark.kind == TURN or mark.kind == CHANGE or mark.kind == OVERLAP):
        put_name(self, event)
    return True
