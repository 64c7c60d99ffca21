/* A sinogram with its views in order round the circle, for the ways of finding its centre. */
#pragma once

#include "calibrate/center/center.h"
#include "geometry/angles.h"

typedef struct turn {
    astra_shape shape;
    const float *sinogram;
    sorted_view *views; /* starting after the widest gap, with angles measured from there */
    search_means means;
} turn;

static inline const float *turn_line(const turn *scan, int64_t row, int64_t i) {
    return scan->sinogram + (row * scan->shape.lines + scan->views[i].view) * scan->shape.columns;
}

/* Fills in `views`, for free(). */
astra_status turn_order(turn *scan, const double *angles, astra_error *error);

/* astra_find_center, for each kind of beam. */
astra_status center_of_parallel(astra_shape shape, const float *sinogram, const double *angles,
                                search_means means, astra_center *center, astra_error *error);
astra_status center_of_fan(const astra_orbit *orbit, const float *sinogram, search_means means,
                           astra_center *center, astra_error *error);

/* The column about which opposite views mirror each other. It leaves the column at NaN where the
 * views fall short of a half turn, or match about no column. */
astra_status center_by_mirror(const turn *scan, astra_center *center, astra_error *error);
