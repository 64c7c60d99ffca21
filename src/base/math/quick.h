/* Float arithmetic for inner loops, on any device. */
#pragma once

#include "base/size.h"

#include <math.h>

/* Unlike fmaxf and fminf, these vectorise on a CPU. */
SHARED_INLINE float larger(float a, float b) {
#ifdef __CUDA_ARCH__
    return fmaxf(a, b);
#else
    return a > b ? a : b;
#endif
}

SHARED_INLINE float smaller(float a, float b) {
#ifdef __CUDA_ARCH__
    return fminf(a, b);
#else
    return a < b ? a : b;
#endif
}

/* Good to two units in the last place, for divisors of ordinary size. */
SHARED_INLINE float quick_divide(float a, float b) {
#ifdef __CUDA_ARCH__
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    return a * inverse;
#else
    return a / b;
#endif
}

/* a / sqrt(b), likewise. */
SHARED_INLINE float quick_over_root(float a, float b) {
#ifdef __CUDA_ARCH__
    return a * rsqrtf(b);
#else
    return a / sqrtf(b);
#endif
}

/* From 0 up to 1 as `at` does, and level at both ends. */
SHARED_INLINE float smooth_step(float at) {
    const float t = smaller(larger(at, 0), 1);
    return t * t * (3 - 2 * t);
}
