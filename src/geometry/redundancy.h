/* The weights that filtered backprojection gives to rays, so that each line through the sample
 * counts once, however many views measured it. */
#pragma once

#include "geometry/geometry.h"

#include <astra_c/fbp.h>

typedef struct ray_weights {
    int64_t columns; /* the detector's, or 1 where a view's rays share a weight */
    float *values;   /* [view][column], for free() */
} ray_weights;

/* These hold every factor that comes before the ramp filter but one: in a cone beam, the cosine of
 * each ray to the detector's normal. Even after a failure, free the values. */
astra_status redundancy_weights(const astra_geometry *geometry, int threads, ray_weights *weights,
                                astra_error *error);

/* astra_fbp_weighting, but all zero for a geometry that no analytic method fits. */
astra_status weighting_or_none(const astra_geometry *geometry, astra_weighting *weighting,
                               astra_error *error);

/* The distance from a view's source to the plane of its detector. */
double focal_length(const view_vectors *view);
