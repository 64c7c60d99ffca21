/* Parts that are far denser than the rest of the sample, and the streaks that they cast. */
#pragma once

#include "calibrate/artefacts/regions.h"

/* Above which a voxel is theirs; 0 if there are none. */
double dense_threshold(astra_shape shape, const float *slices, double level);

/* If their rays make the slices uneven, it gives by what share of the level, bridges their shadows
 * in the trial's sinogram, and makes `slices` and `regions` anew from that. */
astra_status dense_parts_bridge(double *streaks, trial_slices *trial, float *slices,
                                slice_regions *regions, astra_error *error);
