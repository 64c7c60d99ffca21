/* Finding the rotation axis. These calls take attenuation in unpadded host memory, as
 * [row][view][column], and block. They report no fraction between 0 and 1. */
#ifndef ASTRA_C_CENTER_H
#define ASTRA_C_CENTER_H

#include <astra_c/geometry.h>

ASTRA_BEGIN_C

typedef enum astra_center_method {
    ASTRA_CENTER_MIRROR,   /* opposite views match about it */
    ASTRA_CENTER_VAGUE,    /* they match nearly as well more than a column away */
    ASTRA_CENTER_CENTROID, /* from centres of mass, which is right only with air on both sides */
    ASTRA_CENTER_ASSUMED,  /* the middle of the detector */
    ASTRA_CENTER_FOCUS     /* it gives the sharpest picture, where opposite views leave a doubt */
} astra_center_method;

typedef struct astra_center {
    double column; /* to a hundredth */
    astra_center_method method;
    double confidence; /* from 0 to 1, and over a half where it is right to a column */
    int64_t reserved[4];
} astra_center;

/* Finds the rotation axis of an attenuation sinogram, from all its rows together. The orbit's own
 * centre is only where the search of a fan or a cone starts, and its tilt and row shift are not
 * read. A cone's rows should be those nearest to the source's plane. */
ASTRA_API astra_status astra_find_center(const astra_orbit *orbit, const float *sinogram,
                                         astra_center *center, const astra_progress *progress,
                                         astra_error *error);

/* How much the rays of a fan or a cone differ from those that run the other way along the same
 * lines, against their size: near 0 for the right orbit, and NaN where there are no such pairs.
 * It is much smaller with the angles negated if the scan turned the other way. */
ASTRA_API astra_status astra_measure_mismatch(const astra_orbit *orbit, const float *sinogram,
                                              double *mismatch, const astra_progress *progress,
                                              astra_error *error);

ASTRA_END_C
#endif
