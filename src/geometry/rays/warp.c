#include "geometry/rays/warp.h"

#include <stdlib.h>

/* In voxels. Rays from here are parallel to 1e-3 of a voxel in any volume that fits a machine, and
 * doubles still place them to 1e-6. */
static const double FAR_SOURCE = 1e10;

/* In slices for each plane. A view stands along z while its middle ray climbs less than the first.
 * Rays that climb more than the second would pass between voxels. */
static const double USUAL_CLIMB = 0.85, MOST_CLIMB = 1.75;

/* A view's upright pixels, in the coordinates of view_rays. */
typedef struct upright_view {
    int axis;
    vec3 source, aim, across, up; /* pixel (x, y) lies at  source + aim + x across + y up */
    vec3 x, y, depth;             /* the homography, on (column, row, 1) */
    vec3 low, high;               /* the pixels that both the detector and the grid need */
    const char *objection;
} upright_view;

static vec3 vec3_along(vec3 v, int axis) {
    return axis == 0 ? vec3_of(v.z, v.y, v.x) : axis == 1 ? vec3_of(v.x, v.z, v.y) : v;
}

static double climb_of(vec3 ray, int axis) {
    const vec3 v = vec3_along(ray, axis);
    return fabs(v.z) / fmax(fabs(v.x), fabs(v.y));
}

static int axis_for(vec3 aim) {
    if (climb_of(aim, 2) <= USUAL_CLIMB)
        return 2;
    const int level = fabs(aim.x) < fabs(aim.y) ? 0 : 1;
    return climb_of(aim, level) < climb_of(aim, 2) ? level : 2;
}

/* The vector whose product with `step` is 1, and with the two others 0. */
static vec3 dual_of(vec3 step, vec3 a, vec3 b) {
    const vec3 normal = vec3_cross(a, b);
    return vec3_scale(1 / vec3_dot(normal, step), normal);
}

static vec3 upright_pixel(const upright_view *v, double row, double column) {
    const vec3 real = {column, row, 1};
    const double depth = vec3_dot(v->depth, real);
    return vec3_of(vec3_dot(v->x, real) / depth, vec3_dot(v->y, real) / depth, depth);
}

static void take_in(vec3 point, vec3 *low, vec3 *high) {
    *low = vec3_of(fmin(low->x, point.x), fmin(low->y, point.y), fmin(low->z, point.z));
    *high = vec3_of(fmax(high->x, point.x), fmax(high->y, point.y), fmax(high->z, point.z));
}

static void find_window(upright_view *v, const astra_geometry *g, const astra_grid *grid) {
    const vec3 to_x = dual_of(v->across, v->up, v->aim), to_y = dual_of(v->up, v->aim, v->across),
               to_depth = dual_of(v->aim, v->across, v->up), margin = {-1.5, -1.5, -1.5},
               far = {(double)grid->nx + 0.5, (double)grid->ny + 0.5, (double)grid->nz + 0.5};
    vec3 seen_low = {INFINITY, INFINITY, INFINITY}, seen_high = vec3_scale(-1, seen_low),
         shadow_low = seen_low, shadow_high = seen_high;
    for (int i = 0; i < 8; ++i) {
        const vec3 ray = vec3_step(vec3_corner(margin, far, i), -1, v->source);
        const double depth = vec3_dot(to_depth, ray);
        take_in(vec3_of(vec3_dot(to_x, ray) / depth, vec3_dot(to_y, ray) / depth, depth),
                &shadow_low, &shadow_high);
    }
    double climb = 0;
    for (int i = 0; i < 9; ++i) { /* the detector's corners, and between them */
        const int down = i / 3;
        const vec3 at = upright_pixel(v, (double)g->rows * down / 2 - 0.5,
                                      (double)g->columns * (i % 3) / 2 - 0.5);
        take_in(at, &seen_low, &seen_high);
        climb = fmax(climb,
                     climb_of(vec3_step(vec3_step(v->aim, at.x, v->across), at.y, v->up), v->axis));
    }
    v->low = vec3_of(fmax(floor(seen_low.x) - 1, floor(shadow_low.x)),
                     fmax(floor(seen_low.y) - 1, floor(shadow_low.y)), 0);
    v->high = vec3_of(fmin(floor(seen_high.x) + 2, ceil(shadow_high.x)),
                      fmin(floor(seen_high.y) + 2, ceil(shadow_high.y)), 0);
    v->objection = !(shadow_low.z > 0) ? "a source is too close to the volume"
                   : !(seen_low.z > 0 && climb <= MOST_CLIMB) ? "the cone is too wide for its slant"
                                                              : NULL;
}

