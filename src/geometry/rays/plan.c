#include "geometry/rays/plan.h"

#include <stdlib.h>

/* How far, in voxels, a view may stray from upright and still be taken for it. */
static const double UPRIGHT_SLACK = 1e-6;
/* The same, in pixels, for separable views. It allows for vectors that were kept as floats. */
static const double SEPARABLE_SLACK = 1e-3;
/* Upright kernels count a run of rows or slices in floats, which must keep their fractions. */
static const double STEEPEST_UPRIGHT = 32;

static double longest_side(astra_shape shape) {
    return (double)max64(shape.slices, max64(shape.lines, shape.columns));
}

static bool is_upright(const projection_plan *plan, const view_rays *v) {
    const double rows = (double)plan->sinogram.slices, columns = (double)plan->sinogram.columns;
    const double climb =
        plan->beam.divergent ? 0 : fabs(v->common.z) / hypot(v->common.x, v->common.y);
    return fabs(v->per_column.z) * columns + hypot(v->per_row.x, v->per_row.y) * rows +
               climb * longest_side(plan->volume) <
           UPRIGHT_SLACK;
}

bool view_has_planes(const projection_plan *plan, const view_rays *view, int kind) {
    return patch_has_planes(view, &plan->beam,
                            (int_range){0, plan_is_stack(plan) ? 1 : (int)plan->sinogram.slices},
                            (int_range){0, (int)plan->sinogram.columns}, kind);
}

/* Returns whether all views are upright. */
static bool measure_views(projection_plan *plan) {
    const vec3 last = {(double)plan->volume.columns - 1, (double)plan->volume.lines - 1,
                       plan_is_stack(plan) ? 0 : (double)plan->volume.slices - 1};
    bool upright = true;
    plan->nearest_depth = plan->lean = INFINITY;
    plan->is_separable = !plan->beam.divergent;
    for (const view_rays *v = plan->views; v < plan->views + plan->sinogram.lines; ++v) {
        for (int i = 0; i < 8; ++i) {
            const double depth = form_at(&v->depth, vec3_corner((vec3){0}, last, i));
            const double slices_per_row = fabs(v->per_row.z) * depth;
            plan->nearest_depth = fmin(plan->nearest_depth, depth);
            plan->steepest = fmax(plan->steepest, fmax(slices_per_row, 1 / slices_per_row));
        }
        upright &= is_upright(plan, v);
        plan->lean =
            fmin(plan->lean, fabs(v->row.slope.x) * last.x + fabs(v->row.slope.y) * last.y);
        plan->is_separable &=
            (fabs(v->column.slope.z) + fabs(v->row.slope.z - plan->views->row.slope.z)) * last.z <
            SEPARABLE_SLACK;
        for (int kind = 0; kind < PLANE_KINDS && plan->model == MODEL_JOSEPH; ++kind)
            plan->has_planes[kind] |= view_has_planes(plan, v, kind);
    }
    return upright;
}

/* The most slices that a ray of a sheet climbs from one plane to the next. */
static double steepest_climb(const projection_plan *plan) {
    const double last_row = (double)plan->sinogram.slices - 1;
    double most = 0;
    for (int i = 0; i < plan->sheet_start[UPRIGHT_KINDS]; ++i)
        for (int corner = 0; corner < 4; ++corner) {
            const sheet *s = &plan->sheets[i];
            const vec3 direction =
                ray_direction(&plan->views[s->view], &plan->beam, corner & 1 ? last_row : 0,
                              corner & 2 ? s->columns.end - 1 : s->columns.first);
            most = fmax(most, fabs(direction.z) / fmax(fabs(direction.x), fabs(direction.y)));
        }
    return most;
}

static astra_status plan_gains(projection_plan *plan, astra_error *error) {
    const bool joseph = plan->model == MODEL_JOSEPH;
    const int64_t columns = joseph && plan->beam.divergent ? plan->sinogram.columns : 1,
                  count = plan->sinogram.lines * columns;
    ALLOCATE(plan->gain, count, error);
    plan->gain_columns = columns;
    for (int64_t i = 0; i < count; ++i) {
        const vec3 direction =
            ray_direction(&plan->views[i / columns], &plan->beam, 0, (double)(i % columns));
        plan->gain[i] =
            joseph ? ray_step_length(&plan->beam, direction) : (float)pow(plan->nearest_depth, -2);
        plan->top_gain = fmaxf(plan->top_gain, plan->gain[i]);
    }
    for (int64_t i = 0; i < count; ++i)
        plan->gain[i] /= plan->top_gain;
    return ASTRA_OK;
}

astra_status plan_init(projection_plan *plan, const astra_geometry *geometry,
                       const astra_grid *grid, projector_model model, astra_error *error) {
    const plan_family stack = geometry->divergent ? FAMILY_FAN_STACK : FAMILY_PARALLEL_STACK;
    *plan = (projection_plan){
        .family = grid_is_stack(geometry, grid) ? stack : FAMILY_GENERAL,
        .model = model,
        .use = USE_BOTH,
        .has_pixel_voxels = voxels_match_pixels(geometry, grid),
        .volume = {grid->nz, grid->ny, grid->nx},
        .sinogram = astra_geometry_shape(geometry),
        .beam = {geometry->divergent,
                 {(float)grid->voxel_x, (float)grid->voxel_y, (float)grid->voxel_z},
                 geometry->keeps_upright},
        .farthest = (double)max64(geometry->columns, max64(grid->nx, grid->ny))};
    TRY(grid_shadow(geometry, grid, &plan->shadow, error)); /* refuses one out of all range */
    ALLOCATE(plan->views, geometry->views, error);
    for (int64_t view = 0; view < geometry->views; ++view)
        plan->views[view] = view_rays_of(geometry, grid, view);
    const bool upright = measure_views(plan) && plan->steepest <= STEEPEST_UPRIGHT;

    if (plan->family == FAMILY_PARALLEL_STACK)
        TRY(plan_parallel_maps(plan, error));
    else if (model == MODEL_JOSEPH && (upright || plan->family == FAMILY_FAN_STACK))
        TRY(plan_sheets(plan, error));
    if (plan_is_stack(plan))
        return plan_gains(plan, error);
    plan->farthest = fmax(plan->farthest, (double)max64(geometry->rows, grid->nz));
    plan->climb = steepest_climb(plan);
    if (upright && (plan->climb <= AXIS_MARGIN || geometry->keeps_upright))
        plan->family = FAMILY_UPRIGHT;
    return ASTRA_OK;
}

void plan_release(projection_plan *plan) {
    free(plan->views);
    free(plan->parallel.back);
    free(plan->parallel.forward);
    free(plan->sheets);
    free(plan->gain);
}
