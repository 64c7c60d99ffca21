/* A few small, smooth slices by FBP, in which the scan check looks for artefacts. Their lengths are
 * in voxels, and a voxel is one bin of the detector at the axis. */
#pragma once

#include "base/text/number.h"
#include "core/core.h"

#include <astra_c/fbp.h>

enum { TRIAL_SLICES = 4, TRIAL_BINS = 192, TRIAL_VIEWS = 360 };

/* Detector rows, each of which is taken for a plane through the sample. */
typedef struct plane_rows {
    astra_orbit orbit;   /* of a parallel or a fan beam */
    astra_range columns; /* that are taken */
    int count;
    const float *values[TRIAL_SLICES]; /* each as [view][column] */
    double centers[TRIAL_SLICES];      /* which a tilt moves from the orbit's */
} plane_rows;

/* It starts zeroed, and needs trial_slices_release even after a failure. */
typedef struct trial_slices {
    astra_context *context;
    astra_shape rays, voxels; /* both are dense */
    float *sinogram;
    astra_geometry *geometry;
    astra_fbp *fbp;
    astra_operator *op; /* once something is projected */
} trial_slices;

/* Leaves `fbp` NULL where the views are too few for a slice without streaks, or miss a wedge. */
astra_status trial_slices_open(trial_slices *made, astra_context *context, const plane_rows *rows,
                               astra_error *error);
void trial_slices_release(trial_slices *self);

astra_status trial_slices_reconstruct(const trial_slices *self, const float *sinogram,
                                      float *slices, astra_error *error);
astra_status trial_slices_project(trial_slices *self, const float *slices, float *sinogram,
                                  astra_error *error);

/* At most what it takes, with all that is fitted on it. */
double trial_slices_bytes(astra_shape scan);

static inline int64_t count_values(astra_shape shape) {
    return shape.slices * shape.lines * shape.columns;
}

/* To five digits, which are easy to give again as a flag. */
static inline double rounded(double value) {
    return value != 0 ? number_rounded(value, fabs(value), 5) : 0;
}
