"""A stream's state: all that it must remember to go on. Each stage's `exchange` lists its own part."""

cimport packs
from audio cimport converter, framer
from broadcast cimport calibration, pipeline
from interface cimport EVENTS_WAITING, WRONG_MODEL, WRONG_OPTIONS
from names cimport roster
from packs cimport Pack
from papers cimport detector as papers, settings as paper_settings
from stream cimport turns
from stream.stream cimport ENDED, ENDING, OPEN, Plan, Stream, is_precise, takes_samples


cdef inline void exchange_settings(Plan* plan, Pack* pack) noexcept nogil:
    """A setting of the broadcast preset that is None keeps its value, which is the model's."""
    packs.section(pack, "settings.")
    pack.lenient = plan.model.is_encoder
    if plan.model.is_encoder:
        calibration.exchange(&plan.broadcast, pack)
    else:
        paper_settings.exchange(&plan.paper, pack)
    pack.lenient = False


cdef inline void exchange_plan(const Plan* plan, Pack* pack) noexcept nogil:
    """In reading, this only checks that the state fits."""
    cdef Plan saved = plan[0]
    cdef const char* detector = "paper"
    if plan.model.is_encoder:
        detector = "broadcast"
    packs.heading(pack, "state", 2)
    if not packs.says(pack, "model", plan.model.fingerprint):
        packs.fail(pack, WRONG_MODEL, "this state was saved with another model")
    if not (packs.equals(pack, "sample_rate", plan.sample_rate) and packs.equals(pack, "channels", plan.n_channels)):
        packs.fail(pack, WRONG_OPTIONS, "this state was saved with another sample rate or number of channels")
    if packs.optional(pack, "frame_rate", plan.frame_rate != 0):
        packs.real(pack, "frame_rate", &saved.frame_rate, 0, 1e6)
    else:
        saved.frame_rate = 0
    if saved.frame_rate != plan.frame_rate:
        packs.fail(pack, WRONG_OPTIONS, "this state was saved from a stream of other frames")
    packs.require(pack, packs.says(pack, "detector", detector), "its detector does not fit its model")
    if packs.optional(pack, "voice_model", is_precise(plan)) != is_precise(plan):
        packs.fail(pack, WRONG_OPTIONS, "this state was saved with another preset or latency")
    elif is_precise(plan) and not packs.says(pack, "voice_model", plan.voice_model.name):
        packs.fail(pack, WRONG_MODEL, "this state was saved with another voice model")
    exchange_settings(&saved, pack)
    if not (
        calibration.same_shape(&saved.broadcast, &plan.broadcast) if plan.model.is_encoder
        else paper_settings.same_shape(&saved.paper, &plan.paper)
    ):
        packs.fail(pack, WRONG_OPTIONS, "this state was saved with another preset or latency")


cdef inline void exchange(Stream* self, Pack* pack) noexcept nogil:
    """Save a stream, or restore one that is new. After a fault in reading, the stream must be made again."""
    cdef bint finished = self.phase != OPEN
    if turns.is_waiting(&self.turns) or self.phase == ENDING:
        packs.fail(pack, EVENTS_WAITING, "events are waiting, and would be lost; drain them first")
        return
    exchange_plan(&self.plan, pack)
    packs.section(pack, "")
    packs.flag(pack, "finished", &finished)
    self.phase = ENDED if finished else OPEN
    if takes_samples(self):
        converter.exchange(&self.converter, pack)
        framer.exchange(&self.framer, pack)
    turns.exchange(&self.turns, pack)
    if self.plan.model.is_encoder:
        pipeline.exchange(&self.broadcast, pack)
        roster.exchange(&self.roster, pack)
    else:
        papers.exchange(&self.papers, pack)
        if not takes_samples(self):
            papers.exchange_last_frame(&self.papers, pack)
    if pack.writing:
        packs.seal(pack)
