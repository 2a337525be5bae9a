/* Chooses a build on the first call, and passes every call on to it. What all builds share is here too. */
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include "ubmfast.h"
#pragma GCC visibility pop

#include "builds.h"
#include "builtin.h"
#include "cpu.h"

#define EMBED(name, file)                                                                                              \
    __asm__(".pushsection .rodata\n.balign 64\n" #name "_start: .incbin \"" file "\"\n" #name "_end:\n.popsection");   \
    extern const char name##_start[] __attribute__((visibility("hidden"))),                                            \
        name##_end[] __attribute__((visibility("hidden")));
#define SPAN(name, file) {name##_start, name##_end},
#define MODELS(X) X(encoder_2, "encoder-2.pack") X(ubm, "ubm.pack") X(encoder_1, "encoder-1.pack")

MODELS(EMBED)
const struct builtin ubmfast_builtin_models[] = {MODELS(SPAN){NULL, NULL}};

#define DECLARE(name) extern const struct build ubmfast_build_##name;
BUILDS(DECLARE)

static const struct build *choose(void) {
    const char *const *names = runnable_builds(), *asked = getenv("UBMFAST_ISA"), *name = names[0];
    for (; asked && *names; names++)
        if (strcmp(*names, asked) == 0) name = asked;
#define RETURN_IF_NAMED(build) if (strcmp(name, #build) == 0) return &ubmfast_build_##build;
    BUILDS(RETURN_IF_NAMED)
    return &ubmfast_build_baseline;
}

static const struct build *chosen(void) {
    static const struct build *known; /* threads that race here store the same value */
    const struct build *build = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!build) __atomic_store_n(&known, build = choose(), __ATOMIC_RELAXED);
    return build;
}

#define FORWARD(result, name, parameters, arguments)                                                                   \
    result ubmfast_##name parameters { return chosen()->name arguments; }
FUNCTIONS(FORWARD)

const char *ubmfast_instruction_set(void) { return chosen()->name; }

const char *ubmfast_version(void) { return VERSION; }

const char *ubmfast_status_text(ubmfast_status status) {
    switch (status) {
    case UBMFAST_OK: return "no fault";
    case UBMFAST_INVALID_ARGUMENT: return "a pointer is null, a preset is unknown, or an option is out of its range";
    case UBMFAST_NO_MEMORY: return "there is not enough memory";
    case UBMFAST_TOO_SMALL: return "the memory or buffer is too small";
    case UBMFAST_DAMAGED: return "the data is damaged, or was not written by `ubmfast export`";
    case UBMFAST_NEWER_FORMAT: return "the data needs a newer library";
    case UBMFAST_WRONG_MODEL: return "the bank, state or preset belongs to another model";
    case UBMFAST_WRONG_OPTIONS: return "the state was saved with another rate, channel count, preset or latency";
    case UBMFAST_NOT_FINITE: return "a sample is NaN, infinite or above 1e10";
    case UBMFAST_FINISHED: return "the stream has ended";
    case UBMFAST_EVENTS_WAITING: return "events are waiting to be drained";
    }
    return "an unknown status";
}
