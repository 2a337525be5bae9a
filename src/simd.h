/* The one vector type of the core, as wide as the target allows. Needs GCC 12 or Clang. */
#pragma once
#include <stdint.h>
#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

/* Shuffles of two vectors: log2(LANES) rounds of them transpose. AVX2 zips in one instruction only within each half
   of a vector, so its first round trades halves instead. */
#if defined(__AVX512F__)
#define LANES 16
#define ZIP8(h) h, h+16, h+1, h+17, h+2, h+18, h+3, h+19, h+4, h+20, h+5, h+21, h+6, h+22, h+7, h+23
#define ZIP(high) ZIP8(8*high)
#define FIRST_ZIP ZIP
#elif defined(__AVX2__)
#define LANES 8
#define ZIP(high) 2*high, 2*high+8, 2*high+1, 2*high+9, 2*high+4, 2*high+12, 2*high+5, 2*high+13
#define FIRST_ZIP(high) 4*high, 4*high+1, 4*high+2, 4*high+3, 4*high+8, 4*high+9, 4*high+10, 4*high+11
#else
#define LANES 4
#define ZIP(high) 2*high, 2*high+4, 2*high+1, 2*high+5
#define FIRST_ZIP ZIP
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* The return type of a kernel's entry point. Kernels pass constant shapes to their inner loops, which only pays once
   those are inlined, so it takes in all that it calls. It is not inlined itself, so that it has every register. */
#define KERNEL __attribute__((noinline, flatten)) void
#pragma GCC diagnostic ignored "-Wattributes" /* a .pxd function must be declared inline all the same */
#define SIMD static inline __attribute__((always_inline))

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t word __attribute__((may_alias));

SIMD vec splat(float x) { return x - (vec){0}; }
SIMD vec load(const float *from) { return *(const vec *)from; }
SIMD void store(float *to, vec x) { *(vec *)to = x; }

/* For a value that is used twice, which GCC would otherwise load twice. */
SIMD vec held(vec x) {
#if defined(__SSE2__)
    __asm__("" : "+v"(x));
#endif
    return x;
}

SIMD vec zip_low(vec a, vec b, int first) {
    return first ? __builtin_shufflevector(a, b, FIRST_ZIP(0)) : __builtin_shufflevector(a, b, ZIP(0));
}

SIMD vec zip_high(vec a, vec b, int first) {
    return first ? __builtin_shufflevector(a, b, FIRST_ZIP(1)) : __builtin_shufflevector(a, b, ZIP(1));
}

SIMD vec vabs(vec x) { return (vec)((uvec)x & 0x7fffffffu); }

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

/* Each lane gets low * gain and high * gain, rounded to int16, in its two halves. */
SIMD vec pair_up(vec low, vec high, vec gain) {
    return (vec)(((uvec)(low * gain + 12582912.f) & 0xffffu) | (uvec)(high * gain + 12582912.f) << 16);
}

/* Adds to each lane's int32 the dot product of its pair of int16 with one pair from memory. */
SIMD ivec add_products(ivec sums, vec pairs, const float *pair) {
    ivec a = (ivec)pairs, b = (ivec){0} + *(const word *)pair;
#if LANES == 16
    return (ivec)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
#elif LANES == 8
    return sums + (ivec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return sums + (ivec)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__ARM_NEON)
    int16x4_t both = vreinterpret_s16_s32(vget_low_s32((int32x4_t)b));
    int32x4_t low = vmlal_lane_s16((int32x4_t)sums, vmovn_s32((int32x4_t)a), both, 0);
    return (ivec)vmlal_lane_s16(low, vshrn_n_s32((int32x4_t)a, 16), both, 1);
#else
    return sums + ((ivec)((uvec)a << 16) >> 16) * ((ivec)((uvec)b << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}

SIMD ivec no_sums(void) { return (ivec){0}; }
SIMD vec from_integers(ivec x) { return __builtin_convertvector(x, vec); }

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
