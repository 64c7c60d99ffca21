/* What one correction needs on its device: steps to run, and memory that lasts until it is done. */
#ifndef PREP_WORKSHOP_H
#define PREP_WORKSHOP_H

#include "core/call.h"

#include <astra_c/prep.h>

enum { MOST_SCRATCH = 8 };

typedef struct workshop {
    astra_array *sinogram;
    span x; /* the sinogram's */
    device *device;
    astra_error *error;
    blocking_call call;
    astra_array *arrays[MOST_SCRATCH];
    void *memory;  /* on the device */
    float *values; /* on the host */
} workshop;

/* Refuses what is not a sinogram. Only after a success does `shop` need workshop_close. */
astra_status workshop_open(workshop *shop, astra_array *sinogram, const astra_progress *progress,
                           astra_error *error);

/* Waits for the work and frees its memory. It passes on a failed `status`. */
astra_status workshop_close(workshop *shop, astra_status status);

/* A new array of `values`, or of zeros for NULL. */
astra_status workshop_array(workshop *shop, astra_shape shape, const float *values,
                            astra_array **array);

/* How many rows to take at once, so that their scratch memory stays small. */
int64_t workshop_rows(const workshop *shop, int64_t bytes_per_value);

/* At most what these corrections, and Paganin's filter, allocate on the device for a sinogram. */
double workshop_bytes(astra_shape sinogram, bool zingers, astra_rings rings);
double paganin_bytes(astra_shape sinogram, const astra_propagation *beam);

/* Up to `count` rows of the sinogram. */
span workshop_some_rows(const workshop *shop, int64_t first, int64_t count);

/* Queues the step `name` over a shape. The other arguments initialise its NAME_step. */
#define RUN_STEP(shop, name, over, ...)                                                            \
    RUN_STEP_ON((shop)->sinogram->context, name, over, (shop)->error, __VA_ARGS__)

static inline astra_shape shape_of(int64_t slices, int64_t lines, int64_t columns) {
    return (astra_shape){slices, lines, columns};
}

#endif
