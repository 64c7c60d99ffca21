/* A first guess at a sample's materials. */
#pragma once

#include "core/core.h"

#include <astra_c/solver.h>

/* The `count` values, from 0 up, that the voxels lie nearest to. They are all 0 for a volume of
 * air. */
astra_status levels_cluster(const astra_array *volume, int count, double *levels,
                            astra_error *error);
