"""The types of ubmfast.h, which the core uses as its own."""

from libc.stdint cimport int64_t


cdef extern from "library/ubmfast.h" nogil:
    ctypedef enum Status "ubmfast_status":
        OK "UBMFAST_OK"
        INVALID_ARGUMENT "UBMFAST_INVALID_ARGUMENT"
        NO_MEMORY "UBMFAST_NO_MEMORY"
        TOO_SMALL "UBMFAST_TOO_SMALL"
        DAMAGED "UBMFAST_DAMAGED"
        NEWER_FORMAT "UBMFAST_NEWER_FORMAT"
        WRONG_MODEL "UBMFAST_WRONG_MODEL"
        WRONG_OPTIONS "UBMFAST_WRONG_OPTIONS"
        NOT_FINITE "UBMFAST_NOT_FINITE"
        FINISHED "UBMFAST_FINISHED"
        EVENTS_WAITING "UBMFAST_EVENTS_WAITING"

    ctypedef enum Kind "ubmfast_event_kind":
        CHANGE "UBMFAST_CHANGE"
        SPEECH_START "UBMFAST_SPEECH_START"
        SPEECH_END "UBMFAST_SPEECH_END"
        TURN "UBMFAST_TURN"
        CONTENT "UBMFAST_CONTENT"
        OVERLAP "UBMFAST_OVERLAP"

    ctypedef enum Content "ubmfast_content":
        SILENCE "UBMFAST_SILENCE"
        SPEECH "UBMFAST_SPEECH"
        SPEECH_OVER_MUSIC "UBMFAST_SPEECH_OVER_MUSIC"
        MUSIC "UBMFAST_MUSIC"
        TONE "UBMFAST_TONE"
        OTHER_SOUND "UBMFAST_OTHER_SOUND"

    ctypedef struct Event "ubmfast_event":
        Kind kind
        double start, end, decided_at
        int64_t speaker
        const char* name
        float confidence
        Content content

    ctypedef struct ModelHandle "ubmfast_model"
    ctypedef struct BankHandle "ubmfast_bank"
    ctypedef struct StreamHandle "ubmfast_stream"

    ctypedef struct Memory "ubmfast_memory":
        void* data
        size_t size

    ctypedef struct VoiceModel "ubmfast_voice_model":
        const char* name
        size_t width
        float noise, strangers, spread
        int (*embed)(void* context, const float* samples, size_t count, float* vector) noexcept nogil
        void* context

    ctypedef struct Options "ubmfast_options":
        int sample_rate, channels
        const char* preset
        double latency
        int max_speakers, overlap
        const VoiceModel* voice_model
