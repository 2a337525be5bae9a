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

/* Whether bytes multiply any faster than int16. */
#if defined(__AVX2__) || defined(__ARM_NEON)
#define MULTIPLIES_BYTES 1
#else
#define MULTIPLIES_BYTES 0
#endif

/* The rows that share each load of weights in bytes. Plain NEON needs its registers for the partial sums. */
#if defined(__ARM_NEON) && !defined(__ARM_FEATURE_DOTPROD)
#define BYTE_TILE 4
#else
#define BYTE_TILE 8
#endif

/* The return type of a kernel's entry point. Kernels pass constant shapes to their inner loops, which only pays once
   those are inlined, so it takes in all that it calls. It is not inlined itself, so that it has every register. */
#define KERNEL __attribute__((noinline, flatten)) void
#pragma GCC diagnostic ignored "-Wattributes" /* a .pxd function must be declared inline all the same */
#define SIMD static inline __attribute__((always_inline))

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t uvec2 __attribute__((vector_size(4 * LANES), aligned(2), may_alias));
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

/* Rounds 16 values of x * gain + offset, which lie from 0 to 127, to bytes. */
SIMD void store_bytes(float *to, const float *from, vec gain, vec offset) {
    ivec x[16 / LANES];
    for (int i = 0; i < 16 / LANES; i++) x[i] = __builtin_convertvector(load(from + i * LANES) * gain + offset, ivec);
#if LANES == 16
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)x[0]));
#elif LANES == 8
    __m256i halves = _mm256_packs_epi32((__m256i)x[0], (__m256i)x[1]);
    __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    _mm_storeu_si128((__m128i *)to, _mm_shuffle_epi32(bytes, 0xd8));
#else
    typedef int16_t shorts __attribute__((vector_size(16)));
    typedef int8_t bytes __attribute__((vector_size(16)));
    bytes low = (bytes)__builtin_shufflevector((shorts)x[0], (shorts)x[1], 0, 2, 4, 6, 8, 10, 12, 14);
    bytes high = (bytes)__builtin_shufflevector((shorts)x[2], (shorts)x[3], 0, 2, 4, 6, 8, 10, 12, 14);
    store(to, (vec)__builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30));
#endif
}

/* Adds to each lane's int32 the dot product of 16 bytes from memory, none negative, with its own: four in each of the
   four vectors. Without a dot-product instruction, the first two bytes of every four are summed in an int16, and so
   are the last two. The weights must be small enough for that. */
SIMD ivec add_byte_products(ivec sums, const vec *weights, const float *bytes) {
#if LANES == 16
    for (int i = 0; i < 4; i++) /* with the intrinsic, GCC 12 copies the sums until it runs out of registers */
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"((ivec){0} + ((const word *)bytes)[i]), "v"(weights[i]));
    return sums;
#elif LANES == 8
    __m256i pairs = _mm256_setzero_si256();
    for (int i = 0; i < 4; i++)
        pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16((__m256i)_mm256_broadcast_ss(bytes + i), (__m256i)weights[i]));
    return (ivec)held((vec)(sums + (ivec)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
#elif defined(__ARM_FEATURE_DOTPROD)
#define ADD_QUAD(i) __asm__("sdot %0.4s, %1.16b, %2.4b[" #i "]" : "+w"(sums) : "w"(weights[i]), "w"(load(bytes)))
    ADD_QUAD(0); ADD_QUAD(1); ADD_QUAD(2); ADD_QUAD(3);
    return sums;
#elif defined(__aarch64__)
    int16x8_t low, high;
    for (int i = 0; i < 4; i++) {
        int8x16_t x = (int8x16_t)vdupq_n_s32(((const word *)bytes)[i]), w = (int8x16_t)weights[i];
        low = i ? vmlal_s8(low, vget_low_s8(w), vget_low_s8(x)) : vmull_s8(vget_low_s8(w), vget_low_s8(x));
        high = i ? vmlal_high_s8(high, w, x) : vmull_high_s8(w, x);
    }
    __asm__("sadalp %0.4s, %1.8h" : "+w"(sums) : "w"(vpaddq_s16(low, high)));
    return sums;
#elif defined(__ARM_NEON)
    int16x8_t low, high;
    for (int i = 0; i < 4; i++) {
        int8x8_t x = (int8x8_t)vdup_n_s32(((const word *)bytes)[i]);
        int8x16_t w = (int8x16_t)weights[i];
        low = i ? vmlal_s8(low, vget_low_s8(w), x) : vmull_s8(vget_low_s8(w), x);
        high = i ? vmlal_s8(high, vget_high_s8(w), x) : vmull_s8(vget_high_s8(w), x);
    }
    return (ivec)vpadalq_s16((int32x4_t)sums, vcombine_s16(vpadd_s16(vget_low_s16(low), vget_high_s16(low)),
                                                           vpadd_s16(vget_low_s16(high), vget_high_s16(high))));
#else
    __builtin_unreachable();
#endif
}

/* The two channels of LANES stereo samples of int16. */
SIMD vec left_of(const void *samples) { return __builtin_convertvector((ivec)(*(const uvec2 *)samples << 16) >> 16, vec); }
SIMD vec right_of(const void *samples) { return __builtin_convertvector((ivec) * (const uvec2 *)samples >> 16, vec); }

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
