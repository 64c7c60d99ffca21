/* Reading a line at evenly spaced positions, a vector at a time. While the
 * positions are at most two elements apart, all that a vector needs lies in one or two vectors of
 * the line, so a plain load and a permutation do the work of a gather, at several times its speed.
 * Without AVX2, the lanes load one by one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX2__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
enum { WIDEST_STEP = 2, MANTISSA_BITS = 23, MANTISSA = (1 << MANTISSA_BITS) - 1 };

typedef float floats __attribute__((vector_size(LANES * sizeof(float)), may_alias));
typedef float loose_floats
    __attribute__((vector_size(LANES * sizeof(float)), may_alias, aligned(4)));
typedef int ints __attribute__((vector_size(LANES * sizeof(int))));

#define INLINE static inline __attribute__((always_inline))

INLINE floats load(const float *from) {
    return *(const loose_floats *)from;
}

/* window[index] in each lane. Indices are below LANES, or if `wide` below twice that. */
INLINE floats pick(const float *window, ints index, bool wide) {
#ifdef __AVX512F__
    return wide ? _mm512_permutex2var_ps(load(window), (__m512i)index, load(window + LANES))
                : _mm512_permutexvar_ps((__m512i)index, load(window));
#elif defined(__AVX2__)
    const floats near = _mm256_permutevar8x32_ps(load(window), (__m256i)index);
    return wide ? _mm256_blendv_ps(near,
                                   _mm256_permutevar8x32_ps(load(window + LANES), (__m256i)index),
                                   (floats)(index >= LANES))
                : near;
#else
    return (floats){window[index[0]], window[index[1]], window[index[2]], window[index[3]]};
#endif
}

INLINE floats largest(floats a, floats b) {
#ifdef __AVX512F__
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    return (floats)(((a > b) & (ints)a) | (~(a > b) & (ints)b));
#endif
}

INLINE floats at_least_zero(floats x) {
    return largest(x, (floats){0});
}

/* For sizes that an int holds. */
INLINE floats round_down(floats x) {
#ifdef __AVX512F__
    return _mm512_floor_ps(x);
#elif defined(__AVX2__)
    return _mm256_floor_ps(x);
#else
    const floats whole = __builtin_convertvector(__builtin_convertvector(x, ints), floats);
    return whole + __builtin_convertvector(whole > x, floats);
#endif
}

INLINE floats magnitude(floats x) {
    return (floats)((ints)x & INT32_MAX);
}

/* Goes along the positions in fixed point. */
typedef struct cursor {
    int64_t lowest, stride; /* of the vector's positions, with 32 bits of fraction */
    ints lanes;             /* how far past the lowest each is, with MANTISSA_BITS */
} cursor;

INLINE cursor cursor_at(double position, double step) {
    const int lowest_lane = step < 0 ? LANES - 1 : 0;
    cursor c = {.lowest = (int64_t)((position + lowest_lane * step) * 0x1p32),
                .stride = (int64_t)(step * (LANES * 0x1p32))};
    floats lanes;
    for (int lane = 0; lane < LANES; ++lane)
        lanes[lane] = (float)lane;
    c.lanes = __builtin_convertvector(
        (lanes - (float)lowest_lane) * (float)(step * (1 << MANTISSA_BITS)), ints);
    return c;
}

/* A vector's positions are  window + index + (past - 1). */
typedef struct spots {
    int64_t window;
    ints index;
    floats past; /* from 1 to 2: the fraction as a mantissa, which needs no conversion */
} spots;

INLINE spots cursor_next(cursor *c) {
    const ints within = c->lanes + (int)((uint32_t)c->lowest >> (32 - MANTISSA_BITS));
    const spots now = {c->lowest >> 32, within >> MANTISSA_BITS,
                       (floats)((within & MANTISSA) | (ints)((floats){0} + 1))};
    c->lowest += c->stride;
    return now;
}
