#include "geometry/rays/plan.h"

#include <stdlib.h>

/* Voxel (i, j) lands on column t0 + p i + q j. */
typedef struct shadow {
    double t0, p, q;
} shadow;

static shadow shadow_of(const view_rays *view) {
    return (shadow){view->column.offset, view->column.slope.x, view->column.slope.y};
}

static view_map map_of(double origin, double per_column, double per_plane, double half_width,
                       int64_t view) {
    return (view_map){llround(origin * FIXED_ONE), llround(per_column * FIXED_ONE),
                      llround(per_plane * FIXED_ONE), (float)(1 / half_width), (int32_t)view};
}

static view_map forward_map(shadow s, bool rows, int64_t view) {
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

static void map_forward(projection_plan *plan) {
    parallel_maps *maps = &plan->parallel;
    int count = 0;
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const int start = count;
        for (int64_t view = 0; view < plan->sinogram.lines; ++view)
            if (plane_kind_of(plan->views[view].common) == kind)
                maps->forward[count++] =
                    forward_map(shadow_of(&plan->views[view]), kind == PLANES_ARE_ROWS, view);
        qsort(maps->forward + start, (size_t)(count - start), sizeof(view_map), compare_rays);
        maps->forward_start[kind + 1] = count;
    }
}

static astra_status map_back(projection_plan *plan, astra_error *error) {
    double widest = 0;
    for (int64_t view = 0; view < plan->sinogram.lines; ++view) {
        const shadow s = shadow_of(&plan->views[view]);
        const double w = plan->model == MODEL_JOSEPH ? fmax(fabs(s.p), fabs(s.q)) : 1;
        const double reach = fabs(s.t0) + fabs(s.p) * (double)plan->volume.columns +
                             fabs(s.q) * (double)plan->volume.lines +
                             (double)plan->sinogram.columns;
        plan->farthest = fmax(plan->farthest, reach / fmin(w, 1));
        /* Positions must fit a `fixed`, also for the outputs that pad a kernel's last tile. */
        REQUIRE(plan->farthest < MAX_POSITION, error,
                "the volume and the detector span %.3g pixels or voxels, over the limit of %.3g; "
                "check the centre, and the grid's centre",
                plan->farthest, MAX_POSITION);
        plan->parallel.back[view] = map_of(s.t0, s.p, s.q, w, view);
        widest = fmax(widest, w);
    }
    plan->parallel.tap_pairs = (int)ceil(widest - 1e-9);
    return ASTRA_OK;
}

astra_status plan_parallel_maps(projection_plan *plan, astra_error *error) {
    ALLOCATE(plan->parallel.back, plan->sinogram.lines, error);
    TRY(map_back(plan, error));
    if (plan->model == MODEL_JOSEPH) {
        ALLOCATE(plan->parallel.forward, plan->sinogram.lines, error);
        map_forward(plan);
    }
    return ASTRA_OK;
}
