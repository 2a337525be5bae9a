/* libubmfast: says when the speaker of an audio stream changes, and who is speaking.
 *
 * Load a model once, and make a stream for each feed. Push samples to a stream, and drain its events.
 * A model or a bank never changes, so any number of streams, on any threads, may share one. It must outlive them.
 * A stream is for one thread at a time. Only the calls that make an object allocate, and no call aborts.
 */
#ifndef UBMFAST_H
#define UBMFAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ubmfast_model ubmfast_model;
typedef struct ubmfast_bank ubmfast_bank;
typedef struct ubmfast_stream ubmfast_stream;

typedef enum {
    UBMFAST_OK = 0,
    UBMFAST_INVALID_ARGUMENT, /* a null pointer, an unknown preset, or an option out of its range */
    UBMFAST_NO_MEMORY,        /* malloc failed, or the object would need over 1 GiB */
    UBMFAST_TOO_SMALL,        /* the memory or buffer given is too small; the size needed has been stored */
    UBMFAST_DAMAGED,          /* the data is not what `ubmfast export` or ubmfast_stream_save wrote */
    UBMFAST_NEWER_FORMAT,     /* the data needs a newer library */
    UBMFAST_WRONG_MODEL,      /* the bank, state or preset belongs to another model */
    UBMFAST_WRONG_OPTIONS,    /* the state was saved with another rate, channel count, preset or latency */
    UBMFAST_NOT_FINITE,       /* a sample is NaN, infinite or above 1e10; none was taken */
    UBMFAST_FINISHED,         /* the stream has ended; reset it to push again */
    UBMFAST_EVENTS_WAITING    /* drain the events first */
} ubmfast_status;

/* A short English sentence for a status. */
const char *ubmfast_status_text(ubmfast_status status);

/* The library's version, such as "0.2.0". */
const char *ubmfast_version(void);

/* The build in use: the fastest that this processor runs, unless the environment's UBMFAST_ISA names a slower one. */
const char *ubmfast_instruction_set(void);

/* Memory for one object. Pass NULL in its place to have the library use malloc.
 * To use your own, call once with a size of 0: that returns UBMFAST_TOO_SMALL, and stores the size needed.
 * It need not be aligned or cleared. An object in your own memory need not be freed. */
typedef struct {
    void *data;
    size_t size;
} ubmfast_memory;

/* The built-in model of a preset: "broadcast" (or NULL), "precise", "lite" or "paper". */
ubmfast_status ubmfast_model_builtin(const char *preset, ubmfast_memory *memory, ubmfast_model **model);

/* The built-in model that a bank or a state was made with, which may be an earlier release's. */
ubmfast_status ubmfast_model_builtin_for(const void *data, size_t size, ubmfast_memory *memory, ubmfast_model **model);

/* A model of your own, from `ubmfast export`. The data is not needed afterwards. */
ubmfast_status ubmfast_model_load(const void *data, size_t size, ubmfast_memory *memory, ubmfast_model **model);

/* Does nothing for NULL, as do the other calls that free. */
void ubmfast_model_free(ubmfast_model *model);

/* The large speaker model that "precise" asks. You run it, with any runtime, and the library calls you.
 * For the default model, CAM++, start from UBMFAST_CAMPPLUS and set `embed`. `ubmfast calibrate` measures another. */
typedef struct {
    const char *name; /* by which banks and states know it: "model" in its calibration file. It must outlive streams */
    size_t width;     /* of its vectors: a multiple of 16, up to 2048 */
    float noise, strangers, spread; /* its calibration */
    /* Fill `vector`, at any scale, from 0.7 to 2 s of speech at 16 kHz, and return 0. Any other result leaves that
     * speech to the small model. It is called from inside the calls that push and drain, and must not use the stream. */
    int (*embed)(void *context, const float *samples, size_t count, float *vector);
    void *context;
} ubmfast_voice_model;

#define UBMFAST_CAMPPLUS \
    {"aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2", 192, 1.36f, 0.117f, 0.131f, NULL, NULL}

/* Named speakers, from `ubmfast export`. The data is not needed afterwards. */
ubmfast_status ubmfast_bank_load(const ubmfast_model *model, const void *data, size_t size, ubmfast_memory *memory,
                                 ubmfast_bank **bank);

