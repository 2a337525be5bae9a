"""The broadcast preset: the encoder's ticks go to the search, and its decisions to the speakers and the turns."""

cimport cython
from libc.math cimport expf
from libc.stdint cimport int64_t
from libc.string cimport memset

from ubmfast cimport capi


cdef enum:
    STEP = 2  # ticks in a step of the search
    UNSETTLED = -1


cdef float NO_CUE = -8  # the lowest change logit that counts
cdef float SURENESS = 6  # log odds for each unit of the search's score
cdef float LEAST_SPEAKER_SECONDS = 0.6  # less, such as a cough, founds no lasting speaker


cdef struct BroadcastState:
    int64_t n_ticks  # out of the encoder, its delay included
    int64_t reported  # steps that the turns have taken, but that are still in the search's window
    int64_t label  # of the current run: all that one speaker says between two changes
    float step[VOICE]  # the step that is filling
    float run[VOICE]
    float turn[VOICE]  # the open turn. With the next field, it goes out with each event.
    float judged[VOICE]  # the evidence on which the run's label, or the guess at it, rests
    float run_seconds
    float cue  # the strongest change logit since the last step with speech
    bint step_has_speech, step_follows_pause


cdef inline float sigmoid(float logit) noexcept nogil:
    return 1 / (1 + expf(-max(logit, <float>-30)))


