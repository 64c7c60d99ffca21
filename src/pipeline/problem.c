#include "pipeline/problem.h"

bool problem_ignores_cuts(const problem *self) {
    return self->box.is_stack && !feed_filters_rows(&self->source);
}

astra_status problem_rows(const problem *self, astra_range slices, astra_range *rows,
                          astra_error *error) {
    if (self->box.is_stack) {
        *rows = (astra_range){slices.first + self->box.first_row, slices.end + self->box.first_row};
        return ASTRA_OK;
    }
    const astra_grid grid = box_slab(&self->box, slices);
    const int64_t all = self->geometry->rows;
    detector_window seen;
    TRY(grid_shadow(self->geometry, &grid, &seen, error));
    rows->first = min64(max64(seen.first_row, 0), all - 1);
    rows->end = max64(min64(seen.first_row + seen.rows, all), rows->first + 1);
    return ASTRA_OK;
}

astra_status problem_part(const problem *self, astra_range slices, astra_range rows,
                          astra_geometry **geometry, astra_grid *grid, astra_error *error) {
    astra_geometry whole = *self->geometry;
    *grid = box_slab(&self->box, slices);
    /* A stack's rows are all alike, so only their number counts. */
    if (self->box.is_stack) {
        whole.rows = grid->nz;
        rows = (astra_range){0, grid->nz};
        grid->voxel_z = whole.pixel_height;
        grid->center_z = 0;
    }
    return geometry_window(&whole, (detector_window){rows.first, count_of(rows), 0, whole.columns},
                           geometry, error);
}

astra_operator_options problem_options(const problem *self) {
    return (astra_operator_options){.precision = self->settings->precision,
                                    .total_slices = count_of(problem_slices(self)),
                                    .supersampling = (int)self->settings->supersampling};
}
