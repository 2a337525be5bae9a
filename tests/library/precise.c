/* precise NAME SAMPLES BANK STATE: prints the events of `precise`, whose made-up voice model hears a new person in
 * every third excerpt. Halfway it moves to a new stream, by way of a state that it also writes. */
#include <inttypes.h>

#include "files.h"

enum { WIDTH = 512 };

static int embed(void *context, const float *samples, size_t count, float *vector) {
    int *n_asked = context;
    EXPECT(samples && count >= 10000 && count <= 32000);
    memset(vector, 0, WIDTH * sizeof(float));
    vector[(*n_asked)++ / 3] = 7;
    return 0;
}

static void drain(ubmfast_stream *stream) {
    for (ubmfast_event e; ubmfast_stream_next_event(stream, &e);)
        printf("%d\t%.17g\t%.17g\t%" PRId64 "\t%s\t%.17g\n", e.kind, e.start, e.end, e.speaker, e.name ? e.name : "",
               e.decided_at);
}

static void listen(ubmfast_stream *stream, const int16_t *samples, size_t count) {
    for (size_t done = 0, taken; done < count; done += taken) {
        OK(ubmfast_stream_push_int16(stream, samples + done, count - done, &taken));
        drain(stream);
    }
}

int main(int argc, char **argv) {
    EXPECT(argc == 5);
    int n_asked = 0;
    file samples = read_file(argv[2]), names = read_file(argv[3]);
    ubmfast_voice_model voice_model = {argv[1], WIDTH, 1.0f, 0.3f, 0.15f, embed, &n_asked}, other = UBMFAST_CAMPPLUS;
    ubmfast_options options = {.voice_model = &voice_model, .max_speakers = 3, .overlap = 1};
    ubmfast_model *model;
    ubmfast_stream *first, *second;
    ubmfast_bank *bank, *encoders;
    OK(ubmfast_model_builtin("precise", NULL, &model));
    EXPECT(ubmfast_stream_create(model, &(ubmfast_options){.preset = "precise"}, NULL, &first));
    EXPECT(ubmfast_stream_create(model, &(ubmfast_options){.voice_model = &other}, NULL, &first)); /* no `embed` */
    EXPECT(ubmfast_bank_load_precise(&other, names.data, names.size, NULL, &bank) == UBMFAST_WRONG_MODEL);
    OK(ubmfast_bank_load_precise(&voice_model, names.data, names.size, NULL, &bank));
    OK(ubmfast_bank_load(model, names.data, names.size, NULL, &encoders));
    OK(ubmfast_stream_create(model, &options, NULL, &first));
    OK(ubmfast_stream_create(model, &options, NULL, &second));
    EXPECT(ubmfast_stream_set_bank(first, encoders) == UBMFAST_WRONG_MODEL);
    OK(ubmfast_stream_set_bank(first, bank));
    OK(ubmfast_stream_set_bank(second, bank));

    size_t half = samples.size / 4;
    listen(first, (int16_t *)samples.data, half);
    file state = saved(first);
    FILE *output = fopen(argv[4], "wb");
    EXPECT(output && fwrite(state.data, state.size, 1, output) == 1 && fclose(output) == 0);
    OK(ubmfast_stream_restore(second, state.data, state.size));
    listen(second, (int16_t *)samples.data + half, samples.size / 2 - half);
    OK(ubmfast_stream_finish(second));
    drain(second);
    ubmfast_stream_free(first), ubmfast_stream_free(second);
    ubmfast_bank_free(bank), ubmfast_bank_free(encoders), ubmfast_model_free(model);
    free(state.data), free(samples.data), free(names.data);
}
