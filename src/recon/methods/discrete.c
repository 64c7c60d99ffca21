/* Total variation for a sample of a few materials. The voxels are bounded by the outer levels,
 * which alone fills much of a missing wedge. Once that convex problem has settled, a cost for lying
 * between two levels rises slowly, so that the surest voxels decide first. The volume gets the
 * nearest levels. */
#include "recon/methods/discrete_steps.h"
#include "recon/methods/levels.h"
#include "recon/methods/tv.h"

/* In passes. Levels that are to be fitted are first found in a volume that has no upper bound. */
enum { CLUSTERING_PASS = 20, CONVEX_PASSES = LEVEL_FITTING_PASSES, ALL_PASSES = 300 };

/* That cost rises from a level as fast as that of this many edges across the view would. */
static const double DEEPEST = 28;

typedef struct discrete {
    tv base;
    astra_array *continuous; /* the iterate before it is rounded */
    bool fits_levels, has_rounded;
} discrete;

static bool has_levels(const astra_solver *solver) {
    return solver->levels[solver->options.level_count - 1] > solver->levels[0];
}

static level_list levels_of(const astra_solver *solver) {
    level_list levels = {(int)solver->options.level_count};
    for (int i = 0; i < levels.count; ++i)
        levels.values[i] = (float)solver->levels[i];
    return levels;
}

static astra_status settle(const tv *self, moved_voxels moved, astra_error *error) {
    const astra_solver *solver = &self->base;
    const double due = fmin((double)(solver->iterations - CONVEX_PASSES) /
                                (ALL_PASSES - CONVEX_PASSES),
                            1),
                 depth = DEEPEST * prior_of_slopes(solver).side /
                         prior_view_width(&solver->options, solver->op->geometry);
    return due > 0 && has_levels(solver)
               ? RUN_STEP_ON(solver->context, settle, span_shape(moved.move.x), error,
                             {moved.move, levels_of(solver), (float)(due * depth)})
               : ASTRA_OK;
}

static astra_status init(astra_solver *solver, astra_error *error) {
    discrete *self = (discrete *)solver;
    self->fits_levels = !solver->options.levels;
    self->base.move = settle;
    if (!self->fits_levels)
        memcpy(solver->levels, solver->options.levels,
               sizeof(double) * (size_t)solver->options.level_count);
    TRY(solver_new_volume(solver, &self->continuous, error));
    TRY(astra_array_copy(self->continuous, solver->volume, error));
    return tv_init(solver, error);
}

/* Leaves them marked in `x`, and gives the sum of `values` over them. */
static astra_status sum_over_level(const discrete *self, int level, const astra_array *values,
                                   double *sum, astra_error *error) {
    const astra_solver *solver = &self->base.base;
    TRY(RUN_STEP_ON(solver->context, mark_level, astra_array_shape(values), error,
                    {self->continuous->span, self->base.x->span, levels_of(solver), level}));
    return astra_reduce(ASTRA_REDUCE_DOT, self->base.x, values, sum, error);
}

/* A missing wedge smears matter into the air, so a single material's level begins too low, and no
 * mean would raise it. But rays that cross it then fall short. It takes part of the step that would
 * fit them. */
static astra_status raise_single_level(discrete *self, astra_error *error) {
    astra_solver *solver = &self->base.base;
    const subset *views = &solver->subsets.items[0];
    astra_array rays = solver_subset_room(solver, views, solver->rows);
    double slope = 0, norm = 0;
    TRY(sum_over_level(self, 1, self->base.gradient, &slope, error));
    TRY(astra_operator_forward(views->op, self->base.x, &rays, NULL, NULL, error));
    TRY(astra_reduce(ASTRA_REDUCE_NORM, &rays, NULL, &norm, error));
    const double curvature = norm * norm * (double)solver->subsets.count;
    if (curvature > 0)
        solver->levels[1] =
            fmax(solver->levels[1] - slope / (2 * curvature), solver->levels[1] / 2);
    return ASTRA_OK;
}

/* It overwrites `x` and the residual. */
static astra_status fit_levels(discrete *self, astra_error *error) {
    astra_solver *solver = &self->base.base;
    const int count = (int)solver->options.level_count;
    if (solver->iterations <= CLUSTERING_PASS)
        return levels_cluster(self->continuous, count, solver->levels, error);
    if (count == 2)
        return has_levels(solver) ? raise_single_level(self, error) : ASTRA_OK;
    for (int level = 1; level < count; ++level) {
        double sum = 0, voxels = 0;
        TRY(sum_over_level(self, level, self->continuous, &sum, error));
        TRY(astra_reduce(ASTRA_REDUCE_SUM, self->base.x, NULL, &voxels, error));
        solver->levels[level] = voxels > 0 ? sum / voxels : solver->levels[level];
    }
    return ASTRA_OK;
}

static astra_status step(astra_solver *solver, const astra_progress *progress, astra_error *error) {
    discrete *self = (discrete *)solver;
    /* Among several materials, the lighter would make up for a bound that is too low. */
    const int64_t free_passes =
        solver->options.level_count == 2 ? CLUSTERING_PASS + 1 : CONVEX_PASSES;
    const bool is_bounded =
        !self->fits_levels || (solver->iterations >= free_passes && has_levels(solver));
    solver->options.min = (float)solver->levels[0];
    solver->options.max =
        is_bounded ? (float)solver->levels[solver->options.level_count - 1] : INFINITY;
    TRY(tv_pass(&self->base, self->continuous, progress, error));
    if (!self->has_rounded) {
        TRY(astra_array_copy(self->continuous, self->base.x, error));
        if (self->fits_levels && solver->iterations < LEVEL_FITTING_PASSES)
            TRY(fit_levels(self, error));
        TRY(RUN_STEP_ON(solver->context, nearest_level, astra_array_shape(self->continuous), error,
                        {self->continuous->span, self->base.x->span, levels_of(solver)}));
    }
    self->has_rounded = true;
    TRY(tv_accept(&self->base, progress, error));
    self->has_rounded = false;
    return ASTRA_OK;
}

static void list_state(astra_solver *solver, solver_state *state) {
    tv_list_state(solver, state);
    state_add_array(state, ((discrete *)solver)->continuous);
    state_add_block(state, solver->levels, ASTRA_MOST_LEVELS, sizeof *solver->levels);
}

const recon_method DISCRETE_METHOD = {.name = "the discrete method",
                                      .size = sizeof(discrete),
                                      .features = TV_FEATURES | TAKES_LEVELS,
                                      .prior = &WEDGE_PRIOR,
                                      .is_regularized = true,
                                      .usual_subsets = 16,
                                      .usual_passes = ALL_PASSES,
                                      .slow_passes = CONVEX_PASSES + 1,
                                      .work = {3, 1},
                                      .works_in_slabs = true,
                                      .state = {2, 1},
                                      .init = init,
                                      .prepare = tv_prepare,
                                      .step = step,
                                      .list_state = list_state,
                                      .release = tv_release};
