/* A grid of voxels, and how a geometry's views see it. */
#include "geometry/view_rays.h"

static const double MAX_VOXEL_RATIO = 256;

astra_grid astra_geometry_default_grid(const astra_geometry *geometry) {
    return (astra_grid){.nx = geometry->default_width,
                        .ny = geometry->default_width,
                        .nz = geometry->rows + geometry->climbed_slices,
                        .voxel_x = geometry->pixel_width,
                        .voxel_y = geometry->pixel_width,
                        .voxel_z = geometry->pixel_height,
                        .center_z = geometry->default_z};
}

bool grid_is_stack(const astra_geometry *geometry, const astra_grid *grid) {
    const bool on_the_rows =
        fabs(grid->voxel_z / geometry->pixel_height - 1) < 1e-12 && grid->center_z == 0;
    return geometry->planar && grid->nz == geometry->rows && (geometry->divergent || on_the_rows);
}

/* The form that is 0 all over the plane that `a` and `b` span from `point`, and rises by 1 along
 * `step`. */
static form counting(vec3 step, vec3 a, vec3 b, vec3 point) {
    const vec3 normal = vec3_cross(a, b), slope = vec3_scale(1 / vec3_dot(normal, step), normal);
    return (form){slope, -vec3_dot(slope, point)};
}

view_rays view_rays_of(const astra_geometry *geometry, const astra_grid *grid, int64_t view) {
    const view_vectors *given = &geometry->vectors[view];
    const vec3 voxel = {grid->voxel_x, grid->voxel_y, grid->voxel_z};
    vec3 origin = grid_origin(grid);
    ray_line first = geometry_ray(geometry, view, 0, 0);
    if (grid_is_stack(geometry, grid))
        origin.z = 0;
    else if (geometry->planar)
        first.point.z = -given->per_row.z * (double)(geometry->rows - 1) / 2;
    const vec3 point = vec3_divide(vec3_step(first.point, -1, origin), voxel),
               along = vec3_divide(first.direction, voxel),
               u = vec3_divide(given->per_column, voxel), v = vec3_divide(given->per_row, voxel);
    const bool divergent = geometry->divergent;
    return (view_rays){.common = divergent ? point : along,
                       .first = divergent ? along : point,
                       .per_column = u,
                       .per_row = v,
                       .column = counting(u, v, along, point),
                       .row = counting(v, u, along, point),
                       .depth = divergent ? counting(along, u, v, point) : (form){.offset = 1}};
}

/* The grid with a margin, in voxels from the middles of its outermost ones. */
static vec3 corner_of(const astra_geometry *geometry, const astra_grid *grid, double margin,
                      int index) {
    const vec3 low = {-margin, -margin, -margin},
               high = {(double)grid->nx - 1 + margin, (double)grid->ny - 1 + margin,
                       (double)grid->nz - 1 + margin};
    vec3 corner = vec3_corner(low, high, index);
    corner.z = grid_is_stack(geometry, grid) ? 0 : corner.z;
    return corner;
}

/* Kernels divide by the depth of points up to one voxel outside the grid. */
static astra_status check_source(const astra_geometry *geometry, const astra_grid *grid,
                                 int64_t view, astra_error *error) {
    const view_rays rays = view_rays_of(geometry, grid, view);
    const vec3 low = corner_of(geometry, grid, 1.5, 0), high = corner_of(geometry, grid, 1.5, 7),
               s = rays.common;
    const bool inside = s.x >= low.x && s.x <= high.x && s.y >= low.y && s.y <= high.y &&
                        s.z >= low.z && s.z <= high.z;
    const vec3 center = {grid->center_x, grid->center_y, grid->center_z};
    for (int i = 0; i < 8; ++i)
        REQUIRE(form_at(&rays.depth, vec3_corner(low, high, i)) > 0, error,
                "view %" PRId64 ": the source at " VEC3_FORMAT
                " %s, which is %g x %g x %g about " VEC3_FORMAT
                "; make the volume smaller, or check the distances and their units",
                view, VEC3_VALUES(geometry->vectors[view].source),
                inside ? "is inside the volume" : "has behind it some of the volume",
                (double)grid->nx * grid->voxel_x, (double)grid->ny * grid->voxel_y,
                (double)grid->nz * grid->voxel_z, VEC3_VALUES(center));
    return ASTRA_OK;
}

static bool is_near(double voxel, double pixel) {
    return voxel <= pixel * MAX_VOXEL_RATIO && voxel >= pixel / MAX_VOXEL_RATIO;
}

