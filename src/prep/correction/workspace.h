/* What one correction needs on its device: steps to run, and memory that lasts until it is done. */
#pragma once

#include "core/bytes.h"
#include "core/call.h"

#include <astra_c/prep.h>

enum { MOST_SCRATCH = 8 };

typedef struct prep_workspace {
    astra_array *sinogram;
    span x; /* the sinogram's */
    device *device;
    astra_error *error;
    blocking_call call;
    astra_array *arrays[MOST_SCRATCH];
    int array_count;
    void *memory;  /* on the device */
    float *values; /* on the host */
} prep_workspace;

/* Refuses what is not a sinogram. Only after a success does `workspace` need prep_workspace_close.
 */
astra_status prep_workspace_open(prep_workspace *workspace, astra_array *sinogram,
                                 const astra_progress *progress, astra_error *error);

/* Waits for the work and frees its memory. It passes on a failed `status`. */
astra_status prep_workspace_close(prep_workspace *workspace, astra_status status);

/* A new array of `values`, or of zeros for NULL. */
astra_status prep_workspace_array(prep_workspace *workspace, astra_shape shape, const float *values,
                                  astra_array **array);

/* How many rows to take at once, so that their scratch memory stays small. */
int64_t prep_workspace_rows(const prep_workspace *workspace, int64_t bytes_per_value);

/* At most what such a batch takes, at so many floats for each value. */
double prep_workspace_bytes(astra_shape sinogram, int copies);

/* Up to `count` rows of the sinogram. */
span prep_workspace_some_rows(const prep_workspace *workspace, int64_t first, int64_t count);

/* Queues the step `name` over a shape. The other arguments initialise its NAME_step. */
#define RUN_STEP(workspace, name, over, ...)                                                       \
    RUN_STEP_ON((workspace)->sinogram->context, name, over, (workspace)->error, __VA_ARGS__)

static inline astra_shape shape_of(int64_t slices, int64_t lines, int64_t columns) {
    return (astra_shape){slices, lines, columns};
}
