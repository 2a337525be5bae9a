"""The second stage of `precise`: it says who speaks in each piece that the search cuts.

The encoder's vectors settle a piece that plainly belongs to a speaker who is well known. A piece in doubt goes to the
voice model. Its time is rationed: credit grows with the stream, and the less is left, the more doubt a question needs.
"""

from libc.math cimport INFINITY, expf, logf
from libc.stdint cimport int64_t
from libc.string cimport memset

cimport packs
from arena cimport Arena, take_floats
from broadcast.search cimport STEP
from broadcast.voices cimport VOICE, absorb, blend
from finite cimport LARGEST
from interface cimport VoiceModel
from names.likeness cimport Terms, VoiceSpace, likeness, terms_of
from packs cimport Pack
from precise cimport excerpts, host, labels, sound, telephone
from precise.excerpts cimport CAPACITY, LONGEST_SUM, NONE, SURE, Excerpts, speaker_of
from precise.host cimport EXCERPT_SECONDS, HOST_RATE
from precise.sound cimport Sound
from stream cimport turns
from stream.turns cimport Turns


cdef extern from *:
    const float SHORTEST_EXCERPT "0.7f"  # seconds; on less, a voice model knows no more than the encoder
    const float FIRST_CREDIT "4.f"  # seconds of excerpts, because everyone is new at the start
    const float FULL_CREDIT "12.f"
    const float OVERDRAFT "2.f"  # for the greatest doubts, such as a newcomer just after a run of questions
    const float PRESENT_PIECES "40.f"  # a speaker not heard for longer is absent
    const float ABSENCE_DISCOUNT "0.05f"  # in likeness, for each e-fold in the pieces beyond those


cdef struct Guess:  # the encoder's, at one piece
    Py_ssize_t excerpt
    float doubt


cdef struct Referee:
    const VoiceModel* model
    const Turns* turns
    float share, step_seconds
    Sound sound
    Excerpts excerpts
    int64_t n_pieces
    int64_t current  # the excerpt that the current piece goes with, or NONE before the first
    int64_t steps_left  # of the piece, as far as it was in view when it was judged
    int64_t paid_until  # the tick up to which credit was given
    float credit
    bint trusted  # whether the piece's speech may be added to its excerpt
    float* turn  # the voiceprint of the open turn, and after it that of its speaker. They go out with each event.
    # For judging one piece:
    Py_ssize_t chosen
    bint answered
    float* answer
    float* clip
    float* sums  # (CAPACITY, VOICE) of each speaker
    float* scores
    float* nearness


cdef inline void init(
    Referee* self, Arena* arena, const VoiceModel* model, const VoiceSpace* encoder_space, const Turns* output,
    float share, Py_ssize_t most_speakers, Py_ssize_t n_frames, Py_ssize_t hop,
) noexcept nogil:
    """`n_frames` is the most that may be heard and not yet decided."""
    self.model, self.turns, self.share = model, output, share
    self.current, self.credit, self.step_seconds = NONE, FIRST_CREDIT, <float>(2 * STEP * hop) / HOST_RATE
    sound.init(&self.sound, arena, n_frames, hop)
    excerpts.init(&self.excerpts, arena, model.width, host.rule_of(model), most_speakers, encoder_space)
    self.turn, self.answer = take_floats(arena, 2 * model.width), take_floats(arena, model.width)
    self.clip, self.sums = take_floats(arena, EXCERPT_SECONDS * HOST_RATE), take_floats(arena, CAPACITY * VOICE)
    self.scores, self.nearness = take_floats(arena, CAPACITY), take_floats(arena, CAPACITY)


