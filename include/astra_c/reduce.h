/* Reductions. They add in double and in a fixed order: on one device a slice always gives the same
 * bits, whatever its pitch, its neighbours and the number of threads. A NaN gives a NaN. */
#ifndef ASTRA_C_REDUCE_H
#define ASTRA_C_REDUCE_H

#include <astra_c/array.h>

ASTRA_BEGIN_C

typedef enum astra_reduction {
    ASTRA_REDUCE_SUM,
    ASTRA_REDUCE_DOT,  /* the only one that takes b, which repeats as in process.h */
    ASTRA_REDUCE_NORM, /* Euclidean */
    ASTRA_REDUCE_MIN,
    ASTRA_REDUCE_MAX,
    ASTRA_REDUCE_MAX_ABS
} astra_reduction;

/* One value for the whole array. Blocks. */
ASTRA_API astra_status astra_reduce(astra_reduction reduction, const astra_array *a,
                                    const astra_array *b, double *value, astra_error *error);

/* One value for each slice. Blocks. */
ASTRA_API astra_status astra_reduce_slices(astra_reduction reduction, const astra_array *a,
                                           const astra_array *b, double *values,
                                           astra_error *error);

/* Leaves the result on the device, rounded to float, in an array of shape {slices, 1, 1}, or of
 * shape {1, 1, 1} for the whole. Queues. */
ASTRA_API astra_status astra_reduce_into(astra_reduction reduction, const astra_array *a,
                                         const astra_array *b, astra_array *result,
                                         astra_error *error);

ASTRA_END_C
#endif
