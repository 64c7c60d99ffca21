/* Where the rays and the voxels are. Lengths may be in any one unit; attenuation is per that. */
#ifndef ASTRA_C_GEOMETRY_H
#define ASTRA_C_GEOMETRY_H

#include <astra_c/array.h>

ASTRA_BEGIN_C

typedef struct astra_geometry astra_geometry;

/* At angle a, the point (x, y) lands on column  center + (x cos a + y sin a) / pixel_size. */
typedef struct astra_parallel_beam {
    int64_t views;
    const double *angles; /* radians, in any order; copied */
    int64_t rows, columns;
    double pixel_size;
    double center; /* the middle of the detector is (columns - 1) / 2.0 */
} astra_parallel_beam;

/* A stack of slices, one for each detector row. A voxel is at most 256 times larger or smaller than
 * a pixel. */
typedef struct astra_grid {
    int64_t nx, ny;
    double voxel_x, voxel_y;
    double center_x, center_y; /* the middle of the grid, measured from the rotation axis */
} astra_grid;

ASTRA_API astra_status astra_geometry_create_parallel(const astra_parallel_beam *beam,
                                                      astra_geometry **geometry,
                                                      astra_error *error);
ASTRA_API void astra_geometry_destroy(astra_geometry *geometry);

/* One voxel across for each column, of the pixel's size, centred on the rotation axis. */
ASTRA_API astra_grid astra_geometry_default_grid(const astra_geometry *geometry);

ASTRA_END_C
#endif
