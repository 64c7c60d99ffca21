/* Atomic operations for steps whose calls meet at one word, on any device. None orders any other
 * access. Sums are of integers, so the order in which the calls come leaves no trace. */
#pragma once

#include "base/size.h"

#include <math.h>

#ifdef __CUDA_ARCH__
#define ON_GPU_OR_HOST(gpu, host) (gpu)
#else
#define ON_GPU_OR_HOST(gpu, host) (host)
#endif

/* CUDA's name for 64 bits. */
typedef unsigned long long wide_word;

SHARED_INLINE uint32_t racing_load(const uint32_t *at) {
    return ON_GPU_OR_HOST(*(const volatile uint32_t *)at, __atomic_load_n(at, __ATOMIC_RELAXED));
}

SHARED_INLINE void racing_store(uint32_t *at, uint32_t value) {
    ON_GPU_OR_HOST(*(volatile uint32_t *)at = value, __atomic_store_n(at, value, __ATOMIC_RELAXED));
}

/* Whether it held `expected`, and so now holds `value`. */
SHARED_INLINE bool racing_replace(uint32_t *at, uint32_t expected, uint32_t value) {
    return ON_GPU_OR_HOST(atomicCAS(at, expected, value) == expected,
                          __sync_bool_compare_and_swap(at, expected, value));
}

SHARED_INLINE void racing_or(uint32_t *at, uint32_t bits) {
    (void)ON_GPU_OR_HOST(atomicOr(at, bits), __atomic_fetch_or(at, bits, __ATOMIC_RELAXED));
}

/* The two additions give the value that was there before. */
SHARED_INLINE uint32_t racing_add(uint32_t *at, uint32_t more) {
    return ON_GPU_OR_HOST(atomicAdd(at, more), __atomic_fetch_add(at, more, __ATOMIC_RELAXED));
}

SHARED_INLINE wide_word racing_add_wide(wide_word *at, wide_word more) {
    return ON_GPU_OR_HOST(atomicAdd(at, more), __atomic_fetch_add(at, more, __ATOMIC_RELAXED));
}

/* The power of two that takes values into fixed point, if their sums stay within `bound`. */
SHARED_INLINE double fixed_point_scale(double bound) {
    return bound > 0 ? ldexp(1.0, 61 - ilogb(bound)) : 1;
}

/* For a sum in fixed point, which is read as an int64_t. */
SHARED_INLINE void racing_add_rounded(wide_word *at, double more) {
    racing_add_wide(at, (wide_word)(int64_t)(more < 0 ? more - 0.5 : more + 0.5));
}

/* An atomic maximum. For a minimum in memory that starts zeroed, give the value's complement. */
SHARED_INLINE void racing_raise(uint32_t *at, uint32_t value) {
#ifdef __CUDA_ARCH__
    if (*at < value)
        atomicMax(at, value);
#else
    uint32_t seen = racing_load(at);
    while (seen < value && !racing_replace(at, seen, value))
        seen = racing_load(at);
#endif
}

SHARED_INLINE void racing_raise_wide(wide_word *at, wide_word value) {
#ifdef __CUDA_ARCH__
    if (*at < value)
        atomicMax(at, value);
#else
    wide_word seen = __atomic_load_n(at, __ATOMIC_RELAXED);
    while (seen < value && !__sync_bool_compare_and_swap(at, seen, value))
        seen = __atomic_load_n(at, __ATOMIC_RELAXED);
#endif
}
