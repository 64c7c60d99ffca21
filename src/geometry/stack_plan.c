#include "geometry/stack_plan.h"

#include <math.h>
#include <stdlib.h>

/* Positions must fit a `fixed`, also for the outputs that pad a kernel's last tile. */
static const double MAX_POSITION = 1 << 29;
static const double MAX_VOXEL_RATIO = 256;

/* Voxel (i, j) lands on column t0 + p i + q j. */
typedef struct shadow {
    double t0, p, q;
} shadow;

static shadow shadow_at(const astra_parallel_beam *beam, const astra_grid *grid, int64_t view) {
    const double c = cos(beam->angles[view]) / beam->pixel_size;
    const double s = sin(beam->angles[view]) / beam->pixel_size;
    const double x0 = grid->center_x - grid->voxel_x * (double)(grid->nx - 1) / 2;
    const double y0 = grid->center_y - grid->voxel_y * (double)(grid->ny - 1) / 2;
    return (shadow){beam->center + x0 * c + y0 * s, grid->voxel_x * c, grid->voxel_y * s};
}

static int plane_kind(shadow s) {
    return fabs(s.p) >= fabs(s.q) ? PLANES_ARE_ROWS : PLANES_ARE_COLUMNS;
}

static view_map map_of(double origin, double per_column, double per_plane, double half_width,
                       int64_t view) {
    return (view_map){llround(origin * FIXED_ONE), llround(per_column * FIXED_ONE),
                      llround(per_plane * FIXED_ONE), (float)(1 / half_width), (int32_t)view};
}

static view_map forward_map(shadow s, int64_t view) {
    const bool rows = plane_kind(s) == PLANES_ARE_ROWS;
    const double along = rows ? s.p : s.q, across = rows ? s.q : s.p;
    return map_of(-s.t0 / along, 1 / along, -across / along, 1, view);
}

/* Opposite views have parallel rays but number them the other way, so they are kept apart. */
static int compare_rays(const void *left, const void *right) {
    const view_map *a = left, *b = right;
    if ((a->per_column < 0) != (b->per_column < 0))
        return a->per_column < 0 ? -1 : 1;
    if (a->per_plane != b->per_plane)
        return a->per_plane < b->per_plane ? -1 : 1;
    return a->view - b->view;
}

static void plan_forward(stack_plan *plan, const astra_parallel_beam *beam,
                         const astra_grid *grid) {
    int count = 0;
    for (int kind = 0; kind < PLANE_KINDS; ++kind) {
        const int start = count;
        for (int64_t view = 0; view < beam->views; ++view) {
            const shadow s = shadow_at(beam, grid, view);
            if (plane_kind(s) == kind)
                plan->forward[count++] = forward_map(s, view);
        }
        qsort(plan->forward + start, (size_t)(count - start), sizeof(view_map), compare_rays);
        plan->forward_start[kind + 1] = count;
    }
}

static astra_status plan_back(stack_plan *plan, const astra_parallel_beam *beam,
                              const astra_grid *grid, astra_error *error) {
    const bool joseph = plan->model == MODEL_JOSEPH;
    double narrowest = INFINITY, widest = 0;
    for (int64_t view = 0; view < beam->views; ++view) {
        const shadow s = shadow_at(beam, grid, view);
        const double w = joseph ? fmax(fabs(s.p), fabs(s.q)) : 1;
        const double reach = fabs(s.t0) + fabs(s.p) * (double)grid->nx +
                             fabs(s.q) * (double)grid->ny + (double)beam->columns;
        plan->farthest = fmax(plan->farthest, reach / fmin(w, 1));
        REQUIRE(plan->farthest < MAX_POSITION, error,
                "the volume and the detector span %.3g pixels or voxels, over the limit of %.3g; "
                "check the centre (%g) and the grid's centre (%g, %g)",
                plan->farthest, MAX_POSITION, beam->center, grid->center_x, grid->center_y);
        plan->back[view] = map_of(s.t0, s.p, s.q, w, view);
        narrowest = fmin(narrowest, w);
        widest = fmax(widest, w);
    }
    for (int64_t view = 0; view < beam->views; ++view)
        plan->gain[view] = (float)(narrowest * plan->back[view].sharpness);
    const double voxel_area = grid->voxel_x * grid->voxel_y;
    plan->top_gain = joseph ? (float)(voxel_area / beam->pixel_size / narrowest) : 1;
    plan->tap_pairs = (int)ceil(widest - 1e-9);
    return ASTRA_OK;
}

astra_status stack_plan_init(stack_plan *plan, const astra_parallel_beam *beam,
                             const astra_grid *grid, projector_model model, astra_error *error) {
    *plan = (stack_plan){.model = model,
                         .volume = {beam->rows, grid->ny, grid->nx},
                         .sinogram = {beam->rows, beam->views, beam->columns}};
    REQUIRE(
        fmax(grid->voxel_x, grid->voxel_y) <= beam->pixel_size * MAX_VOXEL_RATIO &&
            fmin(grid->voxel_x, grid->voxel_y) >= beam->pixel_size / MAX_VOXEL_RATIO,
        error,
        "the voxel (%g x %g) and the pixel (%g) differ more than %g-fold; give both in one unit",
        grid->voxel_x, grid->voxel_y, beam->pixel_size, MAX_VOXEL_RATIO);
    ALLOCATE(plan->back, beam->views, error);
    ALLOCATE(plan->gain, beam->views, error);
    TRY(plan_back(plan, beam, grid, error));
    if (model == MODEL_JOSEPH) {
        ALLOCATE(plan->forward, beam->views, error);
        plan_forward(plan, beam, grid);
    }
    return ASTRA_OK;
}

void stack_plan_release(stack_plan *plan) {
    free(plan->back);
    free(plan->forward);
    free(plan->gain);
}
