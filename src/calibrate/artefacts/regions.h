/* Where trial slices show one material with no edge near, and how even that is. */
#pragma once

#include "calibrate/artefacts/trial_slices.h"

/* Whether it lies well inside its slice's inscribed circle. */
bool is_in_view(astra_shape shape, int64_t voxel);

/* The value of the sample's main material; 0 if there is no sample. */
double level_of_matter(astra_shape shape, const float *slices);

/* It starts zeroed, and needs regions_release even after a failure. */
typedef struct slice_regions {
    astra_shape shape;
    double level;  /* as level_of_matter gives it */
    bool *is_even; /* for each voxel */
    int64_t count; /* of those */
} slice_regions;

/* `left_out` marks voxels that are never even, and may be NULL. */
astra_status regions_find(slice_regions *made, astra_shape shape, const float *slices,
                          const bool *left_out, astra_error *error);
void regions_release(slice_regions *self);

/* Marks every voxel that has a marked one within `reach` along each axis. */
astra_status marks_dilate(bool *marks, astra_shape shape, int reach, bool across_slices,
                          astra_error *error);

/* Smooths the even voxels among themselves, so that no edge is blurred. `work` is as large. */
void regions_smooth(const slice_regions *self, float *slices, float *work);

/* Two even voxels of one slice, which lie some way apart along x or y. It starts zeroed. */
typedef struct voxel_pair {
    int64_t from, to, visited;
} voxel_pair;

/* Moves to the next of them, or gives false after the last. */
bool regions_next_pair(const slice_regions *self, int64_t apart, voxel_pair *pair);

/* The median size of the step between such voxels; 0 if there are none. */
double regions_usual_step(const slice_regions *self, const float *slices, int64_t apart);

/* How far apart voxels must be to show what varies across the whole sample. */
int64_t regions_long_way(const slice_regions *self);
