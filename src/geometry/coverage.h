/* How a geometry's views go round the z axis, which is what analytic methods need to know. */
#pragma once

#include "geometry/angles.h"
#include "geometry/climb.h"

typedef struct coverage {
    /* Whether the views lie near enough to one circle, with rows along it; or climb from one; and
     * if neither, why. */
    bool is_circle;
    climb climb;
    char misfit[160];

    bool is_full_turn, is_laminography;
    angle_gaps gaps;   /* of the azimuths */
    double start, arc; /* the longest stretch between wedges */

    /* Every view holds the rays between these two of ray_lateral. */
    double low_edge, high_edge;
    double axis_column; /* the mean over the views */
} coverage;

astra_status coverage_measure(const astra_geometry *geometry, coverage *seen, astra_error *error);

/* Which way round the z axis a view's rays come from. For free(). */
astra_status coverage_azimuths(const astra_geometry *geometry, double **azimuths,
                               astra_error *error);

/* How far a column's rays pass beside the axis: as an angle at the source, or in a parallel beam
 * as a length. The ray that comes back along the same line has the negative of it, and an azimuth
 * that is larger by pi and, from a source, twice this. */
double ray_lateral(const astra_geometry *geometry, int64_t view, double column);
