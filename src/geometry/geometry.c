#include "geometry/geometry.h"

#include "geometry/angles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static astra_status check_count(const char *name, int64_t count, astra_error *error) {
    REQUIRE(count >= 1 && count <= MAX_AXIS, error, "%s is %" PRId64 "; it must be from 1 to %d",
            name, count, MAX_AXIS);
    return ASTRA_OK;
}

static astra_status check_length(const char *name, double length, astra_error *error) {
    /* Solvers square lengths in float. */
    REQUIRE(length >= 1e-12 && length <= 1e12, error, "%s is %g; it must be from 1e-12 to 1e12",
            name, length);
    return ASTRA_OK;
}

astra_status astra_geometry_create_parallel(const astra_parallel_beam *beam,
                                            astra_geometry **geometry, astra_error *error) {
    REQUIRE_GIVEN(geometry, error);
    *geometry = NULL;
    REQUIRE_GIVEN(beam, error);
    REQUIRE_GIVEN(beam->angles, error);
    TRY(check_count("the number of views", beam->views, error));
    TRY(check_count("the number of detector rows", beam->rows, error));
    TRY(check_count("the number of detector columns", beam->columns, error));
    TRY(check_length("the pixel size", beam->pixel_size, error));
    REQUIRE(isfinite(beam->center), error, "the centre is %g; it must be finite", beam->center);
    TRY(angles_check(beam->angles, beam->views, error));

    const size_t angle_bytes = (size_t)beam->views * sizeof(double);
    astra_geometry *made = host_allocate(1, (int64_t)(sizeof *made + angle_bytes), error);
    if (!made)
        return ASTRA_OUT_OF_MEMORY;
    made->beam = *beam;
    made->beam.angles = memcpy(made + 1, beam->angles, angle_bytes);
    *geometry = made;
    return ASTRA_OK;
}

void astra_geometry_destroy(astra_geometry *geometry) {
    free(geometry);
}

astra_grid astra_geometry_default_grid(const astra_geometry *geometry) {
    const astra_parallel_beam *beam = &geometry->beam;
    return (astra_grid){beam->columns, beam->columns, beam->pixel_size, beam->pixel_size, 0, 0};
}

astra_status grid_resolve(const astra_geometry *geometry, const astra_grid *grid,
                          astra_grid *resolved, astra_error *error) {
    *resolved = grid ? *grid : astra_geometry_default_grid(geometry);
    TRY(check_count("the grid's nx", resolved->nx, error));
    TRY(check_count("the grid's ny", resolved->ny, error));
    TRY(check_length("the voxel's size in x", resolved->voxel_x, error));
    TRY(check_length("the voxel's size in y", resolved->voxel_y, error));
    REQUIRE(isfinite(resolved->center_x) && isfinite(resolved->center_y), error,
            "the grid's centre is (%g, %g); it must be finite", resolved->center_x,
            resolved->center_y);
    return ASTRA_OK;
}
