/* fuzz ROUNDS SPEECH MODEL [BANK]: loads forged models, banks and states, and runs on those that are accepted.
 * A checksum would catch nearly every change, so each forgery gets a true one. It prints how many were accepted. */
#include <stdint.h>

#include "files.h"

enum { PREAMBLE = 16, RECORD = 72, MOST_RECORDS = 2000 };

static uint32_t roll(uint32_t n) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % n;
}

static void forge_one_value(char *record) {
    static const int64_t wholes[] = {0, 1, -1, 2, 15, 16, 17, 32, 64, 127, 128, 1024, 16384, INT32_MAX, INT64_MAX, INT64_MIN};
    static const double reals[] = {0, -1, 1e-30, 1e-6, 0.5, 10, 1e6, 1e10, 3e38, 1e300, 1 / 0., 0 / 0.};
    uint32_t size;
    memcpy(&size, record + RECORD - 4, 4);
    char *type = record + 48, *data = record + RECORD;
    int64_t whole = wholes[roll(16)], old = 0;
    double real = reals[roll(12)];
    float single = real;
    if (roll(8) == 0 || size < 4) {
        memcpy(record + 48 + 4 * roll(6), &whole, 1 + roll(4)); /* the type, the shape or the size */
    } else if (type[1] == '8' && size >= 8) {
        data += 8 * roll(size / 8);
        memcpy(&old, data, 8);
        if (roll(2)) whole = (uint64_t)old + roll(9) - 4;
        memcpy(data, type[0] == 'f' ? (void *)&real : &whole, 8);
    } else if (type[0] == 'f' && type[1] == '4') {
        memcpy(data + 4 * roll(size / 4), &single, 4);
    } else {
        data[roll(size)] = roll(256);
    }
}

static file forged(file true_one) {
    static size_t starts[MOST_RECORDS];
    size_t n = 0;
    for (uint32_t at = PREAMBLE, size; at < true_one.size; at += RECORD + (size + 7) / 8 * 8) {
        memcpy(&size, true_one.data + at + RECORD - 4, 4);
        starts[n++] = at;
    }
    file copy = {memcpy(malloc(true_one.size), true_one.data, true_one.size), true_one.size};
    for (size_t record = roll(n), left = 1 + roll(3); left-- && record < n; record += 1 + roll(4))
        forge_one_value(copy.data + starts[record]);
    if (roll(20) == 0) copy.data = realloc(copy.data, copy.size = PREAMBLE + roll(copy.size - PREAMBLE));
    uint32_t low = 1, high = 0;
    for (size_t at = PREAMBLE; at < copy.size; at++) low = (low + (uint8_t)copy.data[at]) % 65521, high = (high + low) % 65521;
    memcpy(copy.data + 8, (uint32_t[]){copy.size, high << 16 | low}, 8);
    return copy;
}

static file speech;

static void listen(ubmfast_stream *stream, size_t seconds, int finish) {
    ubmfast_event event;
    for (size_t done = 0, taken; done < seconds * 16000; done += taken) {
        if (ubmfast_stream_push_int16(stream, (int16_t *)speech.data + done, seconds * 16000 - done, &taken)) break;
        while (ubmfast_stream_next_event(stream, &event)) EXPECT(!event.name || strlen(event.name) < 10000);
    }
    if (finish) OK(ubmfast_stream_finish(stream));
    while (ubmfast_stream_next_event(stream, &event)) continue;
}

static int embed(void *context, const float *samples, size_t count, float *vector) {
    for (size_t i = 0; i < 16; i++) vector[i] = i < count ? samples[i] : 0;
    return context != NULL;
}

int main(int argc, char **argv) {
    EXPECT(argc >= 4);
    file model_file = read_file(argv[3]), bank_file = argc > 4 ? read_file(argv[4]) : (file){0};
    ubmfast_options options = {.sample_rate = 16100}; /* so that there is a resampler */
    ubmfast_voice_model voice_model = {"made up", 16, 1, 0, 0.2f, embed, NULL};
    if (getenv("FUZZ_PRECISE")) options.voice_model = &voice_model, options.overlap = 1, options.max_speakers = 4;
    ubmfast_model *model, *other;
    ubmfast_stream *stream, *trial;
    ubmfast_bank *bank;
    int accepted[3] = {0};
    speech = read_file(argv[2]);
    OK(ubmfast_model_load(model_file.data, model_file.size, NULL, &model));
    OK(ubmfast_stream_create(model, &options, NULL, &stream));
    listen(stream, 40, 0);
    file state = saved(stream), input;
    for (int round = atoi(argv[1]); round > 0; round--) {
        input = forged(model_file);
        if (ubmfast_model_load(input.data, input.size, NULL, &other) == UBMFAST_OK &&
            ubmfast_stream_create(other, NULL, NULL, &trial) == UBMFAST_OK) {
            listen(trial, 5, 1);
            ubmfast_stream_free(trial), accepted[0]++;
        }
        ubmfast_model_free(other), free(input.data);

        input = forged(state);
        if (ubmfast_stream_restore(stream, input.data, input.size) == UBMFAST_OK) listen(stream, 8, 1), accepted[1]++;
        free(input.data);

        if (!bank_file.data) continue;
        input = forged(bank_file);
        if (ubmfast_bank_load(model, input.data, input.size, NULL, &bank) == UBMFAST_OK) {
            OK(ubmfast_stream_restore(stream, state.data, state.size));
            OK(ubmfast_stream_set_bank(stream, bank));
            listen(stream, 1, 1);
            OK(ubmfast_stream_set_bank(stream, NULL));
            ubmfast_bank_free(bank), accepted[2]++;
        }
        free(input.data);
    }
    printf("%d %d %d\n", accepted[0], accepted[1], accepted[2]);
    ubmfast_stream_free(stream), ubmfast_model_free(model);
    free(state.data), free(speech.data), free(model_file.data), free(bank_file.data);
}
