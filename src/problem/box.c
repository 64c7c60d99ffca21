#include "problem/box.h"

#include "scan/acquisition.h"

#include <string.h>

/* Given, or enough voxels to span what the default grid does. */
static int64_t count_along(int64_t given, int64_t usual_count, double usual_voxel, double voxel) {
    return given_or(given, pixels_across((double)usual_count * usual_voxel, voxel));
}

/* Zero, unless the detector looks well above or below that, as a cone's cropped rows do. */
static double usual_height(const astra_geometry *g, const astra_grid *usual) {
    double sum = 0;
    for (int64_t view = 0; view < g->views && !g->planar; ++view)
        sum += view_height(g, view);
    const double height = sum / (double)g->views;
    return isfinite(height) && fabs(height) > usual->voxel_z * fmax((double)g->rows / 10, 1)
               ? height
               : 0;
}

astra_status box_resolve(const astra_settings *s, double height, const astra_geometry *geometry,
                         voxel_box *made, astra_error *error) {
    const astra_grid usual = astra_geometry_default_grid(geometry);
    astra_grid *g = &made->grid;
    g->voxel_x = or_else(s->voxel_size[0], usual.voxel_x);
    g->voxel_y = or_else(s->voxel_size[1], g->voxel_x);
    g->voxel_z =
        or_else(s->voxel_size[2],
                geometry->planar ? usual.voxel_z : or_else(s->voxel_size[0], usual.voxel_z));
    g->nx = count_along(s->volume_size[0], usual.nx, usual.voxel_x, g->voxel_x);
    g->ny = count_along(s->volume_size[1], usual.ny, usual.voxel_y, g->voxel_y);
    g->nz = count_along(s->volume_size[2], usual.nz, usual.voxel_z, g->voxel_z);
    g->center_x = or_else(s->volume_center[0], 0);
    g->center_y = or_else(s->volume_center[1], 0);
    const bool follows_climb = usual.center_z != 0 && s->volume_size[2] == 0;
    g->center_z = or_else(height, follows_climb ? usual.center_z : usual_height(geometry, &usual));
    REQUIRE(max64(g->nz, max64(g->nx, g->ny)) <= MAX_AXIS, error,
            "a volume of %" PRId64 " x %" PRId64 " x %" PRId64
            " voxels is over the limit of %d a side; check "
            "--volume-size and --voxel-size",
            g->nx, g->ny, g->nz, MAX_AXIS);

    const double first_row = (double)(geometry->rows - g->nz) / 2 + g->center_z / usual.voxel_z;
    made->is_stack = geometry->planar && fabs(g->voxel_z / usual.voxel_z - 1) < 1e-9 &&
                     fabs(first_row - round(first_row)) < 1e-6 && round(first_row) >= 0 &&
                     round(first_row) + (double)g->nz <= (double)geometry->rows;
    made->first_row = made->is_stack ? llround(first_row) : 0;
    REQUIRE(made->is_stack || !(geometry->planar && geometry->divergent), error,
            "a fan's slices must lie on its %" PRId64
            " rows, which are %g apart, but these %" PRId64
            " slices are %g apart from row %g on; leave out the volume's z, and choose some with "
            "--slices",
            geometry->rows, usual.voxel_z, g->nz, g->voxel_z, first_row);

    made->slices = (astra_range){s->slices.first, s->slices.end ? s->slices.end : g->nz};
    REQUIRE(made->slices.first < g->nz && made->slices.end <= g->nz, error,
            "--slices goes past the end: the volume has %" PRId64 " slices, from %" PRId64
            " rows, so the most is 0:%" PRId64,
            g->nz, geometry->rows, g->nz);
    astra_grid whole = *g;
    whole.nz = made->is_stack ? 0 : g->nz;
    return grid_check_seen(geometry, &whole, error);
}

astra_grid box_slab(const voxel_box *self, astra_range slices) {
    return grid_part(&self->grid, slices, (astra_range){0, self->grid.ny});
}

void box_report(const voxel_box *self, astra_settings *s) {
    const astra_grid *g = &self->grid;
    memcpy(s->volume_size, (int64_t[]){g->nx, g->ny, g->nz}, sizeof s->volume_size);
    memcpy(s->voxel_size, (double[]){g->voxel_x, g->voxel_y, g->voxel_z}, sizeof s->voxel_size);
    memcpy(s->volume_center, (double[]){g->center_x, g->center_y, g->center_z},
           sizeof s->volume_center);
    s->slices = self->slices;
}
