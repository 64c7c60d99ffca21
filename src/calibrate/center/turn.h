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

/* What each column of a row adds to every view. That would match itself, and is sharpest about its
 * own column. `stripes` has room for two lines. */
void turn_stripes(const turn *scan, int64_t row, float *stripes);

/* astra_find_center, for each kind of beam. */
astra_status center_of_parallel(astra_shape shape, const float *sinogram, const double *angles,
                                search_means means, astra_center *center, astra_error *error);
astra_status center_of_fan(const astra_orbit *orbit, const float *sinogram, search_means means,
                           astra_center *center, astra_error *error);

/* Leaves `center` as it is where the views' arc does not
 * suit it, or where it finds nothing. */
typedef astra_status center_search(const turn *scan, astra_center *center, astra_error *error);
center_search center_by_mirror, center_by_overlap, center_by_focus;

double focus_bytes(astra_shape shape);
