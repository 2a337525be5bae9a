"""What is on air. The turns say when it is speech; this says what lies under the speech, or stands in its place.

Each tick gets a kind from the encoder's logits. A new kind is believed only if most of the ticks after it agree.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

cimport packs
from arena cimport Arena, take
from broadcast.network cimport MUSIC_LOGIT, TONE_LOGIT
from broadcast.calibration cimport BroadcastSettings
from interface cimport CONTENT, MUSIC, OTHER_SOUND, SILENCE, SPEECH, SPEECH_OVER_MUSIC, TONE, Content
from packs cimport Pack
from stream cimport turns
from stream.turns cimport Turns


cdef enum:
    NOT_KNOWN = -1
    N_KINDS = 6


cdef struct OnAir:
    Py_ssize_t window  # the ticks that vote
    uint8_t* backgrounds  # a ring beside the turns' own: each tick's kind, leaving speech aside
    int64_t kind


cdef inline void init(OnAir* self, Arena* arena, const Turns* clock, Py_ssize_t window) noexcept nogil:
    self.window, self.kind, self.backgrounds = window, NOT_KNOWN, <uint8_t*>take(arena, clock.reach)


cdef inline void exchange(OnAir* self, Pack* pack, const Turns* clock) noexcept nogil:
    cdef Py_ssize_t i
    packs.stage(pack, "content")
    packs.integer(pack, "kind", &self.kind, NOT_KNOWN, N_KINDS - 1)
    packs.array(pack, "backgrounds", "u1", self.backgrounds, clock.reach)
    for i in range(clock.reach):
        packs.require(pack, self.backgrounds[i] < N_KINDS, "it holds an unknown kind of sound")


cdef inline void hear(
    OnAir* self, const Turns* clock, const BroadcastSettings* settings, const float* logits, bint audible
) noexcept nogil:
    cdef Content kind = OTHER_SOUND
    if not audible:
        kind = SILENCE
    elif logits[TONE_LOGIT] > settings.tone_on:
        kind = TONE
    elif logits[MUSIC_LOGIT] > settings.music_on:
        kind = MUSIC
    self.backgrounds[clock.heard % clock.reach] = kind


cdef inline int kind_at(const OnAir* self, const Turns* clock, int64_t tick, bint speech) noexcept nogil:
    cdef int background = self.backgrounds[tick % clock.reach]
    if speech:
        return SPEECH_OVER_MUSIC if background == MUSIC else SPEECH
    return background


cdef inline void review(OnAir* self, Turns* clock) noexcept nogil:
    """Report a change at the tick that the turns have just committed."""
    cdef int64_t ahead, tick = clock.committed - 1
    cdef int other, kind = kind_at(self, clock, tick, clock.speaking)
    if kind == self.kind:
        return
    cdef Py_ssize_t votes[N_KINDS]
    cdef Py_ssize_t n_speech = 0, n_voters = min(<int64_t>self.window, clock.heard - tick)
    cdef bint was_speech = self.kind == SPEECH or self.kind == SPEECH_OVER_MUSIC
    memset(votes, 0, sizeof(votes))
    for ahead in range(tick, tick + n_voters):
        if not clock.speaking and turns.is_active(clock, ahead):
            n_speech += 1
        else:
            votes[kind_at(self, clock, ahead, clock.speaking)] += 1
    if 4 * votes[kind] < 3 * self.window:
        # With no clear winner the old kind stays, unless it has ended. The commonest then takes over.
        for other in range(N_KINDS):
            if votes[other] > votes[kind]:
                kind = other
        if self.kind != NOT_KNOWN and (was_speech or not clock.speaking):
            if votes[max(self.kind, 0)] or (was_speech and n_speech) or 2 * votes[kind] < self.window:
                return
    self.kind = kind
    turns.emit(clock, CONTENT, tick, tick, <Content>kind)