/* The same for "precise", which names speakers by their voiceprints from its voice model. */
ubmfast_status ubmfast_bank_load_precise(const ubmfast_voice_model *voice_model, const void *data, size_t size,
                                         ubmfast_memory *memory, ubmfast_bank **bank);

void ubmfast_bank_free(ubmfast_bank *bank);

/* Start from zeros, which are the defaults. */
typedef struct {
    int sample_rate;    /* 1000 to 768000 Hz; by default 16000 */
    int channels;       /* 1 to 64, which are mixed; by default 1 */
    const char *preset; /* by default "broadcast"; "lite" if the model is a UBM; "precise" with a voice model */
    double latency;     /* of "broadcast": 1 to 10 seconds from a change to its event; by default 3.
                           Of "precise": 2 to 10; by default 5 */
    int max_speakers;   /* 1 to 1000 labels at most; by default any number */
    int overlap;        /* whether to report a second voice */
    const ubmfast_voice_model *voice_model; /* which "precise" needs. The struct is copied */
} ubmfast_options;

/* `options` may be NULL. */
ubmfast_status ubmfast_stream_create(const ubmfast_model *model, const ubmfast_options *options,
                                     ubmfast_memory *memory, ubmfast_stream **stream);

void ubmfast_stream_free(ubmfast_stream *stream);

/* Name speakers by this bank from the next event on, or by none if it is NULL. The last bank may then be freed. */
ubmfast_status ubmfast_stream_set_bank(ubmfast_stream *stream, const ubmfast_bank *bank);

/* Push interleaved samples; floats lie within +-1. `count` and `taken` count the samples of one channel.
 * It may take fewer than it is given, or none: drain the events, and then push the rest.
 * How the audio is cut into pushes never changes the events. */
ubmfast_status ubmfast_stream_push_int16(ubmfast_stream *stream, const int16_t *samples, size_t count, size_t *taken);
ubmfast_status ubmfast_stream_push_float(ubmfast_stream *stream, const float *samples, size_t count, size_t *taken);

/* Later versions may add kinds, so skip any that you do not know. */
typedef enum {
    UBMFAST_CHANGE,       /* a new voice took over; its speaker is a first guess */
    UBMFAST_SPEECH_START,
    UBMFAST_SPEECH_END,
    UBMFAST_TURN,         /* a closed stretch of one voice, whose speaker is settled */
    UBMFAST_CONTENT,      /* what is on air has changed */
    UBMFAST_OVERLAP       /* a second voice, during a turn that has been reported */
} ubmfast_event_kind;

typedef enum {
    UBMFAST_SILENCE,
    UBMFAST_SPEECH,
    UBMFAST_SPEECH_OVER_MUSIC,
    UBMFAST_MUSIC, /* singing too */
    UBMFAST_TONE,
    UBMFAST_OTHER_SOUND
} ubmfast_content;

/* Times are seconds from the start of the stream. No event is ever taken back. */
typedef struct {
    ubmfast_event_kind kind;
    double start, end;       /* equal, except in a turn or an overlap */
    double decided_at;       /* the time up to which audio was needed */
    int64_t speaker;         /* of a change, a turn or an overlap, counted from 0 */
    const char *name;        /* that speaker's name in UTF-8, or NULL. It lasts as long as its bank */
    float confidence;        /* of a change, from 0 to 1 */
    ubmfast_content content; /* of a content event */
} ubmfast_event;

/* Fills `event` with the oldest event that waits and returns 1, or returns 0 if there is none. */
int ubmfast_stream_next_event(ubmfast_stream *stream, ubmfast_event *event);

/* End the stream. Drain its last events afterwards. */
ubmfast_status ubmfast_stream_finish(ubmfast_stream *stream);

/* Start again, as a new stream with the same options and bank. */
ubmfast_status ubmfast_stream_reset(ubmfast_stream *stream);

/* The seconds pushed so far. */
double ubmfast_stream_time(const ubmfast_stream *stream);

/* Write the stream's state into a buffer of `*size` bytes, and store its length there. A size of 0 asks for the length,
 * which varies as the stream goes on. Python opens the result as it is. It holds voiceprints and a little audio. */
ubmfast_status ubmfast_stream_save(ubmfast_stream *stream, void *buffer, size_t *size);

/* Go on from a saved state, with the same events as an unbroken run. The stream must have the state's model and
 * options. If this fails, the stream is as new. */
ubmfast_status ubmfast_stream_restore(ubmfast_stream *stream, const void *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
