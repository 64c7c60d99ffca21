/* Eight floats, which are mostly four complex numbers, each with its real part first. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { FLOATS = 8, COMPLEXES = 4 };

typedef float vector __attribute__((vector_size(FLOATS * sizeof(float))));
typedef int32_t int_vector __attribute__((vector_size(sizeof(vector))));
typedef uint32_t unsigned_vector __attribute__((vector_size(sizeof(vector))));
typedef double pair_vector __attribute__((vector_size(sizeof(vector))));

#define INLINE static inline __attribute__((always_inline))

/* The listed elements of `a`, or from 8 on of `b`. */
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (int_vector){__VA_ARGS__})
#endif

INLINE vector vector_load(const float *from) {
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void vector_store(float *to, vector v) {
    memcpy(to, &v, sizeof v);
}

/* Two floats, four times. */
INLINE vector repeat_pair(const float *from) {
    double pair;
    memcpy(&pair, from, sizeof pair);
    return (vector)(pair_vector){pair, pair, pair, pair};
}

INLINE vector where(int_vector condition, vector yes, vector no) {
    return (vector)((condition & (int_vector)yes) | (~condition & (int_vector)no));
}

INLINE vector swap_parts(vector z) {
    return SHUFFLE(z, z, 1, 0, 3, 2, 5, 4, 7, 6);
}

INLINE vector conjugate(vector z) {
    return (vector)((int_vector)z ^
                    (int_vector){0, INT32_MIN, 0, INT32_MIN, 0, INT32_MIN, 0, INT32_MIN});
}

INLINE vector times_i(vector z) {
    return swap_parts(conjugate(z));
}

INLINE vector complex_product(vector a, vector b) {
    return a * SHUFFLE(b, b, 0, 0, 2, 2, 4, 4, 6, 6) +
           times_i(a) * SHUFFLE(b, b, 1, 1, 3, 3, 5, 5, 7, 7);
}

/* Of 4 x 4 complex numbers, in place. */
INLINE void transpose_complexes(vector v[COMPLEXES]) {
    const vector a = SHUFFLE(v[0], v[1], 0, 1, 8, 9, 4, 5, 12, 13),
                 b = SHUFFLE(v[0], v[1], 2, 3, 10, 11, 6, 7, 14, 15),
                 c = SHUFFLE(v[2], v[3], 0, 1, 8, 9, 4, 5, 12, 13),
                 d = SHUFFLE(v[2], v[3], 2, 3, 10, 11, 6, 7, 14, 15);
    v[0] = SHUFFLE(a, c, 0, 1, 2, 3, 8, 9, 10, 11);
    v[1] = SHUFFLE(b, d, 0, 1, 2, 3, 8, 9, 10, 11);
    v[2] = SHUFFLE(a, c, 4, 5, 6, 7, 12, 13, 14, 15);
    v[3] = SHUFFLE(b, d, 4, 5, 6, 7, 12, 13, 14, 15);
}

/* Of 8 x 8 floats, in place. */
INLINE void transpose_floats(vector v[FLOATS]) {
    vector low[COMPLEXES], high[COMPLEXES];
    for (ptrdiff_t i = 0; i < COMPLEXES; ++i) {
        low[i] = SHUFFLE(v[2 * i], v[2 * i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        high[i] = SHUFFLE(v[2 * i], v[2 * i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    transpose_complexes(low);
    transpose_complexes(high);
    for (int i = 0; i < COMPLEXES; ++i) {
        v[i + (i & 2)] = low[i];
        v[i + (i & 2) + 2] = high[i];
    }
}