cdef inline void exchange(Referee* self, Pack* pack) noexcept nogil:
    """The turns come first."""
    packs.stage(pack, "referee")
    packs.counter(pack, "n_pieces", &self.n_pieces)
    packs.integer(pack, "current", &self.current, NONE, CAPACITY - 1)
    packs.counter(pack, "steps_left", &self.steps_left)
    packs.integer(pack, "paid_until", &self.paid_until, 0, self.turns.heard)
    packs.single(pack, "credit", &self.credit, -OVERDRAFT - EXCERPT_SECONDS, FULL_CREDIT)
    packs.flag(pack, "trusted", &self.trusted)
    packs.floats(pack, "turn", self.turn, 2 * self.model.width, LARGEST)
    sound.exchange(&self.sound, pack)
    excerpts.exchange(&self.excerpts, pack, self.n_pieces)
    packs.require(pack, self.current < self.excerpts.n, "its excerpts are not valid")


cdef inline float chance(float log_odds) noexcept nogil:
    return 1 / (1 + expf(-max(log_odds, <float>-30)))


cdef inline void score_speakers(Referee* self, const float* voice) noexcept nogil:
    """Each speaker's score is half their whole voice's likeness, and half their nearest excerpt's."""
    cdef const Excerpts* memory = &self.excerpts
    cdef const VoiceSpace* space = memory.encoder
    cdef const float* other
    cdef Terms terms = terms_of(space, voice)
    cdef Py_ssize_t i, speaker
    cdef float absence
    memset(self.sums, 0, memory.n * VOICE * sizeof(float))
    for i in range(memory.n):
        self.scores[i] = -INFINITY
    for i in range(memory.n):
        speaker, other = speaker_of(memory, i), memory.voices + i * VOICE
        absence = max(<float>0, logf((1 + self.n_pieces - memory.last_pieces[i]) / PRESENT_PIECES))
        self.nearness[i] = likeness(space, voice, terms, other, terms_of(space, other)) - ABSENCE_DISCOUNT * absence
        self.scores[speaker] = max(self.scores[speaker], self.nearness[i])
        blend(self.sums + speaker * VOICE, 1, other, 1)
    for i in range(memory.n):
        if speaker_of(memory, i) == i:
            other = self.sums + i * VOICE
            self.scores[i] = (self.scores[i] + likeness(space, voice, terms, other, terms_of(space, other))) / 2


cdef inline Guess guess(Referee* self, const float* voice, float seconds) noexcept nogil:
    """There is doubt if no speaker is close, if two are, or if the voice model has heard little of the closest."""
    cdef const Excerpts* memory = &self.excerpts
    cdef Py_ssize_t i, nearest = NONE, best = speaker_of(memory, 0)
    cdef float second = -INFINITY
    score_speakers(self, voice)
    for i in range(memory.n):
        if self.scores[i] > self.scores[best]:
            best = i
    for i in range(memory.n):
        if i != best:
            second = max(second, self.scores[i])
    cdef float known = 1 + memory.speakers.groups[best].size / EXCERPT_SECONDS, score = self.scores[best]
    cdef float doubt = chance((SURE - score) / 0.08) + 2 * chance((second - score) / 0.07) + 2 / (known * known)
    cdef Py_ssize_t speaking = speaker_of(memory, self.current)
    if speaking != NONE and self.scores[speaking] + 0.05 + 0.08 / seconds >= score:  # a change needs a clear lead
        best = speaking
    for i in range(memory.n):
        if speaker_of(memory, i) == best and (nearest == NONE or self.nearness[i] > self.nearness[nearest]):
            nearest = i
    return Guess(nearest, doubt)


cdef inline Py_ssize_t cut_clip(Referee* self, Py_ssize_t first, Py_ssize_t n_steps) noexcept nogil:
    """Join the audio of these steps of the search's window, which holds only those with speech."""
    cdef Py_ssize_t n = 0, place = 0
    cdef int64_t end, tick = self.turns.committed
    while tick < self.turns.heard and place < first + n_steps:
        if turns.is_active(self.turns, tick) or (tick + 1 < self.turns.heard and turns.is_active(self.turns, tick + 1)):
            if place >= first:
                end = min(2 * (tick + STEP), self.turns.frames_heard)
                n += sound.recall(&self.sound, 2 * tick, end, self.clip + n)
            place += 1
        tick += STEP
    return n


