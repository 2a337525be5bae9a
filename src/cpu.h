/* Which builds of the core this processor and its operating system can run. */
#pragma once

typedef const char *build_name;

#if defined(__x86_64__)
static inline int runs_avx2(void) {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi");
}

static inline int runs_avx512(void) {
    return runs_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vnni");
}

/* Their names, fastest first, and then NULL. */
static inline const build_name *runnable_builds(void) {
    static const build_name names[] = {"avx512", "avx2", "baseline", 0};
    return names + !runs_avx512() + !runs_avx2();
}
#define BUILDS(X) X(avx512) X(avx2) X(baseline)

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static inline const build_name *runnable_builds(void) {
    static const build_name names[] = {"dotprod", "baseline", 0};
    return names + !(getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
}
#define BUILDS(X) X(dotprod) X(baseline)

#else
static inline const build_name *runnable_builds(void) {
    static const build_name names[] = {"baseline", 0};
    return names;
}
#define BUILDS(X) X(baseline)
#endif
