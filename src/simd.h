/* The one vector type of the core, as wide as the target allows. Needs GCC 12 or Clang. */
#pragma once
#include <stdint.h>

#if defined(__AVX512F__)
#define LANES 16
#define ZIP(h) h, h+16, h+1, h+17, h+2, h+18, h+3, h+19, h+4, h+20, h+5, h+21, h+6, h+22, h+7, h+23
#elif defined(__AVX2__)
#define LANES 8
#define ZIP(h) h, h+8, h+1, h+9, h+2, h+10, h+3, h+11
#else
#define LANES 4
#define ZIP(h) h, h+4, h+1, h+5
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* Kernels pass constant tile shapes to their inner loops, which only pays once those are inlined. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define SIMD static CYTHON_INLINE

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

SIMD vec splat(float x) { return x - (vec){0}; }
SIMD vec load(const float *from) { return *(const vec *)from; }
SIMD void store(float *to, vec x) { *(vec *)to = x; }
SIMD vec zip_low(vec a, vec b) { return __builtin_shufflevector(a, b, ZIP(0)); }
SIMD vec zip_high(vec a, vec b) { return __builtin_shufflevector(a, b, ZIP(LANES / 2)); }

/* Each 32-bit word holds two bfloat16 values. */
SIMD vec load_low_halves(const uint32_t *from) { return (vec)(*(const uvec *)from << 16); }
SIMD vec load_high_halves(const uint32_t *from) { return (vec)(*(const uvec *)from & 0xffff0000u); }

#if defined(__SSE2__)
#include <immintrin.h>
#endif
SIMD vec vmax(vec a, vec b) {
#if LANES == 16
    return _mm512_max_ps(a, b);
#elif LANES == 8
    return _mm256_max_ps(a, b);
#elif defined(__SSE2__)
    return _mm_max_ps(a, b);
#else
    return (vec)(((a > b) & (ivec)a) | (~(a > b) & (ivec)b));
#endif
}

/* Shifts each lane's bits left, and sets the lowest if x is above the limit. */
SIMD vec shift_in(vec bits, vec x, float limit) { return (vec)((uvec)bits + (uvec)bits - (uvec)(x > limit)); }

SIMD vec vsqrt(vec x) {
    for (int i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
    return x;
}

/* 2^x for x <= 0, to 3e-6. It stops at 2^-80, so that no later product is denormal. */
SIMD vec vexp2(vec x) {
    x = vmax(x, splat(-80.f));
    vec rounded = x + 12583039.f, f = x - (rounded - 12583039.f); /* 1.5 * 2^23 rounds, and 127 is the bias */
    vec p = 1.f + f * (.69312419f + f * (.24024099f + f * (.05590642f + f * .00958285f)));
    return p * (vec)((uvec)rounded << 23);
}

/* ln x for normal x > 0, from the series of 2 artanh((m - 1) / (m + 1)) with m near 1. */
SIMD vec vlog(vec x) {
    ivec exponent = ((ivec)x - 0x3f3504f3) >> 23;
    vec m = (vec)((uvec)x - ((uvec)exponent << 23)), s = (m - 1.f) / (m + 1.f), q = s * s;
    return __builtin_convertvector(exponent, vec) * .69314718f + s * (2.f + q * (.6666667f + q * (.4f + q * .2958f)));
}
