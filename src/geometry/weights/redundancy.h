/* The weights that filtered backprojection gives to rays, so that each line through the sample
 * counts once, however many views measured it. */
#pragma once

#include "geometry/coverage.h"

#include <astra_c/fbp.h>

typedef struct ray_weights {
    int64_t columns; /* the detector's, or 1 where a view's rays share a weight */
    float *values;   /* [view][column], for free() */
} ray_weights;

/* For a circle. These hold every factor that comes before the ramp filter but one: in a cone beam,
 * the cosine of each ray to the detector's normal. Even after a failure, free the values. */
astra_status redundancy_weights(const astra_geometry *geometry, int threads, ray_weights *weights,
                                astra_error *error);

/* astra_fbp_weighting for a circle, which refuses any other geometry; and the same, but all zero
 * for those. */
astra_status weighting_of_circle(const astra_geometry *geometry, astra_weighting *weighting,
                                 astra_error *error);
astra_status weighting_or_none(const astra_geometry *geometry, astra_weighting *weighting,
                               astra_error *error);

/* The distance from a view's source to the plane of its detector. */
double focal_length(const view_vectors *view);

/* A ray's factors that do not depend on the other views. */
double ray_sweep(const astra_geometry *geometry, int64_t view, int64_t column);

/* Whether one side of the detector is so much wider that the two must be blended. */
bool detector_is_offset(const astra_geometry *geometry, const coverage *seen);

/* For such a detector: from 0 at its near edge, up to 1 well away from it. */
double edge_trust(const coverage *seen, double lateral);

/* From 0 up to 1, smoothly, as `at` goes from 0 to `width`. */
static inline double rise(double at, double width) {
    return at >= width ? 1 : at <= 0 ? 0 : pow(sin(M_PI_2 * at / width), 2);
}