cdef inline bint is_due(Referee* self, bint at_cut, Py_ssize_t n_steps) noexcept nogil:
    """Whether a piece of `n_steps` starts here. A scrap with no cut before it belongs to the piece that it ends."""
    if not at_cut and self.steps_left > 0:
        return False
    self.steps_left = n_steps
    return at_cut or n_steps * self.step_seconds >= SHORTEST_EXCERPT


cdef inline void judge(Referee* self, const float* voice, Py_ssize_t n_steps) noexcept nogil:
    """Choose the excerpt that a new piece goes with. It is the window's first steps, and `voice` is their sum."""
    cdef float seconds = n_steps * self.step_seconds
    cdef Guess found = guess(self, voice, seconds) if self.excerpts.n else Guess(NONE, 1)
    cdef Py_ssize_t n, n_heard = min(n_steps, EXCERPT_SECONDS * HOST_RATE // (2 * STEP * self.sound.hop))
    cdef float earned = self.share * (self.turns.heard - self.paid_until) * self.step_seconds / STEP
    self.credit, self.paid_until = min(self.credit + earned, FULL_CREDIT), self.turns.heard
    self.n_pieces += 1
    self.chosen, self.trusted, self.answered = found.excerpt, found.doubt < 0.5, False
    cdef float spent = 1 - self.credit / FULL_CREDIT
    cdef bint is_worth_it = found.doubt * n_steps / n_heard >= spent * spent + 0.03
    if seconds < SHORTEST_EXCERPT or self.credit <= -OVERDRAFT or not is_worth_it:
        return
    n = cut_clip(self, (n_steps - n_heard) // 2, n_heard)  # the middle, since the ends may hold a neighbour
    self.credit -= <float>n / HOST_RATE
    if host.ask(self.model, self.clip, n, self.answer):
        self.chosen = excerpts.add(
            &self.excerpts, self.answer, telephone.crowding_of(self.clip, n), voice, self.n_pieces, self.current
        )
        self.trusted = self.answered = True


cdef inline bint is_change(Referee* self, int64_t label, int64_t n_labels) noexcept nogil:
    """Whether the piece that was judged is someone else's. `label` is the run's, or negative if not yet settled."""
    cdef Py_ssize_t before = labels.main_speaker(&self.excerpts, self.current)
    cdef Py_ssize_t after = speaker_of(&self.excerpts, self.chosen)
    if before == NONE:  # too little was said to tell, so the first speaker takes it over
        if after != NONE and label >= 0:
            self.excerpts.labels[self.chosen], self.excerpts.reported[self.chosen] = label, self.step_seconds
        return False
    if label < 0 or (before == after and self.excerpts.most_speakers):
        return before != after
    # Regrouping may also have moved the run's own speaker to another label.
    cdef int64_t following = labels.label_of(&self.excerpts, after, n_labels)
    return following != label and (before != after or following < n_labels)


cdef inline int64_t label_now(const Referee* self, int64_t n_labels) noexcept nogil:
    """The label that the open turn would get."""
    return labels.label_of(&self.excerpts, labels.main_speaker(&self.excerpts, self.current), n_labels)


cdef inline void close_turn(Referee* self, int64_t label) noexcept nogil:
    labels.report(&self.excerpts, labels.main_speaker(&self.excerpts, self.current), label)
    memset(self.turn, 0, self.model.width * sizeof(float))


cdef inline void start_piece(Referee* self) noexcept nogil:
    """The piece that was judged joins the open turn, or opens one."""
    cdef Py_ssize_t d
    self.current = self.chosen
    if self.current != NONE:
        self.excerpts.last_pieces[self.current] = self.n_pieces
    for d in range(self.model.width if self.answered else 0):
        self.turn[d] += self.answer[d]
    excerpts.sum_speaker(&self.excerpts, speaker_of(&self.excerpts, self.current), self.turn + self.model.width)


cdef inline void take_step(Referee* self, const float* voice) noexcept nogil:
    self.steps_left = max(self.steps_left - 1, 0)
    if self.current != NONE:
        self.excerpts.waiting[self.current] += self.step_seconds
        if self.trusted:
            absorb(self.excerpts.voices + self.current * VOICE, voice, LONGEST_SUM)
