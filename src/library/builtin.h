/* The shipped models, which choice.c puts into the library. */
#pragma once

struct builtin {
    const char *start, *end;
};

extern const struct builtin ubmfast_builtin_models[];
