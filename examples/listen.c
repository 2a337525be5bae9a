/* ubmfast-listen RATE CHANNELS [PRESET]: reads s16le samples on standard input, and prints each turn as RTTM.
 *
 *     cc listen.c -o listen $(pkg-config --cflags --libs ubmfast)
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <ubmfast.h>

static void usage(void) {
    fprintf(stderr, "usage: ubmfast-listen RATE CHANNELS [broadcast|lite|paper] < s16le\n"
                    "RATE is in Hz, from 1000 to 768000, and CHANNELS is from 1 to 64.\n");
    exit(2);
}

static void check(ubmfast_status status) {
    if (status == UBMFAST_INVALID_ARGUMENT) usage();
    if (status != UBMFAST_OK) {
        fprintf(stderr, "ubmfast-listen: %s\n", ubmfast_status_text(status));
        exit(1);
    }
}

static void print_turns(ubmfast_stream *stream) {
    ubmfast_event event;
    while (ubmfast_stream_next_event(stream, &event)) {
        if (event.kind != UBMFAST_TURN) continue;
        printf("SPEAKER stdin 1 %.3f %.3f <NA> <NA> SPEAKER_%02" PRId64 " <NA> <NA>\n", event.start,
               event.end - event.start, event.speaker);
        if (fflush(stdout) != 0) {
            perror("ubmfast-listen");
            exit(1);
        }
    }
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4 || atoi(argv[1]) <= 0 || atoi(argv[2]) <= 0) usage();
    ubmfast_options options = {.sample_rate = atoi(argv[1]), .channels = atoi(argv[2]), .preset = argv[3]};
    ubmfast_model *model;
    ubmfast_stream *stream;
    check(ubmfast_model_builtin(options.preset, NULL, &model));
    check(ubmfast_stream_create(model, &options, NULL, &stream));

    size_t block = options.sample_rate / 20, count, taken; /* 50 ms at a time */
    int16_t *samples = calloc(block * options.channels, sizeof *samples);
    check(samples ? UBMFAST_OK : UBMFAST_NO_MEMORY);
    while ((count = fread(samples, options.channels * sizeof *samples, block, stdin)) > 0) {
        for (size_t done = 0; done < count; done += taken) {
            check(ubmfast_stream_push_int16(stream, samples + done * options.channels, count - done, &taken));
            print_turns(stream);
        }
    }
    check(ubmfast_stream_finish(stream));
    print_turns(stream);

    free(samples);
    ubmfast_stream_free(stream);
    ubmfast_model_free(model);
    if (ferror(stdin)) perror("ubmfast-listen");
    return ferror(stdin) != 0;
}
