"""The functions of ubmfast.h, built once for each instruction set. None may touch Python, or the link fails."""

from libc.stdint cimport int16_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset, strcmp

cimport packs
from arena cimport MOST_BYTES, Arena, counting, needed, over, take
from audio.pcm cimport FLOAT32, INT16, Encoding
from broadcast cimport calibration
from interface cimport (
    INVALID_ARGUMENT, NO_MEMORY, OK, TOO_SMALL, WRONG_MODEL, BankHandle, Event, Memory, ModelHandle, Options, Status,
    StreamHandle, VoiceModel,
)
from names cimport bank, roster
from names.likeness cimport VoiceSpace
from packs cimport Pack
from precise cimport host
from stream cimport model, state, stream


cdef extern from "library/builtin.h" nogil:
    ctypedef struct Builtin "struct builtin":
        const char* start
        const char* end
    const Builtin* BUILTIN "ubmfast_builtin_models"  # the default encoder, the UBM, earlier encoders, and then NULL


cdef struct Handle:  # what a caller's pointer points to
    void* object
    void* allocated  # NULL in the caller's own memory
    int64_t size  # of the object's arena, which follows


cdef inline Arena with_handle() noexcept nogil:
    cdef Arena arena = counting()
    take(&arena, sizeof(Handle))
    return arena


cdef Status provide(Arena* arena, Memory* memory, Handle** handle) noexcept nogil:
    """Give an arena the memory that it has counted, and make the handle at its start."""
    cdef int64_t size = needed(arena), used = arena.used
    cdef void* start
    if size > MOST_BYTES:
        return NO_MEMORY
    if memory == NULL:
        start = calloc(size, 1)
        if start == NULL:
            return NO_MEMORY
    elif memory.size < <size_t>size:
        memory.size = size
        return TOO_SMALL
    elif memory.data == NULL:
        return INVALID_ARGUMENT
    else:
        start = memset(memory.data, 0, size)
    arena[0] = over(start)
    handle[0] = <Handle*>take(arena, sizeof(Handle))
    handle[0].allocated, handle[0].size = start if memory == NULL else NULL, used - arena.used
    return OK


cdef void release(void* handle) noexcept nogil:
    if handle != NULL:
        free((<Handle*>handle).allocated)


cdef Status hand_over(Handle* handle, Status status, void* result) noexcept nogil:
    if status != OK:
        release(handle)
    (<Handle**>result)[0] = handle if status == OK else NULL
    return status


cdef inline void* inside(const void* handle) noexcept nogil:
    return (<const Handle*>handle).object


cdef Status load(Pack pack, Memory* memory, ModelHandle** result) noexcept nogil:
    cdef Arena arena = with_handle()
    cdef Handle* handle = NULL
    if result == NULL:
        return INVALID_ARGUMENT
    model.make(&arena, &pack)
    if pack.status == OK:
        pack.status = provide(&arena, memory, &handle)
    if pack.status == OK:
        handle.object = model.make(&arena, &pack)
    return hand_over(handle, pack.status, result)


cdef inline Pack builtin(int index) noexcept nogil:
    return packs.reader(BUILTIN[index].start, BUILTIN[index].end - BUILTIN[index].start, False)


cdef inline bint is_preset(const char* given, const char* name) noexcept nogil:
    return given != NULL and strcmp(given, name) == 0


cdef public Status model_builtin(const char* preset, Memory* memory, ModelHandle** result) noexcept nogil:
    cdef bint is_ubm = is_preset(preset, "lite") or is_preset(preset, "paper")
    if not (is_ubm or preset == NULL or is_preset(preset, "broadcast") or is_preset(preset, "precise")):
        return INVALID_ARGUMENT
    return load(builtin(is_ubm), memory, result)


cdef public Status model_builtin_for(
    const void* data, size_t size, Memory* memory, ModelHandle** result
) noexcept nogil:
    cdef Pack candidate, stored = packs.reader(data, size, True)
    cdef const char* wanted = packs.text(&stored, "model")
    cdef int index = 0
    while stored.status == OK and BUILTIN[index].start != NULL:
        candidate, index = builtin(index), index + 1
        if packs.says(&candidate, "fingerprint", wanted):
            return load(candidate, memory, result)
    return WRONG_MODEL if stored.status == OK else stored.status


cdef public Status model_load(const void* data, size_t size, Memory* memory, ModelHandle** result) noexcept nogil:
    return load(packs.reader(data, size, True), memory, result)


cdef public void model_free(ModelHandle* handle) noexcept nogil:
    release(handle)


cdef Status load_bank(
    VoiceSpace space, const char* fingerprint, const void* data, size_t size, Memory* memory, BankHandle** result
) noexcept nogil:
    cdef Pack pack = packs.reader(data, size, True)
    cdef Arena arena = with_handle()
    cdef Handle* handle = NULL
    bank.make(&arena, &pack, &space, fingerprint)
    if pack.status == OK:
        pack.status = provide(&arena, memory, &handle)
    if pack.status == OK:
        handle.object = bank.make(&arena, &pack, &space, fingerprint)
    return hand_over(handle, pack.status, result)


cdef public Status bank_load(
    const ModelHandle* owner, const void* data, size_t size, Memory* memory, BankHandle** result
) noexcept nogil:
    if owner == NULL or result == NULL:
        return INVALID_ARGUMENT
    cdef const model.Model* encoder = <model.Model*>inside(owner)
    if not encoder.is_encoder:
        return hand_over(NULL, WRONG_MODEL, result)
    return load_bank(encoder.space, encoder.fingerprint, data, size, memory, result)


