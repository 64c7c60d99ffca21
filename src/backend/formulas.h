/* The arithmetic of element-wise operators and reductions, written once for every device. */
#pragma once

#include "base/size.h"

#include <astra_c/process.h>
#include <astra_c/reduce.h>
#include <float.h>
#include <math.h>

SHARED_INLINE float guarded_divide(float a, float b) {
    const float quotient = a / b;
    const bool blew_up = fabsf(a) <= FLT_MAX && (b == 0 || fabsf(quotient) > FLT_MAX);
    return blew_up ? 0 : quotient;
}

/* X(name, whether it reads x, how many arrays it takes, the new x) */
// clang-format off
#define FOR_EACH_OP(X)                                      \
    X(INVERT,             true,  0, guarded_divide(1, x))   \
    X(SET_SCALAR,         false, 0, s)                      \
    X(ADD_SCALAR,         true,  0, x + s)                  \
    X(MULTIPLY_SCALAR,    true,  0, x * s)                  \
    X(CLAMP_MIN_SCALAR,   true,  0, x < s ? s : x)          \
    X(CLAMP_MAX_SCALAR,   true,  0, x > s ? s : x)          \
    X(SET,                false, 1, a)                      \
    X(ADD,                true,  1, x + a)                  \
    X(MULTIPLY,           true,  1, x * a)                  \
    X(DIVIDE,             true,  1, guarded_divide(x, a))   \
    X(CLAMP_MIN,          true,  1, x < a ? a : x)          \
    X(CLAMP_MAX,          true,  1, x > a ? a : x)          \
    X(ADD_SCALED,         true,  1, x + s * a)              \
    X(SCALE_AND_ADD,      true,  1, s * x + a)              \
    X(SET_MASKED,         true,  1, a != 0 ? s : x)         \
    X(MULTIPLY_MASKED,    true,  1, a != 0 ? x * s : x)     \
    X(SET_SUM,            false, 2, a + b)                  \
    X(SET_PRODUCT,        false, 2, a * b)                  \
    X(SET_QUOTIENT,       false, 2, guarded_divide(a, b))   \
    X(ADD_PRODUCT,        true,  2, x + a * b)              \
    X(MULTIPLY_AND_ADD,   true,  2, a * x + b)              \
    X(ADD_SCALED_PRODUCT, true,  2, x + s * a * b)

#define FOR_EACH_REDUCTION(X) X(SUM) X(DOT) X(NORM) X(MIN) X(MAX) X(MAX_ABS)
// clang-format on

/* Callers pass a constant `op`, so the switch folds away. */
SHARED_INLINE __attribute__((always_inline)) float op_apply(astra_op op, float x, float a, float b,
                                                            float s) {
    switch (op) {
#define APPLY(name, reads_x, arrays, formula)                                                      \
    case ASTRA_OP_##name:                                                                          \
        return (formula);
        FOR_EACH_OP(APPLY)
#undef APPLY
    }
    return x;
}

/* A reduction is reduction_finish of the reduction_merge of every reduction_term. */
SHARED_INLINE double reduction_identity(astra_reduction reduction) {
    if (reduction == ASTRA_REDUCE_MIN)
        return INFINITY;
    return reduction == ASTRA_REDUCE_MAX ? -INFINITY : 0;
}

SHARED_INLINE double reduction_term(astra_reduction reduction, float a, float b) {
    switch (reduction) {
    case ASTRA_REDUCE_DOT:
        return (double)a * b;
    case ASTRA_REDUCE_NORM:
        return (double)a * a;
    case ASTRA_REDUCE_MAX_ABS:
        return fabsf(a);
    default:
        return a;
    }
}

SHARED_INLINE double reduction_merge(astra_reduction reduction, double a, double b) {
    switch (reduction) {
    case ASTRA_REDUCE_MIN:
        return b < a || isnan(b) ? b : a;
    case ASTRA_REDUCE_MAX:
    case ASTRA_REDUCE_MAX_ABS:
        return b > a || isnan(b) ? b : a;
    default:
        return a + b;
    }
}

SHARED_INLINE double reduction_finish(astra_reduction reduction, double merged) {
    return reduction == ASTRA_REDUCE_NORM ? sqrt(merged) : merged;
}
