/* FBP's first half: weighs a geometry's views, and filters them. */
#pragma once

#include "core/core.h"
#include "geometry/weights/redundancy.h"

#include <astra_c/fbp.h>

/* All that some views are multiplied by before the filter. */
typedef struct view_weights {
    int64_t views;
    ray_weights rays;
    cone_slant *slants; /* in a cone */
} view_weights;

/* A geometry's own, and room for some of another's. Even after a failure, release them. */
astra_status view_weights_init(view_weights *made, const astra_geometry *geometry, int threads,
                               astra_error *error);
astra_status view_weights_like(view_weights *made, const view_weights *all, int64_t views,
                               astra_error *error);
void view_weights_pick(view_weights *some, const view_weights *all, const int64_t *views,
                       int64_t count);
/* Adds the slants, in a cone. */
astra_status view_weights_slant(view_weights *self, const astra_geometry *geometry,
                                astra_error *error);
void view_weights_release(view_weights *self);

/* What the filter's response depends on, beside its length. */
typedef struct filter_shape {
    astra_filter kind;
    double voxel_width; /* in pixels */
} filter_shape;

static inline filter_shape filter_shape_for(astra_filter kind, const astra_geometry *geometry,
                                            const astra_grid *grid) {
    return (filter_shape){kind, fmax(grid->voxel_x, grid->voxel_y) / geometry->pixel_width};
}

/* It starts as zeros. */
typedef struct view_filter {
    row_filter *rows;
    int64_t length;
    filter_shape shape;
    float *response;
} view_filter;

/* Readies `rows` to give the detector's `columns`, which may reach past its ends. It keeps what it
 * can from the call before, since planning an FFT takes longer than filtering a slice. After a
 * failure, only release it. */
astra_status view_filter_fit(view_filter *self, astra_context *context,
                             const astra_geometry *geometry, filter_shape shape,
                             astra_range columns, astra_error *error);
void view_filter_release(view_filter *self);

/* The two halves of view_filter_fit, for a detector that is `width` columns wide. */
astra_status view_filter_plan(view_filter *self, astra_context *context, int64_t width,
                              filter_shape shape, astra_range columns, astra_error *error);
astra_status view_filter_weigh(view_filter *self, const view_weights *weights, int64_t first_column,
                               astra_error *error);
