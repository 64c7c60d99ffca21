/* The geometry of a trial reconstruction. Its views are upright, whatever the scan's are, so that
 * it takes the fast kernels: any view is a homography of an upright one from the same source. */
#pragma once

#include "calibrate/align/binned.h"
#include "calibrate/align/pose.h"

/* From (column, row, 1) in one image to the same in another, up to a factor. */
typedef struct homography {
    double m[3][3];
} homography;

homography homography_then(homography first, homography second);

/* It starts zeroed, and needs trial_geometry_release even after a failure. */
typedef struct trial_geometry {
    astra_geometry *geometry; /* with a pixel for each bin, and lengths in voxels */
    astra_grid grid;          /* which holds all that its rays cross of the sample */
    homography *to_source;    /* for each view: to the source's pixels, before tilt and shifts */
    double center;            /* of the pose that it was made for */
} trial_geometry;

/* `width` is the sample's over the view's, and 1 or more. */
astra_status trial_geometry_make(trial_geometry *made, const scan_pose *pose, view_list views,
                                 binning bins, double width, astra_error *error);
void trial_geometry_release(trial_geometry *self);