cdef public Status bank_load_precise(
    const VoiceModel* voice_model, const void* data, size_t size, Memory* memory, BankHandle** result
) noexcept nogil:
    if voice_model == NULL or result == NULL or not host.is_usable(voice_model):
        return INVALID_ARGUMENT
    return load_bank(host.space_of(voice_model), voice_model.name, data, size, memory, result)


cdef public void bank_free(BankHandle* handle) noexcept nogil:
    release(handle)


cdef Status fill_plan(stream.Plan* plan, const Options* options) noexcept nogil:
    cdef const char* preset = options.preset
    cdef bint wants_ubm = is_preset(preset, "lite") or is_preset(preset, "paper")
    cdef bint precise = options.voice_model != NULL, wants_encoder = precise or is_preset(preset, "broadcast")
    if preset != NULL and not (is_preset(preset, "precise") if precise else wants_ubm or wants_encoder):
        return INVALID_ARGUMENT
    if wants_ubm if plan.model.is_encoder else (wants_encoder or not plan.model.has_presets):
        return WRONG_MODEL
    if (options.latency != 0 or options.max_speakers or options.overlap) and not plan.model.is_encoder:
        return INVALID_ARGUMENT
    if not 0 <= options.max_speakers <= 1000 or (precise and options.voice_model.embed == NULL):
        return INVALID_ARGUMENT
    if precise:
        plan.voice_model = options.voice_model[0]
    plan.sample_rate = options.sample_rate if options.sample_rate else 16000
    plan.n_channels = options.channels if options.channels else 1
    plan.broadcast, plan.paper = plan.model.broadcast, plan.model.lite
    calibration.choose_preset(&plan.broadcast, precise)
    plan.broadcast.max_speakers, plan.broadcast.overlap = options.max_speakers, options.overlap != 0
    if options.latency != 0:
        plan.broadcast.latency = options.latency
    if is_preset(preset, "paper"):
        plan.paper = plan.model.paper
    return OK if stream.fault_in(plan) == NULL else INVALID_ARGUMENT


cdef public Status stream_create(
    const ModelHandle* owner, const Options* options, Memory* memory, StreamHandle** result
) noexcept nogil:
    if owner == NULL or result == NULL:
        return INVALID_ARGUMENT
    cdef Options defaults
    cdef stream.Plan plan = stream.blank_plan(<model.Model*>inside(owner))
    cdef Arena arena = with_handle()
    cdef Handle* handle = NULL
    memset(&defaults, 0, sizeof(defaults))
    cdef Status status = fill_plan(&plan, options if options != NULL else &defaults)
    if status == OK:
        stream.make(&arena, &plan)
        status = provide(&arena, memory, &handle)
    if status == OK:
        handle.object = stream.make(&arena, &plan)
    return hand_over(handle, status, result)


cdef public void stream_free(StreamHandle* handle) noexcept nogil:
    release(handle)


cdef public Status stream_set_bank(StreamHandle* handle, const BankHandle* names) noexcept nogil:
    if handle == NULL:
        return INVALID_ARGUMENT
    cdef stream.Stream* self = <stream.Stream*>inside(handle)
    cdef const bank.Bank* given = <bank.Bank*>inside(names) if names != NULL else NULL
    if given != NULL and given.model != bank.key_of(stream.voiceprinter(&self.plan)):
        return WRONG_MODEL
    roster.set_bank(&self.roster, given)
    return OK


cdef Status push(StreamHandle* handle, const void* samples, Encoding encoding, size_t n, size_t* taken) noexcept nogil:
    if handle == NULL or taken == NULL or (samples == NULL and n != 0):
        return INVALID_ARGUMENT
    return stream.push(<stream.Stream*>inside(handle), samples, encoding, n, taken)


cdef public Status stream_push_int16(StreamHandle* handle, const int16_t* pcm, size_t n, size_t* taken) noexcept nogil:
    return push(handle, pcm, INT16, n, taken)


cdef public Status stream_push_float(StreamHandle* handle, const float* pcm, size_t n, size_t* taken) noexcept nogil:
    return push(handle, pcm, FLOAT32, n, taken)


cdef public int stream_next_event(StreamHandle* handle, Event* event) noexcept nogil:
    return handle != NULL and event != NULL and stream.next_event(<stream.Stream*>inside(handle), event)


cdef public Status stream_finish(StreamHandle* handle) noexcept nogil:
    if handle == NULL:
        return INVALID_ARGUMENT
    stream.end(<stream.Stream*>inside(handle))
    return OK


cdef public Status stream_reset(StreamHandle* handle) noexcept nogil:
    if handle == NULL:
        return INVALID_ARGUMENT
    cdef stream.Stream* self = <stream.Stream*>inside(handle)
    cdef stream.Plan plan = self.plan
    cdef const bank.Bank* names = self.roster.bank
    cdef Arena arena = over(memset(self, 0, (<Handle*>handle).size))
    roster.set_bank(&stream.make(&arena, &plan).roster, names)
    return OK


cdef public double stream_time(const StreamHandle* handle) noexcept nogil:
    return stream.now(<stream.Stream*>inside(handle)) if handle != NULL else 0


cdef public Status stream_save(StreamHandle* handle, void* buffer, size_t* size) noexcept nogil:
    if handle == NULL or size == NULL or (buffer == NULL and size[0] != 0):
        return INVALID_ARGUMENT
    cdef Pack pack = packs.writer(buffer, size[0])
    state.exchange(<stream.Stream*>inside(handle), &pack)
    size[0] = pack.at
    return pack.status


cdef public Status stream_restore(StreamHandle* handle, const void* data, size_t size) noexcept nogil:
    if stream_reset(handle) != OK:
        return INVALID_ARGUMENT
    cdef Pack pack = packs.reader(data, size, True)
    state.exchange(<stream.Stream*>inside(handle), &pack)
    if pack.status != OK:
        stream_reset(handle)
    return pack.status
