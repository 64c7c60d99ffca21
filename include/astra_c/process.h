/* Element-wise operators. Each updates x in place, in one launch for the whole array. */
#ifndef ASTRA_C_PROCESS_H
#define ASTRA_C_PROCESS_H

#include <astra_c/array.h>

ASTRA_BEGIN_C

/* Division is guarded: the result is 0 where a finite number is divided by zero or the quotient
 * overflows. There is no threshold, so no unit of length is special. A NaN in x, or in an operand
 * of arithmetic, stays a NaN. */
typedef enum astra_op {
    /* The array alone */
    ASTRA_OP_INVERT, /* x = 1 / x */
    /* A scalar */
    ASTRA_OP_SET_SCALAR,       /* x = s */
    ASTRA_OP_ADD_SCALAR,       /* x += s */
    ASTRA_OP_MULTIPLY_SCALAR,  /* x *= s */
    ASTRA_OP_CLAMP_MIN_SCALAR, /* x = max(x, s) */
    ASTRA_OP_CLAMP_MAX_SCALAR, /* x = min(x, s) */
    /* An array */
    ASTRA_OP_SET,       /* x = a */
    ASTRA_OP_ADD,       /* x += a */
    ASTRA_OP_MULTIPLY,  /* x *= a */
    ASTRA_OP_DIVIDE,    /* x /= a */
    ASTRA_OP_CLAMP_MIN, /* x = max(x, a) */
    ASTRA_OP_CLAMP_MAX, /* x = min(x, a) */
    /* An array and a scalar */
    ASTRA_OP_ADD_SCALED,      /* x += s a */
    ASTRA_OP_SCALE_AND_ADD,   /* x = s x + a */
    ASTRA_OP_SET_MASKED,      /* x = s where a is not 0 */
    ASTRA_OP_MULTIPLY_MASKED, /* x *= s where a is not 0 */
    /* Two arrays */
    ASTRA_OP_SET_SUM,          /* x = a + b */
    ASTRA_OP_SET_PRODUCT,      /* x = a b */
    ASTRA_OP_SET_QUOTIENT,     /* x = a / b */
    ASTRA_OP_ADD_PRODUCT,      /* x += a b */
    ASTRA_OP_MULTIPLY_AND_ADD, /* x = a x + b */
    /* Two arrays and a scalar */
    ASTRA_OP_ADD_SCALED_PRODUCT /* x += s a b */
} astra_op;

/* Pass NULL for the arrays that `op` does not take; a scalar that it does not take is ignored.
 *
 * An operand repeats along each axis where its size is 1: one slice masks a whole stack, and shape
 * {slices, 1, 1} is a scalar per slice. Only such scalars may be of the other kind than x. An
 * operand may be x itself, but must not overlap it otherwise. Both calls queue. */
ASTRA_API astra_status astra_process_vol(astra_op op, astra_array *x, const astra_array *a,
                                         const astra_array *b, float s, astra_error *error);
ASTRA_API astra_status astra_process_sino(astra_op op, astra_array *x, const astra_array *a,
                                          const astra_array *b, float s, astra_error *error);

ASTRA_END_C
#endif
