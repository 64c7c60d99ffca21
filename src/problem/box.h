/* The voxels that a reconstruction is asked for. */
#pragma once

#include "geometry/geometry.h"

#include <astra_c/reconstruct.h>

typedef struct voxel_box {
    astra_grid grid;
    astra_range slices; /* of the grid, to be written */
    /* Whether each slice is one detector row's alone, and which row slice 0 is. */
    bool is_stack;
    int64_t first_row;
} voxel_box;

/* Refuses a box that the geometry cannot have. `height` is its centre's z, or NaN for the usual. */
astra_status box_resolve(const astra_settings *s, double height, const astra_geometry *geometry,
                         voxel_box *made, astra_error *error);

/* Writes the grid and the slices into a report's settings. */
void box_report(const voxel_box *self, astra_settings *settings);

/* Those slices alone. */
astra_grid box_slab(const voxel_box *self, astra_range slices);
