/* The voxels that a reconstruction is asked for. */
#ifndef PIPELINE_BOX_H
#define PIPELINE_BOX_H

#include "geometry/geometry.h"

#include <astra_c/reconstruct.h>

typedef struct box {
    astra_grid grid;
    astra_range slices; /* of the grid, to be written */
    /* Whether each slice is one detector row's alone, and which row slice 0 is. */
    bool is_stack;
    int64_t first_row;
} box;

/* Refuses a box that the geometry cannot have, and a geometry that the algorithm cannot. */
astra_status box_settle(const astra_settings *settings, const astra_geometry *geometry, box *made,
                        astra_error *error);

void box_report_shape(const box *self, astra_report *report);

/* Fills in the settings that were left to their defaults, and the report's place. */
void box_report(const box *self, astra_report *report);

/* Those slices alone. */
astra_grid box_slab(const box *self, astra_range slices);

#endif
