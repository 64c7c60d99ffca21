#include "geometry/coverage.h"
#include "problem/problem.h"

/* In laminography, the most that a plate is taken to reach, in widths of the view. */
static const double WIDEST_PLATE = 3;

typedef struct interval {
    double low, high;
} interval;

static const interval NOWHERE = {INFINITY, -INFINITY};

static void include(interval *span_of, double value) {
    *span_of = (interval){fmin(span_of->low, value), fmax(span_of->high, value)};
}

/* Where a ray passes nearest to the z axis. */
typedef struct passage {
    double distance, height;
    double slope; /* its rise for each length that it goes on in the plane */
} passage;

static passage passage_of(ray_line ray) {
    const vec3 p = ray.point, d = ray.direction;
    const double level = fmax(hypot(d.x, d.y), 1e-9 * fabs(d.z));
    return (passage){fabs(p.x * d.y - p.y * d.x) / level,
                     p.z - d.z * (p.x * d.x + p.y * d.y) / (level * level), d.z / level};
}

/* A planar geometry gives every row the rays of z = 0. */
static ray_line ray_at(const astra_geometry *g, int64_t view, double row, double column) {
    ray_line ray = geometry_ray(g, view, row, column);
    if (g->planar)
        ray.point.z = (row - g->middle_row) * g->pixel_height;
    return ray;
}

static bool meets_box(ray_line ray, const astra_grid *g, int axes) {
    const double from[] = {ray.point.x - g->center_x, ray.point.y - g->center_y,
                           ray.point.z - g->center_z},
                 along[] = {ray.direction.x, ray.direction.y, ray.direction.z},
                 half[] = {g->voxel_x * (double)(g->nx + 1) / 2,
                           g->voxel_y * (double)(g->ny + 1) / 2,
                           g->voxel_z * (double)(g->nz + 1) / 2};
    double enter = -INFINITY, leave = INFINITY;
    for (int axis = 0; axis < axes; ++axis) {
        const double a = (-half[axis] - from[axis]) / along[axis],
                     b = (half[axis] - from[axis]) / along[axis];
        enter = fmax(enter, fmin(a, b));
        leave = fmin(leave, fmax(a, b));
    }
    return enter < leave;
}

enum { BELOW, ABOVE, BESIDE, SIDES };

/* On which sides the box is missed by some of the checked rays that the sample darkens. */
static void find_misses(const recon_problem *problem, const astra_geometry *g,
                        const astra_grid *grid, bool is_missed[SIDES]) {
    enum { MOST_RAYS = 200000, BY_CHANCE = 1000 };
    const row_choice rows = problem->calibration->seen.rows;
    const acquisition_geometry unbinned = scan_unbinned(problem_scan(problem));
    const int64_t columns = unbinned.columns, count = rows.count * g->views * columns;
    int64_t darkened = 0, misses[SIDES] = {0};
    for (int64_t i = 0; i < count; i += count / MOST_RAYS | 1) {
        if (!problem->calibration->seen.darkened[i])
            continue;
        const double row = scan_working_row(problem_scan(problem),
                                            rows.first + i / columns / g->views * rows.step),
                     column =
                         working_position(problem->acquisition.across,
                                          stored_position(unbinned.across, (double)(i % columns)));
        const ray_line ray = ray_at(g, i / columns % g->views, row, column);
        ++darkened;
        if (!meets_box(ray, grid, 2))
            ++misses[BESIDE];
        else if (!meets_box(ray, grid, 3))
            ++misses[passage_of(ray).height > grid->center_z ? ABOVE : BELOW];
    }
    for (int side = 0; side < SIDES; ++side)
        is_missed[side] = BY_CHANCE * misses[side] > darkened;
}

static ray_line corner_ray(const astra_geometry *g, int64_t view, int corner) {
    return ray_at(g, view, corner / 2 ? (double)g->rows - 1 : 0,
                  corner % 2 ? (double)g->columns - 0.5 : -0.5);
}