@cython.final
cdef class BroadcastDetector(Detector):
    cdef public BroadcastState state
    cdef Encoder encoder
    cdef Speakers speakers
    cdef Search search
    cdef Py_ssize_t lookahead  # in ticks
    cdef Py_ssize_t hindsight  # in steps
    cdef float tick_seconds, speech_on, speech_off, change_cost, cue_weight, pause_bonus

    def __init__(self, settings, Network network not None, Background background, double tick_seconds):
        self.n_features, self.frames_per_tick, self.tick_seconds = network.n_bands, 2, tick_seconds
        batch = 8 if settings.latency >= 2 else 4
        # The last tick pays for the frame's own length and for the resampler.
        self.lookahead = (int(settings.latency / tick_seconds + 1e-6) - network.delay - batch - 1) // STEP * STEP
        if not STEP <= self.lookahead <= 1024:
            raise ValueError(f"this model cannot work at a latency of {settings.latency} s")
        self.speech_on, self.speech_off = settings.speech_on, settings.speech_off
        self.pause_bonus = settings.pause_bonus
        self.change_cost, self.cue_weight = settings.change_cost, settings.cue_weight
        self.encoder, self.speakers = Encoder(network, batch), Speakers(settings, background)
        # A short latency leaves the search too little to go by, so it keeps reported steps in view.
        # A change that it finds among those is reported late, which is better than never.
        self.hindsight = max(0, (round(settings.window / tick_seconds) - self.lookahead) // STEP)
        self.search = Search(settings, self.speakers, self.hindsight + self.lookahead // STEP + 1)
        min_pause, min_speech, max_turn = [max(1, round(seconds / tick_seconds)) for seconds in settings.turn_limits()]
        self.turns = Turns(self.lookahead + STEP, min(min_pause, self.lookahead), min_speech, max_turn)
        self.turns.attach(self.state.turn, 2 * VOICE * sizeof(float))
        self.stages = {"encoder": self.encoder, "speakers": self.speakers, "search": self.search, "turns": self.turns}
        self.state.label, self.state.cue = UNSETTLED, NO_CUE

    cdef bint is_sound(self):
        heard, committed = self.turns.state.heard, self.turns.state.committed
        if committed % STEP and committed != heard or not 0 <= heard - committed <= self.lookahead + heard % STEP:
            return False
        active = self.turns.arrays["active"].take(np.arange(committed, heard) % self.turns.reach)
        waiting = active[:(heard - committed) // STEP * STEP].reshape(-1, STEP).any(1).sum()
        return (
            0 <= self.state.reported <= self.hindsight and self.search.state.count == self.state.reported + waiting
            and self.state.step_has_speech == bool((heard - committed) % STEP and active[len(active) - 1])
            and 0 <= self.state.n_ticks < FOREVER and UNSETTLED <= self.state.label < FOREVER
            and self.state.n_ticks >= min(heard, 1) * self.encoder.network.delay + heard
            and self.turns.state.frames_heard <= 2 * (self.state.n_ticks + self.encoder.batch)
            and self.state.n_ticks <= heard + 2 * (self.encoder.network.delay + self.encoder.batch)
        )

    cdef Py_ssize_t wanted(self) noexcept nogil:
        return 2 * self.encoder.batch - self.encoder.state.filled

    cdef void consume(self, const float* rows, const float* energies, Py_ssize_t n_frames) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(n_frames):
            self.turns.state.frames_heard += 1
            self.hear(rows + t * self.n_features)

    cdef bint ticks_owed(self) noexcept nogil:
        return 2 * self.turns.state.heard < self.turns.state.frames_heard

    cdef void hear(self, const float* log_mel) noexcept nogil:
        cdef Py_ssize_t tick
        if not self.encoder.hear(log_mel):
            return
        lap(self.stopwatch, ENCODING)
        for tick in range(self.encoder.batch):
            self.state.n_ticks += 1
            if self.state.n_ticks > self.encoder.network.delay and self.ticks_owed():
                self.take_tick(self.encoder.voice(tick), self.encoder.activity(tick))

    cdef void flush(self) noexcept nogil:
        while self.ticks_owed():
            self.hear(NULL)
        self.end_step()
        while self.turns.state.committed < self.turns.state.heard:
            self.decide()
        self.close_turn(self.state.reported)

    def replay(self, const float[:, ::1] voices, const float[:, ::1] activities):
        """The (first tick, speaker) of each turn that some encoder outputs close, so that tests can make up voices."""
        if voices.shape[1] != VOICE or activities.shape[1] < 2 or voices.shape[0] != activities.shape[0]:
            raise ValueError("these are not an encoder's outputs")
        cdef Py_ssize_t t
        cdef const Mark* mark
        turns = []
        for t in range(voices.shape[0]):
            self.take_tick(&voices[t, 0], &activities[t, 0])
            while (mark := self.turns.take()) != NULL:
                if mark.kind == capi.TURN:
                    turns.append((mark.start, mark.speaker))
        return turns

    cdef void take_tick(self, const float* voice, const float* activity) noexcept nogil:
        cdef bint speech = activity[0] > (self.speech_off if self.turns.last_heard() else self.speech_on)
        if not self.state.step_has_speech:
            self.state.step_follows_pause = not self.turns.last_heard()
        self.turns.hear(speech)
        self.state.cue = max(self.state.cue, activity[1])
        if speech:
            self.state.step_has_speech = True
            blend(self.state.step, 1, voice, sigmoid(voice[VOICE - 1]) * sigmoid(activity[0]))
            self.state.step[VOICE - 1] = 0
        if self.turns.state.heard % STEP == 0:
            self.end_step()
            if self.turns.state.heard - self.turns.state.committed > self.lookahead:
                self.decide()

    cdef void end_step(self) noexcept nogil:
        cdef float log_prior = (
            self.cue_weight * self.state.cue + self.pause_bonus * self.state.step_follows_pause - self.change_cost
        )
        if self.state.step_has_speech:
            self.search.add(self.state.step, log_prior)
            memset(self.state.step, 0, VOICE * sizeof(float))
            self.state.cue, self.state.step_has_speech = NO_CUE, False

    cdef void retire(self, Py_ssize_t n_steps) noexcept nogil:
        """Move reported steps out of the search, into the current run."""
        cdef Py_ssize_t _
        for _ in range(n_steps):
            absorb(self.state.run, self.search.voice(0), LONGEST_MEMORY_SECONDS)
            self.state.run_seconds += STEP * self.tick_seconds
            self.state.reported -= 1
            self.search.advance()

    cdef void decide(self) noexcept nogil:
        """Commit the oldest step that is not yet reported."""
        cdef Py_ssize_t _, cut, n_steps
        cdef float margin, price
        cdef bint changed = False
        if self.turns.active_ahead(STEP):
            cut = self.search.next_cut(self.state.reported, &margin)
            if self.trace is not None and self.state.run_seconds > 0:
                price = -self.search.cuts[self.search.at(self.state.reported)]
                self.trace.score(2 * self.turns.state.committed, 2 * STEP, margin + price, price)
            if cut <= self.state.reported and (cut or self.state.run_seconds > 0):
                n_steps = self.search.lengths[cut]
                self.retire(cut)
                changed = not self.same_speaker_follows(n_steps)
                if changed:
                    self.start_run(n_steps, sigmoid(SURENESS * margin))
            blend(self.state.turn, 1, self.search.voice(self.state.reported), 1)
            self.state.reported += 1
            self.retire(self.state.reported - (0 if changed else self.hindsight))
        for _ in range(min(<int64_t>STEP, self.turns.state.heard - self.turns.state.committed)):
            if self.turns.closing():
                self.close_turn(self.search.next_cut(0, &margin))
            self.turns.commit()

    cdef Py_ssize_t judge(self, Py_ssize_t n_steps, Py_ssize_t excluded) noexcept nogil:
        """The slot of the current run's speaker, heard with its next steps."""
        copy(self.state.judged, self.state.run)
        self.search.gather(self.state.judged, n_steps)
        return self.speakers.identify(self.state.judged, excluded)

    cdef int64_t label_of(self, Py_ssize_t slot) noexcept nogil:
        return self.speakers.state.n_labels if slot == STRANGER else self.speakers.labels[slot]

    cdef void close_turn(self, Py_ssize_t n_steps) noexcept nogil:
        """A run's first turn settles its label."""
        if self.state.label == UNSETTLED and self.turns.is_open():
            self.state.label = self.turns.state.speaker = self.label_of(self.judge(n_steps, STRANGER))
            self.speakers.state.n_labels += self.state.label == self.speakers.state.n_labels
        self.turns.close()
        memset(self.state.turn, 0, VOICE * sizeof(float))

    cdef bint same_speaker_follows(self, Py_ssize_t n_steps) noexcept nogil:
        """Whether the runs on both sides of the cut belong to one speaker."""
        cdef float voice[VOICE]
        memset(voice, 0, sizeof(voice))
        self.search.gather(voice, n_steps)
        cdef Py_ssize_t slot = self.speakers.identify(voice, STRANGER)
        if slot == STRANGER:
            return self.speakers.alike(voice, self.state.run)
        if self.state.label == UNSETTLED:
            return slot == self.speakers.identify(self.state.run, STRANGER)
        return self.speakers.labels[slot] == self.state.label

    cdef void start_run(self, Py_ssize_t n_steps, float confidence) noexcept nogil:
        self.close_turn(0)
        if self.state.label != UNSETTLED and self.state.run_seconds >= LEAST_SPEAKER_SECONDS:
            self.speakers.learn(self.state.label, self.state.run, self.state.run_seconds)
        cdef Py_ssize_t previous = self.speakers.find(self.state.label)
        memset(self.state.run, 0, VOICE * sizeof(float))
        self.state.label, self.state.run_seconds = UNSETTLED, 0
        self.search.restart()
        self.turns.change(confidence, self.label_of(self.judge(n_steps, previous)))