/* At the detector's middle, upright pixels are as far apart as the real ones. But they are no
 * farther apart than the voxels, or interpolation would miss what lies between them. */
static upright_view upright_view_of(const astra_geometry *g, const astra_grid *grid, int64_t view) {
    const view_rays real = view_rays_of(g, grid, view);
    const double row = floor(g->middle_row), column = floor((double)(g->columns - 1) / 2),
                 finer = fmax(fmax(g->pixel_width / fmin(grid->voxel_x, grid->voxel_y),
                                   g->pixel_height / grid->voxel_z),
                              1);
    upright_view v = {.source = real.common, .aim = view_pixel(&real, row, column)};
    vec3 first = real.first;
    if (!g->divergent) { /* the two beams meet in the plane of the origin */
        const vec3 way = vec3_unit(real.common),
                   voxel = {grid->voxel_x, grid->voxel_y, grid->voxel_z},
                   from_origin = vec3_step(v.aim, 1, vec3_divide(grid_origin(grid), voxel)),
                   middle = vec3_step(v.aim, -vec3_dot(from_origin, way), way);
        v.aim = vec3_scale(FAR_SOURCE, way);
        v.source = vec3_step(middle, -1, v.aim);
        first = vec3_step(first, -1, middle);
    }
    v.axis = axis_for(v.aim);
    const vec3 to_column = vec3_step(real.column.slope, -column, real.depth.slope),
               to_row = vec3_step(real.row.slope, -row, real.depth.slope);
    v.up = vec3_along(vec3_of(0, 0, 1), v.axis);
    v.across = vec3_unit(vec3_cross(v.aim, v.up));
    vec3 *steps[] = {&v.across, &v.up};
    for (int i = 0; i < 2; ++i)
        *steps[i] = vec3_scale(
            1 / (finer * hypot(vec3_dot(to_column, *steps[i]), vec3_dot(to_row, *steps[i]))),
            *steps[i]);
    const vec3 duals[] = {dual_of(v.across, v.up, v.aim), dual_of(v.up, v.aim, v.across),
                          dual_of(v.aim, v.across, v.up)};
    vec3 *rows[] = {&v.x, &v.y, &v.depth};
    for (int i = 0; i < 3; ++i)
        *rows[i] = vec3_of(vec3_dot(duals[i], real.per_column), vec3_dot(duals[i], real.per_row),
                           vec3_dot(duals[i], first));
    if (!g->divergent)
        v.depth = vec3_of(0, 0, 1);
    find_window(&v, g, grid);
    return v;
}

static int64_t count_between(double low, double high) {
    return (int64_t)fmin(fmax(high - low + 1, 1), 2.0 * MAX_AXIS);
}

warp_terms warp_terms_of(const astra_geometry *geometry, const astra_grid *grid) {

    warp_terms terms = {0};
    const double bottom = -0.5, top = (double)geometry->rows - 0.5, left = -0.5,
                 right = (double)geometry->columns - 0.5;
    for (int64_t view = 0; view < geometry->views && !terms.objection; ++view) {
        const upright_view v = upright_view_of(geometry, grid, view);
        astra_shape *shape = &terms.upright[v.axis];
        *shape =
            (astra_shape){max64(shape->slices, count_between(v.low.y, v.high.y)), shape->lines + 1,
                          max64(shape->columns, count_between(v.low.x, v.high.x))};
        terms.objection = !v.objection && max64(shape->slices, shape->columns) > MAX_AXIS
                              ? "the upright views would be too large"
                              : v.objection;
        for (int corner = 0; corner < 4; ++corner) {
            const double row = corner & 1 ? top : bottom, column = corner & 2 ? right : left,
                         y = upright_pixel(&v, row, column).y;
            terms.stretch =
                fmax(terms.stretch,
                     fabs(upright_pixel(&v, corner & 1 ? row - 1 : row + 1, column).y - y));
            terms.lean = fmax(terms.lean, fabs(upright_pixel(&v, row, left).y - y) + WARP_TAPS + 1);
        }
    }
    return terms;
}

