/* promises SPEECH: checks what ubmfast.h promises, on a minute of 16 kHz mono s16le.
 * It is linked so that each of the library's allocations is counted. */
#include <math.h>
#include <pthread.h>

#include "files.h"

static int n_allocations;
void *__real_calloc(size_t n, size_t size);
void *__wrap_calloc(size_t n, size_t size) { return n_allocations++, __real_calloc(n, size); }

typedef struct {
    ubmfast_stream *stream;
    size_t chunk, n;
    ubmfast_event events[500];
} run;

static const int16_t *speech;
static size_t length;

static void drain(run *self) {
    while (ubmfast_stream_next_event(self->stream, &self->events[self->n])) EXPECT(++self->n < 500);
}

static void push(run *self, size_t from, size_t to) {
    for (size_t taken; from < to; from += taken) {
        size_t count = to - from < self->chunk ? to - from : self->chunk;
        OK(ubmfast_stream_push_int16(self->stream, speech + from, count, &taken));
        drain(self);
    }
}

static void finish(run *self, size_t from) {
    push(self, from, length);
    OK(ubmfast_stream_finish(self->stream));
    drain(self);
}

static void *whole(void *self) { return finish(self, 0), NULL; }

static void expect_same(const run *a, const run *b) {
    EXPECT(a->n == b->n && a->n > 4);
    for (const ubmfast_event *x = a->events, *y = b->events; x < a->events + a->n; x++, y++)
        EXPECT(x->kind == y->kind && x->start == y->start && x->end == y->end && x->speaker == y->speaker &&
               x->decided_at == y->decided_at && x->confidence == y->confidence);
}

static void check_preset(const char *preset) {
    ubmfast_options options = {.preset = preset};
    ubmfast_model *model, *placed_model;
    static run usual, placed, resumed, threads[3];
    OK(ubmfast_model_builtin(preset, NULL, &model));
    usual = (run){.chunk = 320};
    OK(ubmfast_stream_create(model, &options, NULL, &usual.stream));
    EXPECT(n_allocations > 0);

    /* From here on nothing is allocated: the caller's memory, odd and dirty, holds a second model and stream. */
    n_allocations = 0;
    whole(&usual);
    EXPECT(ubmfast_stream_time(usual.stream) == length / 16000.0);
    ubmfast_memory for_model = {0}, for_stream = {0};
    EXPECT(ubmfast_model_builtin(preset, &for_model, &placed_model) == UBMFAST_TOO_SMALL && !placed_model);
    for_model.data = (char *)memset(malloc(for_model.size + 1), 0xff, for_model.size + 1) + 1;
    OK(ubmfast_model_builtin(preset, &for_model, &placed_model));
    placed = (run){.chunk = 1000000};
    EXPECT(ubmfast_stream_create(placed_model, &options, &for_stream, &placed.stream) == UBMFAST_TOO_SMALL);
    for_stream.data = (char *)memset(malloc(for_stream.size + 3), 0xff, for_stream.size + 3) + 3;
    OK(ubmfast_stream_create(placed_model, &options, &for_stream, &placed.stream));
    whole(&placed);
    expect_same(&usual, &placed);

    size_t taken;
    EXPECT(ubmfast_stream_push_int16(placed.stream, speech, 1, &taken) == UBMFAST_FINISHED && !taken);
    OK(ubmfast_stream_reset(placed.stream));
    EXPECT(ubmfast_stream_push_float(placed.stream, (float[]){0, NAN}, 2, &taken) == UBMFAST_NOT_FINITE && !taken);
    resumed = (run){.stream = placed.stream, .chunk = 777};
    push(&resumed, 0, length / 3);
    file state = saved(resumed.stream);
    EXPECT(ubmfast_stream_restore(usual.stream, state.data, state.size - 8) == UBMFAST_DAMAGED);
    EXPECT(ubmfast_stream_time(usual.stream) == 0);
    OK(ubmfast_stream_restore(resumed.stream = usual.stream, state.data, state.size));
    finish(&resumed, length / 3);
    expect_same(&usual, &resumed);
    EXPECT(n_allocations == 0);

    pthread_t workers[3];
    for (int i = 0; i < 3; i++) {
        threads[i] = (run){.chunk = 100 + i};
        OK(ubmfast_stream_create(model, &options, NULL, &threads[i].stream));
    }
    for (int i = 0; i < 3; i++) EXPECT(pthread_create(&workers[i], NULL, whole, &threads[i]) == 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(workers[i], NULL);
        expect_same(&usual, &threads[i]);
        ubmfast_stream_free(threads[i].stream);
    }

    ubmfast_stream *other;
    OK(ubmfast_stream_create(model, &(ubmfast_options){.sample_rate = 8000, .preset = preset}, NULL, &other));
    EXPECT(ubmfast_stream_restore(other, state.data, state.size) == UBMFAST_WRONG_OPTIONS);
    OK(ubmfast_stream_finish(other));
    EXPECT(ubmfast_stream_save(other, state.data, &state.size) == UBMFAST_EVENTS_WAITING);
    ubmfast_stream_free(other);
    ubmfast_stream_free(usual.stream);
    ubmfast_model_free(model);
    free(state.data), free((char *)for_model.data - 1), free((char *)for_stream.data - 3);
}

static void check_refusals(void) {
    ubmfast_model *model;
    ubmfast_stream *stream;
    EXPECT(ubmfast_model_builtin("nonsense", NULL, &model) == UBMFAST_INVALID_ARGUMENT);
    EXPECT(ubmfast_model_load(NULL, 100, NULL, &model) == UBMFAST_DAMAGED && !model);
    OK(ubmfast_model_builtin(NULL, NULL, &model));
    const ubmfast_options bad[] = {{.sample_rate = 999}, {.channels = -1}, {.channels = 65}, {.latency = 0.5},
                                   {.latency = NAN},     {.latency = 1e300}, {.preset = "nonsense"}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        EXPECT(ubmfast_stream_create(model, &bad[i], NULL, &stream) == UBMFAST_INVALID_ARGUMENT && !stream);
    EXPECT(ubmfast_stream_create(model, &(ubmfast_options){.preset = "lite"}, NULL, &stream) == UBMFAST_WRONG_MODEL);
    EXPECT(ubmfast_stream_create(NULL, NULL, NULL, &stream) == UBMFAST_INVALID_ARGUMENT);
    EXPECT(ubmfast_stream_finish(NULL) == UBMFAST_INVALID_ARGUMENT && !ubmfast_stream_next_event(NULL, NULL));
    ubmfast_stream_free(NULL);
    ubmfast_model_free(model);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    file samples = read_file(argv[1]);
    speech = (const int16_t *)samples.data, length = samples.size / 2;
    check_preset("broadcast");
    check_preset("lite");
    check_preset("paper");
    check_refusals();
    printf("%s %s\n", ubmfast_version(), ubmfast_instruction_set());
    free(samples.data);
}
