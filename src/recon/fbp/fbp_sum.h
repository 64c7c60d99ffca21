/* FBP as a sum over views, which may be added a few at a time and in any order. Each has the
 * weights that it has in the whole scan. */
#pragma once

#include "recon/fbp/view_filter.h"

typedef struct fbp_sum {
    astra_geometry *wide; /* of the filtered views */
    int64_t first_column; /* of those, on the detector */
    astra_grid grid;
    astra_operator_options options;
    view_weights all, picked;
    view_filter filter;
    astra_array *filtered;
    astra_kernel kernel;
} fbp_sum;

/* Even after a failure, it needs fbp_sum_release. */
astra_status fbp_sum_init(fbp_sum *made, astra_context *context, const astra_geometry *geometry,
                          const astra_grid *grid, astra_filter filter,
                          const astra_operator_options *options, int64_t most_views,
                          astra_error *error);
void fbp_sum_release(fbp_sum *self);

/* Goes on with a geometry that has only some of the first one's rows, in the same memory. */
astra_status fbp_sum_take_rows(fbp_sum *self, astra_context *context,
                               const astra_geometry *geometry, int64_t most_views,
                               astra_error *error);

/* `views` lists those of `sinogram`. Blocks. */
astra_status fbp_sum_add(fbp_sum *self, const int64_t *views, const astra_array *sinogram,
                         astra_array *volume, const astra_progress *progress, astra_error *error);
