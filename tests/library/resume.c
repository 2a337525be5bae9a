/* resume PRESET STATE BANK SAMPLES NEW_STATE: goes on from a state of 16 kHz stereo, prints the events, and saves it. */
#include <inttypes.h>

#include "files.h"

int main(int argc, char **argv) {
    EXPECT(argc == 6);
    file state = read_file(argv[2]), samples = read_file(argv[4]);
    ubmfast_model *model;
    ubmfast_stream *stream;
    ubmfast_bank *bank = NULL;
    OK(ubmfast_model_builtin_for(state.data, state.size, NULL, &model));
    OK(ubmfast_stream_create(model, &(ubmfast_options){.channels = 2, .preset = argv[1]}, NULL, &stream));
    if (*argv[3]) {
        file names = read_file(argv[3]);
        OK(ubmfast_bank_load(model, names.data, names.size, NULL, &bank));
        free(names.data);
    }
    OK(ubmfast_stream_set_bank(stream, bank));
    OK(ubmfast_stream_restore(stream, state.data, state.size));
    free(state.data);
    for (size_t done = 0, taken, count = samples.size / 4; done < count; done += taken) {
        OK(ubmfast_stream_push_int16(stream, (int16_t *)samples.data + 2 * done, count - done, &taken));
        for (ubmfast_event e; ubmfast_stream_next_event(stream, &e);)
            printf("%d\t%.17g\t%.17g\t%" PRId64 "\t%s\t%.17g\n", e.kind, e.start, e.end, e.speaker,
                   e.name ? e.name : "", e.decided_at);
    }
    state = saved(stream);
    FILE *output = fopen(argv[5], "wb");
    EXPECT(output && fwrite(state.data, state.size, 1, output) == 1 && fclose(output) == 0);
    ubmfast_stream_free(stream), ubmfast_bank_free(bank), ubmfast_model_free(model);
    free(state.data), free(samples.data);
}
