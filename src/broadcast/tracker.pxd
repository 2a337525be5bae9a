"""The broadcast preset's decisions: ticks go to the search, and its cuts to the speakers and the turns.

A tick is a voice vector and some logits, from the encoder or from a store of its outputs. A run is all that one
speaker says between two changes. In `precise`, a referee takes the speakers' place, and they stay empty.
"""

from libc.math cimport expf, llrint
from libc.stdint cimport int64_t
from libc.string cimport memset

cimport packs
from arena cimport Arena
from broadcast cimport content, overlap, search, speakers
from broadcast.content cimport OnAir
from broadcast.crowd cimport Crowd
from broadcast.network cimport CHANGE_LOGIT, OVERLAP_LOGIT, SPEECH_LOGIT
from broadcast.overlap cimport Overlaps
from broadcast.search cimport STEP, Search
from broadcast.calibration cimport BroadcastSettings
from broadcast.speakers cimport LONGEST_MEMORY_SECONDS, STRANGER, Speakers
from broadcast.voices cimport VOICE, absorb, blend, copy, scale
from finite cimport ANY_FINITE, FOREVER, LARGEST
from packs cimport Pack
from precise cimport referee
from precise.referee cimport Referee
from stream cimport trace, turns
from stream.tap cimport Tap, Tick, copy_out
from stream.trace cimport Trace
from stream.turns cimport LONGEST_TURN, Turns, in_ticks


cdef enum:
    UNSETTLED = -1


cdef extern from *:
    const float NO_CUE "-8.f"  # the lowest change logit that counts
    const float SURENESS "6.f"  # log odds for each unit of the search's score
    const float LEAST_SPEAKER_SECONDS "0.6f"  # less, such as a cough, founds no lasting speaker


cdef struct Tracker:
    BroadcastSettings settings
    Turns* turns
    Trace* trace
    Speakers speakers
    Search search
    Referee* referee  # or NULL
    Overlaps overlaps
    Tap tap
    OnAir content
    bint tells_content
    Py_ssize_t lookahead  # in ticks
    Py_ssize_t hindsight  # in steps
    float tick_seconds
    int64_t reported  # steps that the turns have taken, but that are still in the search's window
    int64_t label  # of the current run
    float step[VOICE]  # the step that is filling
    float run[VOICE]
    float turn[VOICE]  # the open turn. With the next field, it goes out with each event.
    float judged[VOICE]  # the evidence on which the run's label, or the guess at it, rests
    float run_seconds
    float cue  # the strongest change logit since the last step with speech
    bint step_has_speech, step_follows_pause


