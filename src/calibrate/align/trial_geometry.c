#include "calibrate/align/trial_geometry.h"

/* The upright kernels take tipped rays only from a source, which stands this many widths of the
 * detector away in place of a parallel beam's. */
static const double FAR_SOURCE = 300;

/* The sine of the steepest rise of a view's middle ray that is worth standing upright. */
static const double STEEPEST_RISE = 0.95;

/* The most slices of the volume for each row of the detector. */
static const double TALLEST = 2;

homography homography_then(homography first, homography second) {
    homography both = {0};
    for (int i = 0; i < 9; ++i)
        for (int k = 0; k < 3; ++k)
            both.m[i / 3][i % 3] += second.m[i / 3][k] * first.m[k][i % 3];
    return both;
}

/* The ray to pixel (0, 0), and the steps from there. */
static void rays_of(const astra_geometry *g, view_vectors v, vec3 rays[3]) {
    rays[0] = v.per_column;
    rays[1] = v.per_row;
    rays[2] = vec3_step(
        vec3_step(vec3_step(v.middle, -1, v.source), -(double)(g->columns - 1) / 2, v.per_column),
        -(double)(g->rows - 1) / 2, v.per_row);
}

/* Stands a divergent view's detector upright about its middle, where a pixel keeps its size as the
 * source sees it. Gives the homography from the new pixels to the old. */
static homography stand_upright(const astra_geometry *g, view_vectors *v) {
    const view_vectors old = *v;
    const vec3 z = {0, 0, 1}, normal = vec3_unit(vec3_cross(old.per_column, old.per_row)),
               level = vec3_unit(vec3_cross(z, normal));
    const double upward = vec3_dot(vec3_unit(old.per_row), vec3_cross(normal, level));
    if (fabs(normal.z) < STEEPEST_RISE && fabs(upward) > M_SQRT1_2) {
        v->per_column = vec3_scale(copysign(vec3_length(old.per_column), upward), level);
        v->per_row = vec3_scale(
            copysign(vec3_length(old.per_row), upward) / sqrt(1 - normal.z * normal.z), z);
    }
    vec3 from[3], to[3];
    rays_of(g, *v, from);
    rays_of(g, old, to);
    const double volume = vec3_dot(to[0], vec3_cross(to[1], to[2]));
    homography map;
    for (int i = 0; i < 9; ++i)
        map.m[i / 3][i % 3] =
            vec3_dot(vec3_cross(to[(i / 3 + 1) % 3], to[(i / 3 + 2) % 3]), from[i % 3]) / volume;
    return map;
}

static void give_far_source(const astra_geometry *g, view_vectors *v) {
    const vec3 ray = vec3_unit(v->source);
    v->middle = vec3_step(v->middle, -vec3_dot(v->middle, ray), ray);
    v->source = vec3_step(v->middle, -FAR_SOURCE * (double)max64(g->columns, g->rows), ray);
}

/* Turns the source's geometry, in place, into the trial's. */
static void bin_views(astra_geometry *g, binning bins, homography *to_source) {
    const homography unbin = {{{bins.across.width, 0, bin_position(bins.across, 0)},
                               {0, bins.up.width, bin_position(bins.up, 0)},
                               {0, 0, 1}}};
    const double voxel = g->pixel_width * bins.across.width,
                 raised = g->planar ? 0 : bins.up.middle - (double)(g->rows - 1) / 2;
    g->rows = bins.up.count;
    g->columns = bins.across.count;
    g->pixel_width = 1;
    g->pixel_height *= bins.up.width / voxel;
    for (int64_t view = 0; view < g->views; ++view) {
        view_vectors *v = &g->vectors[view];
        *v = (view_vectors){vec3_scale(g->divergent ? 1 / voxel : 1, v->source),
                            vec3_scale(1 / voxel, vec3_step(v->middle, raised, v->per_row)),
                            vec3_scale(bins.across.width / voxel, v->per_column),
                            vec3_scale(bins.up.width / voxel, v->per_row)};
        if (!g->planar && !g->divergent)
            give_far_source(g, v);
        to_source[view] = g->planar ? unbin : homography_then(stand_upright(g, v), unbin);
    }
    g->divergent |= !g->planar;
}

static ray_line corner_ray(const astra_geometry *g, int64_t corner) {
    return geometry_ray(g, corner / 4, corner & 2 ? (double)g->rows - 0.5 : -0.5,
                        corner & 1 ? (double)g->columns - 0.5 : -0.5);
}

/* The cylinder about the axis that the sample may fill. Its box must stay clear of the source. */
static double radius_of(const astra_geometry *g, double width) {
    double seen = 0, clear = 2 * (double)g->columns;
    for (int64_t corner = 0; corner < 4 * g->views; ++corner) {
        const ray_line ray = corner_ray(g, corner);
        const vec3 p = ray.point, d = ray.direction;
        seen = fmax(seen, fabs(p.x * d.y - p.y * d.x) / hypot(d.x, d.y));
        clear = g->divergent ? fmin(clear, 0.6 * hypot(p.x, p.y)) : clear;
    }
    return fmin(width * seen + 1, clear);
}

static astra_grid grid_for(const astra_geometry *g, double width) {
    const double radius = radius_of(g, width);
    astra_grid grid = {max64(2 * (int64_t)radius, 1), max64(2 * (int64_t)radius, 1), 1, 1};
    if (g->planar)
        return grid;
    double low = INFINITY, high = -INFINITY, steepest = 0;
    for (int64_t corner = 0; corner < 4 * g->views; ++corner) {
        const ray_line ray = corner_ray(g, corner);
        const vec3 p = ray.point, d = ray.direction;
        const double level = hypot(d.x, d.y), slope = fabs(d.z) / level,
                     height = p.z - d.z * (p.x * d.x + p.y * d.y) / (level * level);
        low = fmin(low, height - slope * radius);
        high = fmax(high, height + slope * radius);
        steepest = fmax(steepest, slope);
    }
    /* The upright kernels need rays that cross voxels' sides more often than their tops. */
    grid.voxel_z = fmax(g->pixel_height, 1.5 * steepest);
    grid.nz = (int64_t)fmin((high - low) / grid.voxel_z + 2,
                            TALLEST * (double)max64(g->rows, g->columns));
    grid.center_z = (low + high) / 2;
    return grid;
}

astra_status trial_geometry_make(trial_geometry *made, const scan_pose *pose, view_list views,
                                 binning bins, double width, astra_error *error) {
    made->center = pose->orbit.center;
    TRY(pose_geometry(pose, views.views, views.count, &made->geometry, error));
    ALLOCATE(made->to_source, views.count, error);
    bin_views(made->geometry, bins, made->to_source);
    TRY(geometry_finish(&made->geometry, error));
    const astra_grid grid = grid_for(made->geometry, width);
    return grid_resolve(made->geometry, &grid, &made->grid, error);
}

void trial_geometry_release(trial_geometry *self) {
    astra_geometry_destroy(self->geometry);
    free(self->to_source);
    *self = (trial_geometry){0};
}
