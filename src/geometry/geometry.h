/* Every geometry is kept as vectors. An orbit is only a way to write them. */
#pragma once

#include "base/size.h"
#include "geometry/vec3.h"

#include <astra_c/geometry.h>

ASTRA_BEGIN_C

/* The most along any one axis. Kernels index an axis with an int, and whole arrays with 64 bits. */
enum { MAX_AXIS = 1 << 24 };

typedef struct view_vectors {
    vec3 source; /* in a parallel beam, the rays' direction */
    vec3 middle, per_column, per_row;
} view_vectors;

/* A detector that is part of a cylinder. The vectors have it unrolled on the plane that it touches.
 */
typedef struct detector_curve {
    double radius; /* 0 if it is flat */
    double column; /* at which it touches */
} detector_curve;

struct astra_geometry {
    int64_t views, rows, columns;
    bool divergent;
    bool planar; /* every row's rays are those of the plane z = 0, moved to a slice of its own */
    bool climbs; /* as climb.h has it; or they are some of the views of one that does */
    bool keeps_upright; /* its upright views' rays step through upright planes, however steep */
    double pixel_width, pixel_height; /* at the origin */
    /* These describe the whole detector even in a window of it, so that FBP's weights do not
     * change. */
    double middle_row, field_height;
    /* Of the default grid: its width, and for views that climb, its slices beyond one for each row
     * and the z of its middle. */
    int64_t default_width, climbed_slices;
    double default_z;
    detector_curve curve;  /* which only curve.h and its users know of */
    view_vectors *vectors; /* in the same allocation */
};

typedef struct ray_line {
    vec3 point, direction;
} ray_line;

DEFINE_OWNED(astra_geometry_destroy, astra_geometry *)

/* The ray to a place on the detector, which need not be a pixel's middle. A divergent one starts at
 * its source, and its direction reaches the detector. */
static inline ray_line geometry_ray(const astra_geometry *g, int64_t view, double row,
                                    double column) {
    const view_vectors *v = &g->vectors[view];
    const vec3 in_row = vec3_step(v->middle, column - (double)(g->columns - 1) / 2, v->per_column);
    const vec3 pixel =
        g->planar ? in_row : vec3_step(in_row, row - (double)(g->rows - 1) / 2, v->per_row);
    const ray_line ray = {g->divergent ? v->source : pixel,
                          g->divergent ? vec3_step(pixel, -1, v->source) : v->source};
    return ray;
}

/* A geometry like `model`, with room for its vectors. */
astra_status geometry_new(astra_geometry model, astra_geometry **made, astra_error *error);

/* For the makers of geometries: refuses sizes and lengths that are out of range. */
astra_status geometry_check_count(const char *name, int64_t count, astra_error *error);
astra_status geometry_check_length(const char *name, double length, astra_error *error);
astra_status geometry_check_sizes(int64_t views, int64_t rows, int64_t columns, astra_error *error);

/* Refuses an orbit that is impossible. */
astra_status orbit_check(const astra_orbit *orbit, astra_error *error);
/* The same, and a helix or a curved detector too. */
astra_status orbit_check_plain(const astra_orbit *orbit, astra_error *error);

/* The column at which the rays meet its detector squarely. */
double orbit_foot_column(const astra_orbit *orbit);

/* Checks the vectors, and completes the geometry. On failure it destroys it. */
astra_status geometry_finish(astra_geometry **geometry, astra_error *error);

/* Some of a detector's pixels, or more than it has. */
typedef struct detector_window {
    int64_t first_row, rows, first_column, columns;
} detector_window;

static inline astra_range window_columns(detector_window window) {
    const astra_range columns = {window.first_column, window.first_column + window.columns};
    return columns;
}

/* The same views, seen through `window`. A fan's rows cannot move. */
astra_status geometry_window(const astra_geometry *geometry, detector_window window,
                             astra_geometry **made, astra_error *error);

/* These views, in this order; the first `count` for NULL. */
astra_status geometry_pick(const astra_geometry *geometry, const int64_t *views, int64_t count,
                           astra_geometry **made, astra_error *error);

/* The same views in bins of so many pixels each way, from the first on. A bin that lacks some
 * columns is dropped, but not one that lacks rows. */
astra_status geometry_bin(const astra_geometry *geometry, int64_t bin, astra_geometry **made,
                          astra_error *error);

/* The views once for each of the rays that sample a pixel evenly: `across` by `down` of them. */
astra_status geometry_supersample(const astra_geometry *geometry, int across, int down,
                                  astra_geometry **made, astra_error *error);

/* `grid`, checked and with its z filled in, or the geometry's default for NULL. */
astra_status grid_resolve(const astra_geometry *geometry, const astra_grid *grid,
                          astra_grid *resolved, astra_error *error);

/* Whether each slice of a resolved grid is seen by one detector row alone. */
bool grid_is_stack(const astra_geometry *geometry, const astra_grid *grid);

/* The pixels that any of a resolved grid's shadows touch, however far they are off the detector. */
astra_status grid_shadow(const astra_geometry *geometry, const astra_grid *grid,
                         detector_window *shadow, astra_error *error);

/* Refuses what grid_resolve does, and a grid whose shadows all miss the detector. */
astra_status grid_check_seen(const astra_geometry *geometry, const astra_grid *grid,
                             astra_error *error);

/* Some lines of some slices of a resolved grid. */
static inline astra_grid grid_part(const astra_grid *grid, astra_range slices, astra_range lines) {
    astra_grid part = *grid;
    part.nz = count_of(slices);
    part.ny = count_of(lines);
    part.center_z += grid->voxel_z * (double)(slices.first + slices.end - grid->nz) / 2;
    part.center_y += grid->voxel_y * (double)(lines.first + lines.end - grid->ny) / 2;
    return part;
}

/* The middle of voxel (0, 0, 0). */
static inline vec3 grid_origin(const astra_grid *grid) {
    return vec3_of(grid->center_x - grid->voxel_x * (double)(grid->nx - 1) / 2,
                   grid->center_y - grid->voxel_y * (double)(grid->ny - 1) / 2,
                   grid->center_z - grid->voxel_z * (double)(grid->nz - 1) / 2);
}

static inline double slice_height(const astra_grid *grid, int64_t slice) {
    return grid_origin(grid).z + (double)slice * grid->voxel_z;
}

ASTRA_END_C
