/* One build of the library is a table of the functions that api.pyx defines. */
#pragma once
#include "ubmfast.h"

/* Each one's result, name, parameters and arguments. */
#define FUNCTIONS(X)                                                                                                   \
    X(ubmfast_status, model_builtin, (const char *a, ubmfast_memory *b, ubmfast_model **c), (a, b, c))                 \
    X(ubmfast_status, model_builtin_for, (const void *a, size_t b, ubmfast_memory *c, ubmfast_model **d), (a, b, c, d))\
    X(ubmfast_status, model_load, (const void *a, size_t b, ubmfast_memory *c, ubmfast_model **d), (a, b, c, d))       \
    X(void, model_free, (ubmfast_model *a), (a))                                                                       \
    X(ubmfast_status, bank_load,                                                                                       \
      (const ubmfast_model *a, const void *b, size_t c, ubmfast_memory *d, ubmfast_bank **e), (a, b, c, d, e))         \
    X(ubmfast_status, bank_load_precise,                                                                               \
      (const ubmfast_voice_model *a, const void *b, size_t c, ubmfast_memory *d, ubmfast_bank **e), (a, b, c, d, e))   \
    X(void, bank_free, (ubmfast_bank *a), (a))                                                                         \
    X(ubmfast_status, stream_create,                                                                                   \
      (const ubmfast_model *a, const ubmfast_options *b, ubmfast_memory *c, ubmfast_stream **d), (a, b, c, d))         \
    X(void, stream_free, (ubmfast_stream *a), (a))                                                                     \
    X(ubmfast_status, stream_set_bank, (ubmfast_stream *a, const ubmfast_bank *b), (a, b))                             \
    X(ubmfast_status, stream_push_int16, (ubmfast_stream *a, const int16_t *b, size_t c, size_t *d), (a, b, c, d))     \
    X(ubmfast_status, stream_push_float, (ubmfast_stream *a, const float *b, size_t c, size_t *d), (a, b, c, d))       \
    X(int, stream_next_event, (ubmfast_stream *a, ubmfast_event *b), (a, b))                                           \
    X(ubmfast_status, stream_finish, (ubmfast_stream *a), (a))                                                         \
    X(ubmfast_status, stream_reset, (ubmfast_stream *a), (a))                                                          \
    X(double, stream_time, (const ubmfast_stream *a), (a))                                                             \
    X(ubmfast_status, stream_save, (ubmfast_stream *a, void *b, size_t *c), (a, b, c))                                 \
    X(ubmfast_status, stream_restore, (ubmfast_stream *a, const void *b, size_t c), (a, b, c))

#define MEMBER(result, name, parameters, arguments) result(*name) parameters;
struct build {
    const char *name;
    FUNCTIONS(MEMBER)
};