static astra_status check_box(const astra_grid *grid, astra_error *error) {
    TRY(geometry_check_count("the grid's nx", grid->nx, error));
    TRY(geometry_check_count("the grid's ny", grid->ny, error));
    TRY(geometry_check_count("the grid's nz", grid->nz, error));
    TRY(geometry_check_length("the voxel's size in x", grid->voxel_x, error));
    TRY(geometry_check_length("the voxel's size in y", grid->voxel_y, error));
    TRY(geometry_check_length("the voxel's size in z", grid->voxel_z, error));
    REQUIRE(isfinite(grid->center_x + grid->center_y + grid->center_z), error,
            "the grid's centre is " VEC3_FORMAT "; it must be finite", grid->center_x,
            grid->center_y, grid->center_z);
    return ASTRA_OK;
}

astra_status grid_resolve(const astra_geometry *geometry, const astra_grid *grid,
                          astra_grid *resolved, astra_error *error) {
    const astra_grid usual = astra_geometry_default_grid(geometry);
    REQUIRE(usual.voxel_x > 0, error,
            "the source at " VEC3_FORMAT " is at the origin, where the volume belongs",
            VEC3_VALUES(geometry->vectors[0].source));
    astra_grid *g = resolved;
    *g = grid ? *grid : usual;
    if (g->nz == 0) {
        g->nz = usual.nz;
        g->voxel_z = usual.voxel_z;
        g->center_z = usual.center_z;
    }
    TRY(check_box(g, error));
    REQUIRE(is_near(g->voxel_x, usual.voxel_x) && is_near(g->voxel_y, usual.voxel_x) &&
                is_near(g->voxel_z, usual.voxel_z),
            error,
            "the voxel (%g x %g x %g) and the pixel (%g at the axis) differ more than %g-fold; "
            "give both in one unit",
            g->voxel_x, g->voxel_y, g->voxel_z, usual.voxel_x, MAX_VOXEL_RATIO);
    REQUIRE(!(geometry->planar && geometry->divergent) || g->nz == geometry->rows, error,
            "the grid has %" PRId64 " slices, but a fan has one for each of its %" PRId64 " rows",
            g->nz, geometry->rows);
    for (int64_t view = 0; geometry->divergent && view < geometry->views; ++view)
        TRY(check_source(geometry, g, view, error));
    return ASTRA_OK;
}

astra_status grid_shadow(const astra_geometry *geometry, const astra_grid *grid,
                         detector_window *shadow, astra_error *error) {
    vec3 corners[8], low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (int i = 0; i < 8; ++i)
        corners[i] = corner_of(geometry, grid, 1, i);
    for (int64_t view = 0; view < geometry->views; ++view) {
        const view_rays rays = view_rays_of(geometry, grid, view);
        for (int i = 0; i < 8; ++i) {
            const double depth = form_at(&rays.depth, corners[i]),
                         column = form_at(&rays.column, corners[i]) / depth,
                         row = form_at(&rays.row, corners[i]) / depth;
            REQUIRE(fabs(column) + fabs(row) < MAX_POSITION, error,
                    "the volume's shadow is %.3g pixels off the detector, over the limit of %.3g; "
                    "check the centre, and the grid's centre " VEC3_FORMAT,
                    fabs(column) + fabs(row), MAX_POSITION, grid->center_x, grid->center_y,
                    grid->center_z);
            low = (vec3){fmin(low.x, column), fmin(low.y, row)};
            high = (vec3){fmax(high.x, column), fmax(high.y, row)};
        }
    }
    const int64_t first_row = (int64_t)floor(low.y), first_column = (int64_t)floor(low.x);
    *shadow = (detector_window){first_row, (int64_t)ceil(high.y) + 1 - first_row, first_column,
                                (int64_t)ceil(high.x) + 1 - first_column};
    if (grid_is_stack(geometry, grid)) {
        shadow->first_row = 0;
        shadow->rows = geometry->rows;
    }
    return ASTRA_OK;
}

astra_status grid_check_seen(const astra_geometry *geometry, const astra_grid *grid,
                             astra_error *error) {
    astra_grid resolved;
    detector_window s;
    TRY(grid_resolve(geometry, grid, &resolved, error));
    TRY(grid_shadow(geometry, &resolved, &s, error));
    REQUIRE(s.first_row < geometry->rows && s.first_row + s.rows > 0 &&
                s.first_column < geometry->columns && s.first_column + s.columns > 0,
            error,
            "no ray meets the volume: about " VEC3_FORMAT ", it falls on rows %" PRId64
            " to %" PRId64 " and columns %" PRId64 " to %" PRId64 ", and the detector has %" PRId64
            " x %" PRId64 "; check the centre row, the volume's centre, or the vectors",
            resolved.center_x, resolved.center_y, resolved.center_z, s.first_row,
            s.first_row + s.rows - 1, s.first_column, s.first_column + s.columns - 1,
            geometry->rows, geometry->columns);
    return ASTRA_OK;
}