astra_shape warp_part_shape(const warp_terms *terms, astra_shape real) {
    astra_shape most = {0, real.lines, 0};
    for (const astra_shape *shape = terms->upright; shape < terms->upright + WARP_AXES; ++shape) {
        most.slices = max64(most.slices, shape->slices);
        most.columns = max64(most.columns, shape->columns);
    }
    most.slices = (int64_t)fmin((double)most.slices,
                                ceil(terms->lean + (double)real.slices * terms->stretch));
    return most;
}

static pixel_map pixel_map_of(vec3 x, vec3 y, vec3 depth) {
    return (pixel_map){{(float)x.x, (float)x.y, (float)x.z},
                       {(float)y.x, (float)y.y, (float)y.z},
                       {(float)depth.x, (float)depth.y, (float)depth.z}};
}

/* For the ray that lies `off` the middle of each pixel. */
static view_warp warp_of(const upright_view *v, vec3 off, int64_t view) {
    vec3 x = vec3_step(v->x, -v->low.x, v->depth), y = vec3_step(v->y, -v->low.y, v->depth),
         depth = v->depth;
    x.z += vec3_dot(x, off);
    y.z += vec3_dot(y, off);
    depth.z += vec3_dot(depth, off);
    /* The columns of the inverse */
    const vec3 a = dual_of(x, y, depth), b = dual_of(y, depth, x), c = dual_of(depth, x, y);
    return (view_warp){
        pixel_map_of(x, y, depth),
        pixel_map_of(vec3_of(a.x, b.x, c.x), vec3_of(a.y, b.y, c.y), vec3_of(a.z, b.z, c.z)),
        (int)view};
}

static view_vectors vectors_of(const upright_view *v, astra_shape shape, vec3 voxel) {
    const vec3 middle = vec3_step(vec3_step(vec3_step(v->source, 1, v->aim),
                                            v->low.x + (double)(shape.columns - 1) / 2, v->across),
                                  v->low.y + (double)(shape.slices - 1) / 2, v->up);
    vec3 all[] = {v->source, middle, v->across, v->up};
    for (int i = 0; i < COUNT_OF(all); ++i) {
        const vec3 own = vec3_along(all[i], v->axis);
        all[i] = vec3_of(own.x * voxel.x, own.y * voxel.y, own.z * voxel.z);
    }
    return (view_vectors){all[0], all[1], all[2], all[3]};
}

astra_status upright_views_init(upright_views *made, const astra_geometry *geometry,
                                const astra_grid *grid, int axis, astra_shape shape, int across,
                                astra_error *error) {
    const vec3 voxel = vec3_along(vec3_of(grid->voxel_x, grid->voxel_y, grid->voxel_z), axis);
    const astra_shape n = shape_along((astra_shape){grid->nz, grid->ny, grid->nx}, axis);
    *made = (upright_views){.grid = {.nx = n.columns,
                                     .ny = n.lines,
                                     .nz = n.slices,
                                     .voxel_x = voxel.x,
                                     .voxel_y = voxel.y,
                                     .voxel_z = voxel.z,
                                     .center_x = voxel.x * (double)(n.columns - 1) / 2,
                                     .center_y = voxel.y * (double)(n.lines - 1) / 2,
                                     .center_z = voxel.z * (double)(n.slices - 1) / 2}};
    TRY(geometry_new((astra_geometry){shape.lines, shape.slices, shape.columns, .divergent = true,
                                      .keeps_upright = true, .pixel_width = voxel.x,
                                      .pixel_height = voxel.z},
                     &made->geometry, error));
    ALLOCATE(made->warps, shape.lines * across * across, error);
    for (int64_t view = 0, count = 0; view < geometry->views; ++view) {
        const upright_view v = upright_view_of(geometry, grid, view);
        if (v.axis != axis)
            continue;
        made->geometry->vectors[count] = vectors_of(&v, shape, voxel);
        for (int ray = 0; ray < across * across; ++ray) {
            const int down = ray / across;
            const vec3 off = {(ray % across + 0.5) / across - 0.5, (down + 0.5) / across - 0.5};
            made->warps[ray * shape.lines + count] = warp_of(&v, off, ray * geometry->views + view);
        }
        ++count;
    }
    return ASTRA_OK;
}

void upright_views_release(upright_views *self) {
    astra_geometry_destroy(self->geometry);
    free(self->warps);
}
