#ifndef GEOMETRY_GEOMETRY_H
#define GEOMETRY_GEOMETRY_H

#include "base/size.h"

#include <astra_c/geometry.h>

ASTRA_BEGIN_C

/* The most along any one axis. Kernels index an axis with an int, and whole arrays with 64 bits. */
enum { MAX_AXIS = 1 << 24 };

struct astra_geometry {
    astra_parallel_beam beam; /* owns its angles */
};

/* `grid`, checked, or the geometry's default for NULL. */
astra_status grid_resolve(const astra_geometry *geometry, const astra_grid *grid,
                          astra_grid *resolved, astra_error *error);

ASTRA_END_C
#endif