cdef inline void init(
    Tracker* self, Arena* arena, const BroadcastSettings* settings, const Crowd* crowd, double tick_seconds,
    Py_ssize_t lookahead, bint tells_content, Turns* output, Trace* picture, Referee* second_stage,
) noexcept nogil:
    """`lookahead` is a multiple of STEP: the ticks that it may hear beyond the one that it decides."""
    self.settings, self.turns, self.trace, self.tells_content = settings[0], output, picture, tells_content
    self.tick_seconds, self.lookahead, self.label, self.cue = tick_seconds, lookahead, UNSETTLED, NO_CUE
    # A short latency leaves the search too little to go by, so it keeps reported steps in view.
    # A change that it finds among those is reported late, which is better than never.
    self.hindsight = max(0, llrint(settings.window / tick_seconds) - lookahead) // STEP
    self.referee = second_stage
    speakers.init(&self.speakers, arena, &self.settings, crowd)
    search.init(&self.search, arena, &self.speakers, self.hindsight + lookahead // STEP + 1)
    cdef double longest_turn = LONGEST_TURN - 2 * (second_stage != NULL)  # `precise` reports 2 s later
    turns.init(
        output, arena, lookahead + STEP, min(in_ticks(settings.min_pause / tick_seconds), lookahead),
        in_ticks(settings.min_speech / tick_seconds), in_ticks(longest_turn / tick_seconds),
    )
    if second_stage == NULL:
        turns.attach(output, arena, self.turn, 2 * VOICE)
    else:
        turns.attach(output, arena, second_stage.turn, 2 * second_stage.model.width)
    if settings.overlap:
        overlap.init(&self.overlaps, arena, output)
    if tells_content:
        content.init(&self.content, arena, output, min(in_ticks(2 / tick_seconds), lookahead))


cdef inline bint counters_agree(const Tracker* self) noexcept nogil:
    """Whether the search's window holds just the steps that the turns say are waiting."""
    cdef int64_t step, heard = self.turns.heard, committed = self.turns.committed, ahead = heard - committed
    cdef int64_t count = self.reported
    for step in range(ahead // STEP):
        count += (
            turns.is_active(self.turns, committed + STEP * step)
            or turns.is_active(self.turns, committed + STEP * step + 1)
        )
    return (
        (committed % STEP == 0 or ahead == 0) and ahead <= self.lookahead + heard % STEP and self.search.count == count
        and self.step_has_speech == (ahead % STEP == 1 and turns.is_active(self.turns, heard - 1))
    )


cdef inline void exchange(Tracker* self, Pack* pack) noexcept nogil:
    """The turns come first."""
    packs.stage(pack, "tracker")
    packs.integer(pack, "reported", &self.reported, 0, self.hindsight)
    packs.integer(pack, "label", &self.label, UNSETTLED, FOREVER)
    packs.single(pack, "run_seconds", &self.run_seconds, 0, LARGEST)
    packs.single(pack, "cue", &self.cue, NO_CUE, ANY_FINITE)
    packs.flag(pack, "step_has_speech", &self.step_has_speech)
    packs.flag(pack, "step_follows_pause", &self.step_follows_pause)
    packs.floats(pack, "step", self.step, VOICE, LARGEST)
    packs.floats(pack, "run", self.run, VOICE, LARGEST)
    packs.floats(pack, "turn", self.turn, VOICE, LARGEST)
    packs.floats(pack, "judged", self.judged, VOICE, LARGEST)
    speakers.exchange(&self.speakers, pack)
    search.exchange(&self.search, pack)
    if self.referee != NULL:
        referee.exchange(self.referee, pack)
    if self.settings.overlap:
        overlap.exchange(&self.overlaps, pack, self.turns)
    if self.tells_content:
        content.exchange(&self.content, pack, self.turns)
    packs.require(pack, pack.writing or counters_agree(self), "its counters do not agree")


cdef inline float sigmoid(float logit) noexcept nogil:
    return 1 / (1 + expf(-max(logit, <float>-30)))


cdef inline void take_tick(Tracker* self, const float* voice, const float* logits, bint audible) noexcept nogil:
    cdef bint was_speech = turns.is_active(self.turns, self.turns.heard - 1)
    cdef bint speech = logits[SPEECH_LOGIT] > (self.settings.speech_off if was_speech else self.settings.speech_on)
    if not self.step_has_speech:
        self.step_follows_pause = not was_speech
    if self.tells_content:
        content.hear(&self.content, self.turns, &self.settings, logits, audible or speech)
    if self.settings.overlap:
        overlap.hear(&self.overlaps, self.turns, logits[OVERLAP_LOGIT] > self.settings.overlap_on)
    turns.hear(self.turns, speech)
    cdef float weight = sigmoid(voice[VOICE - 1]) * sigmoid(logits[SPEECH_LOGIT]) if speech else 0
    if self.tap.write != NULL:
        tap_tick(self, voice, weight, logits, speech)
    self.cue = max(self.cue, logits[CHANGE_LOGIT])
    if speech:
        self.step_has_speech = True
        blend(self.step, 1, voice, weight)
        self.step[VOICE - 1] = 0
    if self.turns.heard % STEP == 0:
        end_step(self)
        if self.turns.heard - self.turns.committed > self.lookahead:
            decide(self)


cdef inline void tap_tick(
    const Tracker* self, const float* voice, float weight, const float* logits, bint speech
) noexcept nogil:
    cdef Tick tick
    copy(tick.voice, voice)
    scale(tick.voice, weight)
    tick.voice[VOICE - 1], tick.active = 0, speech
    tick.speech, tick.change = logits[SPEECH_LOGIT], logits[CHANGE_LOGIT]
    tick.overlap = logits[OVERLAP_LOGIT] - self.settings.overlap_on
    copy_out(&self.tap, &tick, sizeof(tick))


cdef inline void flush(Tracker* self) noexcept nogil:
    """Decide all that is left."""
    end_step(self)
    while self.turns.committed < self.turns.heard:
        decide(self)
    close_turn(self, self.reported)
    overlap.report(&self.overlaps, self.turns, self.overlaps.n, self.overlaps.other)


cdef inline void end_step(Tracker* self) noexcept nogil:
    cdef float log_prior = (
        self.settings.cue_weight * self.cue + self.settings.pause_bonus * self.step_follows_pause
        - self.settings.change_cost
    )
    if self.step_has_speech:
        search.add(&self.search, self.step, log_prior)
        memset(self.step, 0, VOICE * sizeof(float))
        self.cue, self.step_has_speech = NO_CUE, False


cdef inline void retire(Tracker* self, Py_ssize_t n_steps) noexcept nogil:
    """Move reported steps out of the search, into the current run."""
    cdef Py_ssize_t _
    for _ in range(n_steps):
        absorb(self.run, search.step_at(&self.search, 0), LONGEST_MEMORY_SECONDS)
        self.run_seconds += STEP * self.tick_seconds
        self.reported -= 1
        search.advance(&self.search)


cdef inline void decide(Tracker* self) noexcept nogil:
    """Commit the oldest step that is not yet reported."""
    cdef Py_ssize_t _, cut, n_steps
    cdef float margin, price
    cdef bint changed = False
    if turns.active_ahead(self.turns, STEP):
        cut = search.next_cut(&self.search, self.reported, &margin)
        if self.run_seconds > 0:
            price = -self.search.cuts[search.at(&self.search, self.reported)]
            trace.add_score(self.trace, 2 * self.turns.committed, 2 * STEP, margin + price, price)
        if self.referee != NULL:
            consult(self, cut, sigmoid(SURENESS * margin))
        elif cut <= self.reported and (cut or self.run_seconds > 0):
            n_steps = search.run_length(&self.search, cut)
            retire(self, cut)
            changed = not same_speaker_follows(self, n_steps)
            if changed:
                start_run(self, n_steps, sigmoid(SURENESS * margin))
        blend(self.turn, 1, search.step_at(&self.search, self.reported), 1)
        self.reported += 1
        retire(self, self.reported - (0 if changed else self.hindsight))
    for _ in range(min(<int64_t>STEP, self.turns.heard - self.turns.committed)):
        if turns.closing(self.turns):
            close_turn(self, search.next_cut(&self.search, 0, &margin))
        turns.commit(self.turns)
        if self.settings.overlap:
            overlap.review(&self.overlaps, self.turns)
        if self.tells_content:
            content.review(&self.content, self.turns)


cdef inline void consult(Tracker* self, Py_ssize_t cut, float confidence) noexcept nogil:
    """The referee judges a piece where the search cuts, and where it has run out of what it had in view."""
    cdef float voice[VOICE]
    cdef Py_ssize_t n_steps = cut if cut else search.run_length(&self.search, 0)
    cdef bint changed
    if referee.is_due(self.referee, cut == 0, n_steps):
        memset(voice, 0, sizeof(voice))
        search.gather(&self.search, voice, n_steps)
        referee.judge(self.referee, voice, n_steps)
        changed = referee.is_change(self.referee, self.label, self.speakers.n_labels)
        if changed:
            close_turn(self, 0)
            self.label = UNSETTLED
        referee.start_piece(self.referee)
        if changed:
            confidence = max(confidence, <float>0.5)
            turns.change(self.turns, confidence, referee.label_now(self.referee, self.speakers.n_labels))
        if changed or cut == 0:
            search.restart(&self.search)
    referee.take_step(self.referee, search.step_at(&self.search, 0))


cdef inline Py_ssize_t judge(Tracker* self, Py_ssize_t n_steps, Py_ssize_t excluded) noexcept nogil:
    """The slot of the current run's speaker, heard with its next steps."""
    copy(self.judged, self.run)
    search.gather(&self.search, self.judged, n_steps)
    return speakers.identify(&self.speakers, self.judged, excluded)


cdef inline int64_t label_of(const Tracker* self, Py_ssize_t slot) noexcept nogil:
    return speakers.new_label(&self.speakers) if slot == STRANGER else self.speakers.labels[slot]


cdef inline void settle(Tracker* self, Py_ssize_t n_steps) noexcept nogil:
    cdef Py_ssize_t slot
    if self.referee != NULL:
        self.label = referee.label_now(self.referee, self.speakers.n_labels)
    else:
        slot = judge(self, n_steps, STRANGER)
        self.label = label_of(self, slot)
        if slot == STRANGER and speakers.is_full(&self.speakers):
            speakers.free_a_label(&self.speakers)
            search.rescore(&self.search)
    self.turns.speaker = self.label
    self.speakers.n_labels += self.label == self.speakers.n_labels


cdef inline void close_turn(Tracker* self, Py_ssize_t n_steps) noexcept nogil:
    """A run's first turn settles its label."""
    cdef int64_t start = self.turns.turn_start, end = self.turns.turn_end
    if self.label == UNSETTLED and end > start:
        settle(self, n_steps)
    turns.close(self.turns)
    if self.referee != NULL and end > start:
        referee.close_turn(self.referee, self.label)
    if self.settings.overlap and end > start:
        overlap.follow_turn(&self.overlaps, self.turns, start, end)
    memset(self.turn, 0, VOICE * sizeof(float))


cdef inline bint same_speaker_follows(Tracker* self, Py_ssize_t n_steps) noexcept nogil:
    """Whether the runs on both sides of the cut belong to one speaker."""
    cdef float voice[VOICE]
    if self.settings.max_speakers == 1:
        return True
    memset(voice, 0, sizeof(voice))
    search.gather(&self.search, voice, n_steps)
    cdef Py_ssize_t slot = speakers.identify(&self.speakers, voice, STRANGER)
    # Two seconds say little of a new voice, so the other signs of a change count too.
    cdef float signs = self.search.cuts[search.at(&self.search, 0)] + self.settings.change_cost
    if slot == STRANGER:
        return speakers.alike(&self.speakers, voice, self.run, self.settings.suspicion * signs)
    if self.label == UNSETTLED:
        return slot == speakers.identify(&self.speakers, self.run, STRANGER)
    return self.speakers.labels[slot] == self.label


cdef inline void start_run(Tracker* self, Py_ssize_t n_steps, float confidence) noexcept nogil:
    close_turn(self, 0)
    if self.label != UNSETTLED and self.run_seconds >= LEAST_SPEAKER_SECONDS:
        speakers.learn(&self.speakers, self.label, self.run, self.run_seconds)
    cdef Py_ssize_t previous = speakers.find(&self.speakers, self.label)
    memset(self.run, 0, VOICE * sizeof(float))
    self.label, self.run_seconds = UNSETTLED, 0
    search.restart(&self.search)
    turns.change(self.turns, confidence, label_of(self, judge(self, n_steps, previous)))


cdef inline int64_t guess(const Tracker* self, float* voice) noexcept nogil:
    """The label that the run would get now, and the voice that it rests on. This changes nothing."""
    copy(voice, self.run)
    search.gather(&self.search, voice, self.reported)
    if self.label != UNSETTLED:
        return self.label
    if self.referee != NULL:
        return referee.label_now(self.referee, self.speakers.n_labels)
    if self.run_seconds < 2:  # the guess at the change looked further ahead than this
        return self.turns.speaker
    return label_of(self, speakers.identify(&self.speakers, voice, STRANGER))