/* The cylinder about the axis that the rays fill. */
static double radius_of_rays(const astra_geometry *g) {
    double radius = 0;
    for (int64_t i = 0; i < 4 * g->views; ++i)
        radius = fmax(radius, passage_of(corner_ray(g, i / 4, (int)(i % 4))).distance);
    return radius;
}

/* Tipped rays cross a plate far from the axis. A tall box says nothing of how thick it is. */
static double radius_of_plate(const astra_geometry *g, const astra_grid *asked) {
    const double half = fmin(asked->voxel_z * (double)asked->nz / 2, g->field_height / 8);
    double radius = 0;
    for (int64_t i = 0; i < 4 * g->views; ++i) {
        const passage p = passage_of(corner_ray(g, i / 4, (int)(i % 4)));
        radius =
            fmax(radius, hypot(p.distance, (fabs(p.height - asked->center_z) + half) / p.slope));
    }
    return fmin(radius, WIDEST_PLATE * radius_of_rays(g));
}

static double radius_of_sample(const recon_problem *problem, const astra_geometry *g,
                               const coverage *seen, const astra_grid *asked) {
    const double rays = radius_of_rays(g), ratio = problem->calibration->seen.width_ratio;
    if (problem->calibration->pad > 1)
        return rays;
    if (ratio == 0)
        return fmin(rays, (double)g->default_width * g->pixel_width / 2);
    return seen->is_laminography ? radius_of_plate(g, asked) : ratio * rays;
}

/* The voxels that must be added to one end of an axis, for it to reach this far from its middle. */
static int64_t voxels_to_reach(double reach, int64_t count, double voxel) {
    return (int64_t)fmin(fmax(ceil(reach / voxel - (double)count / 2 - 1e-6), 0), MAX_AXIS);
}

voxel_box box_extended(const voxel_box *asked, const extension *by) {
    voxel_box made = *asked;
    astra_grid *g = &made.grid;
    g->nx += by->before[0] + by->after[0];
    g->ny += by->before[1] + by->after[1];
    g->nz += by->before[2] + by->after[2];
    g->center_x += g->voxel_x * (double)(by->after[0] - by->before[0]) / 2;
    g->center_y += g->voxel_y * (double)(by->after[1] - by->before[1]) / 2;
    g->center_z += g->voxel_z * (double)(by->after[2] - by->before[2]) / 2;
    made.slices.first += by->before[2];
    made.slices.end += by->before[2];
    return made;
}

static astra_status is_clear_of_source(const astra_geometry *g, const voxel_box *asked,
                                       const extension *by, bool *is_clear, astra_error *error) {
    astra_grid grid = box_extended(asked, by).grid;
    grid.nz = asked->is_stack ? 0 : grid.nz;
    return answer_of(grid_check_seen(g, &grid, NULL), is_clear, error);
}

/* The box stops short of a source that the sample comes close to. */
static astra_status widen(const astra_geometry *g, const voxel_box *asked, double *radius,
                          extension *made, astra_error *error) {
    const astra_grid *a = &asked->grid;
    for (bool is_clear = false;;) {
        made->before[0] = voxels_to_reach(*radius + a->center_x, a->nx, a->voxel_x);
        made->after[0] = voxels_to_reach(*radius - a->center_x, a->nx, a->voxel_x);
        made->before[1] = voxels_to_reach(*radius + a->center_y, a->ny, a->voxel_y);
        made->after[1] = voxels_to_reach(*radius - a->center_y, a->ny, a->voxel_y);
        TRY(is_clear_of_source(g, asked, made, &is_clear, error));
        if (is_clear)
            return ASTRA_OK;
        if (*radius < a->voxel_x) {
            *made = extension_none(g);
            return ASTRA_OK;
        }
        *radius *= 0.95;
    }
}

