/* FBP of a helix, or of circles above each other: one FBP for each of geometry/weights/segments.h,
 * on just the rows that see it in each view. */
#pragma once

#include "recon/fbp/view_filter.h"

typedef struct climbing_fbp climbing_fbp;

/* For a resolved grid. It sets `made` as soon as there is something to destroy. */
astra_status climbing_fbp_create(astra_context *context, const astra_geometry *geometry,
                                 const astra_grid *grid, astra_filter filter,
                                 const astra_operator_options *options, climbing_fbp **made,
                                 astra_error *error);
void climbing_fbp_destroy(climbing_fbp *self);

astra_kernel climbing_fbp_kernel(const climbing_fbp *self);

/* As astra_fbp_run. */
astra_status climbing_fbp_run(climbing_fbp *self, const astra_array *sinogram, astra_array *volume,
                              const astra_store *given, const astra_progress *progress,
                              astra_error *error);

/* The rows that it has room for, of every view, beside a sinogram with so many. */
int64_t climbing_fbp_room(const astra_geometry *geometry, int64_t rows);
