/* What the C tests share. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ubmfast.h>

#define EXPECT(holds) ((holds) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #holds), exit(1)))
#define OK(call) EXPECT((call) == UBMFAST_OK)

typedef struct {
    char *data;
    size_t size;
} file;

static inline file read_file(const char *path) {
    FILE *opened = fopen(path, "rb");
    EXPECT(opened && fseek(opened, 0, SEEK_END) == 0);
    file whole = {NULL, ftell(opened)};
    rewind(opened);
    whole.data = malloc(whole.size);
    EXPECT(fread(whole.data, 1, whole.size, opened) == whole.size);
    fclose(opened);
    return whole;
}

static inline file saved(ubmfast_stream *stream) {
    file state = {NULL, 0};
    EXPECT(ubmfast_stream_save(stream, NULL, &state.size) == UBMFAST_TOO_SMALL);
    state.data = malloc(state.size);
    OK(ubmfast_stream_save(stream, state.data, &state.size));
    return state;
}