/* The heights that the rays of these rows reach, within a cylinder about the axis. */
static interval heights_crossed(const astra_geometry *g, astra_range rows, double radius) {
    interval heights = NOWHERE;
    for (int64_t i = 0; i < 6 * g->views; ++i) {
        const passage p = passage_of(ray_at(g, i / 6, (double)(i % 2 ? rows.end - 1 : rows.first),
                                            (double)(i % 3 * (g->columns - 1)) / 2));
        const double rise = p.slope * sqrt(fmax(radius * radius - p.distance * p.distance, 0));
        include(&heights, p.height + rise);
        include(&heights, p.height - rise);
    }
    return heights;
}

static double height_of_row(const astra_geometry *g, double row) {
    return passage_of(ray_at(g, 0, row, (double)(g->columns - 1) / 2)).height;
}

/* On a circle, the rows of air at the detector's ends bound the sample's height at the axis. */
static interval heights_of_sample(const recon_problem *problem, const astra_geometry *g) {
    const scan_findings *seen = &problem->calibration->seen;
    const bool rises = height_of_row(g, 1) > height_of_row(g, 0);
    interval heights = NOWHERE;
    for (int end = 0; end < 2 && seen->has_ends; ++end)
        include(&heights,
                !seen->runs_off[end]
                    ? height_of_row(g, scan_working_row(problem_scan(problem), seen->air_rows[end]))
                : end == rises ? INFINITY
                               : -INFINITY);
    return heights;
}

/* Rows say little of the sample's height on a helix, which passes all of it through them, or in
 * laminography, where a flat plate fills them. There it takes rays that miss the box to tell, or a
 * box that is as tall as the view, around a sample that is no plate. */
static interval heights_to_hold(const recon_problem *problem, const astra_geometry *g,
                                const coverage *seen, const astra_grid *wide) {
    const bool is_tall = (double)wide->nz * wide->voxel_z > 0.99 * g->field_height;
    interval heights = heights_of_sample(problem, g);
    if (seen->is_circle && !seen->is_laminography)
        return heights;
    const bool trusts_rows =
        seen->is_circle && is_tall && problem->calibration->seen.width_ratio == 0;
    bool is_missed[SIDES];
    find_misses(problem, g, wide, is_missed);
    return (interval){
        is_missed[BELOW] || (trusts_rows && heights.low == -INFINITY) ? -INFINITY : wide->center_z,
        is_missed[ABOVE] || (trusts_rows && heights.high == INFINITY) ? INFINITY : wide->center_z};
}

/* It keeps to the rows that see what was asked for, as others would need still more slices. */
static astra_status heighten(const recon_problem *problem, const astra_geometry *g,
                             const coverage *seen, const voxel_box *asked, double radius,
                             extension *made, astra_error *error) {
    const astra_grid wide = box_extended(asked, made).grid;
    detector_window shadow;
    TRY(grid_shadow(g, &wide, &shadow, error));
    extension tall = *made;
    tall.rows =
        overlap_of((astra_range){shadow.first_row, shadow.first_row + shadow.rows}, made->rows);
    const interval sample = heights_to_hold(problem, g, seen, &wide),
                   crossed = heights_crossed(g, tall.rows, radius);
    /* A ray interpolates between the middles of voxels, so the last must lie past it. */
    const double half = wide.voxel_z / 2,
                 top = fmin(sample.high, crossed.high + half) - wide.center_z,
                 bottom = wide.center_z - fmax(sample.low, crossed.low - half);
    tall.before[2] = voxels_to_reach(bottom, wide.nz, wide.voxel_z);
    tall.after[2] = voxels_to_reach(top, wide.nz, wide.voxel_z);
    bool is_clear = false;
    while (!is_clear && tall.before[2] + tall.after[2] > 0) {
        TRY(is_clear_of_source(g, asked, &tall, &is_clear, error));
        if (is_clear)
            *made = tall;
        tall.before[2] = 7 * tall.before[2] / 8;
        tall.after[2] = 7 * tall.after[2] / 8;
    }
    return ASTRA_OK;
}

