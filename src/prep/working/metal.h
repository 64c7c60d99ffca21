/* --metal. The scan check finds the dense parts and a prior, as two small volumes. A band of rows
 * then needs only their projections, so any method can follow, on any slab. */
#pragma once

#include "prep/correction/correction.h"

enum { METAL_BAND_ROWS = 32 };

/* At most those that a band takes room for, of so many. A cone's reach beyond them, and kernels
 * take whole groups. */
static inline int64_t metal_band_rows(int64_t rows) {
    return min64(METAL_BAND_ROWS, round_up(2 * rows + 4, 8));
}

static inline astra_shape block_shape(const voxel_block *block) {
    return (astra_shape){block->grid.nz, block->grid.ny, block->grid.nx};
}

/* The z of a row of a planar geometry. */
static inline double height_of_row(const astra_geometry *geometry, double row) {
    return (row - geometry->middle_row) * geometry->pixel_height;
}

/* Some rows of a geometry and the slices of a grid that they cross, as a problem of their own. */
typedef struct crossing {
    astra_geometry *geometry; /* NULL if they cross none */
    astra_grid grid;          /* in a stack, with a slice for each row */
    astra_range slices;
} crossing;

astra_status crossing_of(crossing *made, const astra_geometry *geometry, astra_range rows,
                         const astra_grid *grid, astra_error *error);

static inline void crossing_release(crossing *self) {
    astra_geometry_destroy(self->geometry);
}

/* `band` has the geometry's rows from `first_row` on. */
astra_status metal_bridge(astra_array *band, const astra_geometry *geometry, int64_t first_row,
                          const metal_model *model, bool keeps_parts, astra_error *error);

/* At most what that, or an FBP, allocates for such a band and a block of so many voxels. */
double metal_band_bytes(astra_shape band, double voxels);
