/* The sums behind the scores of a picture, slice by slice. docs/sweeps.md has their formulas. */
#pragma once

#include "io/preview/preview.h"

enum { ENTROPY_BINS = 256 };

/* It starts zeroed. */
typedef struct picture_sums {
    double edges, misses, truths; /* all of squares */
    int64_t voxels, counts[ENTROPY_BINS];
} picture_sums;

/* The bins span the slice's scale. `truth` may be NULL. */
void scores_add(picture_sums *sums, grey_image slice, const float *truth);

/* Each is NaN if a voxel was not finite. */
double scores_sharpness(const picture_sums *sums);
double scores_entropy(const picture_sums *sums);
double scores_error(const picture_sums *sums);
