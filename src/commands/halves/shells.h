/* The Fourier shell correlation of two volumes. */
#pragma once

#include "base/math/curve.h"
#include "io/volumes/volume_reader.h"

/* Of a box in their middle. The curve's values are cycles in a length of `voxel`, which is z, y, x,
 * and its errors are the correlations. It starts empty. */
astra_status shells_correlate(const stored_volume *a, const stored_volume *b, const double voxel[3],
                              astra_curve *curve, astra_error *error);

/* The period at which that falls below 1/7 for good, or else its shortest. */
double shells_resolution(const astra_curve *curve);