static astra_status extend_for_solver(const recon_problem *problem, const astra_geometry *g,
                                      const voxel_box *asked, extension *made, astra_error *error) {
    coverage seen;
    TRY(coverage_measure(g, &seen, error));
    bool is_missed[SIDES];
    find_misses(problem, g, &asked->grid, is_missed);
    double radius = radius_of_sample(problem, g, &seen, &asked->grid);
    if (!masks_circle(&problem->request) &&
        (is_missed[BESIDE] || problem->calibration->seen.width_ratio > 0 ||
         problem->calibration->pad > 1))
        TRY(widen(g, asked, &radius, made, error));
    return asked->is_stack ? ASTRA_OK : heighten(problem, g, &seen, asked, radius, made, error);
}

/* FDK's voxels near the top and bottom fall off the detector in some views. The nearest row is
 * a better guess for those than air is. For views that climb, FBP repeats it by itself. */
static astra_status extend_for_fdk(const recon_problem *problem, const astra_geometry *g,
                                   const voxel_box *asked, extension *made, astra_error *error) {
    detector_window shadow;
    TRY(grid_shadow(g, &asked->grid, &shadow, error));
    if (problem->calibration->seen.runs_off[0])
        made->rows.first = min64(max64(shadow.first_row, -g->rows / 2), 0);
    if (problem->calibration->seen.runs_off[1])
        made->rows.end = max64(min64(shadow.first_row + shadow.rows, 3 * g->rows / 2), g->rows);
    return ASTRA_OK;
}

astra_status extension_needed(const recon_problem *problem, extension *needed, astra_error *error) {
    const astra_geometry *geometry = problem->geometry;
    const voxel_box *asked = &problem->asked;
    *needed = extension_none(geometry);
    if (!problem_iterates(problem))
        return asked->is_stack || geometry->climbs
                   ? ASTRA_OK
                   : extend_for_fdk(problem, geometry, asked, needed, error);
    return problem->calibration->seen.darkened
               ? extend_for_solver(problem, geometry, asked, needed, error)
               : ASTRA_OK;
}

static astra_status is_slice_seen(const astra_geometry *g, const voxel_box *asked, int64_t slice,
                                  bool *is_seen, astra_error *error) {
    astra_grid grid = box_slab(asked, (astra_range){slice, slice + 1});
    grid.voxel_z /= 4; /* or the rim of its shadow would count */
    detector_window shadow;
    TRY(grid_shadow(g, &grid, &shadow, error));
    *is_seen = shadow.first_row + 1 < g->rows && shadow.first_row + shadow.rows > 1;
    return ASTRA_OK;
}

astra_status problem_check_seen(const recon_problem *problem, astra_error *error) {
    const astra_geometry *geometry = problem->geometry;
    const voxel_box *asked = &problem->asked;
    const bool is_sized = problem->request.volume_size[2] > 0;
    if (asked->is_stack || !(is_sized || !isnan(problem_asked_height(problem))))
        return ASTRA_OK;
    coverage orbit;
    TRY(coverage_measure(geometry, &orbit, error));
    astra_range seen = asked->slices;
    for (bool is_seen = false; !is_seen && seen.first < seen.end; seen.first += !is_seen)
        TRY(is_slice_seen(geometry, asked, seen.first, &is_seen, error));
    for (bool is_seen = false; !is_seen && seen.first < seen.end; seen.end -= !is_seen)
        TRY(is_slice_seen(geometry, asked, seen.end - 1, &is_seen, error));
    const interval sample = orbit.is_circle ? heights_of_sample(problem, geometry) : NOWHERE;
    const bool lacks_bottom = seen.first > asked->slices.first,
               lacks_top = seen.end < asked->slices.end;
    REQUIRE(count_of(seen) > 0, error,
            "no ray meets these slices; check --slices, --volume-center and --volume-size");
    REQUIRE(!(lacks_bottom && (!is_sized || sample.low == -INFINITY)) &&
                !(lacks_top && (!is_sized || sample.high == INFINITY)),
            error,
            "no ray meets some of the volume's %" PRId64 " slices, which would be written as air; "
            "check the z of --volume-center and --volume-size, or add --slices %" PRId64
            ":%" PRId64,
            asked->grid.nz, seen.first, seen.end);
    return ASTRA_OK;
}
