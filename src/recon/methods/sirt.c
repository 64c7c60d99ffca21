/* x += relaxation C A' R (b - A x), with R and C the inverse row and column sums of A. SIRT takes
 * all views at once, and SART one subset after another. */
#include "recon/methods/sirt_steps.h"
#include "recon/solver/sums.h"

typedef struct sirt {
    astra_solver base;
    inverse_sums sums;
    astra_array *next;
} sirt;

static astra_status init(astra_solver *solver, astra_error *error) {
    sirt *self = (sirt *)solver;
    TRY(solver_new_volume(solver, &self->next, error));
    return sums_init(&self->sums, solver, true, error);
}

/* The column sums of single views differ widely, so each finds its own in its turn. Those of larger
 * subsets are much alike, and sharing the largest saves a projection. */
static bool is_view_by_view(const astra_solver *solver) {
    return solver->subsets.count > 1 && solver->subsets.count == solver->op->geometry->views;
}

static astra_status prepare(astra_solver *solver, const astra_progress *progress,
                            astra_error *error) {
    sirt *self = (sirt *)solver;
    if (!is_view_by_view(solver))
        TRY(sums_of_voxels(&self->sums, solver, (astra_range){0, solver->subsets.count}, self->next,
                           progress, error));
    return sums_of_rays(&self->sums, solver, self->next, progress, error);
}

static astra_store update_of(const sirt *self, const astra_array *from) {
    const astra_solver_options *o = &self->base.options;
    return (astra_store){o->relaxation, o->min, o->max, self->sums.of_voxels, from};
}

/* The residual that ends one iteration begins the next. */
static astra_status sirt_step(astra_solver *solver, const astra_progress *progress,
                              astra_error *error) {
    sirt *self = (sirt *)solver;
    const astra_store update = update_of(self, solver->volume);
    if (!solver->residual_is_current)
        TRY(solver_compute_residual(solver, solver->volume, PROGRESS_BETWEEN(progress, 0, 0),
                                    error));
    solver->residual_is_current = false;
    TRY(astra_process_sino(ASTRA_OP_MULTIPLY, solver->residual, self->sums.of_rays, NULL, 0,
                           error));
    TRY(astra_operator_adjoint(solver->op, solver->residual, self->next, &update,
                               PROGRESS_BETWEEN(progress, 0, 0.5), error));
    TRY(solver_accept(solver, self->next, PROGRESS_BETWEEN(progress, 0.5, 1), error));
    solver->residual_is_current = true;
    return ASTRA_OK;
}

static astra_status take_turn(sirt *self, int64_t turn, const astra_progress *progress,
                              astra_error *error) {
    astra_solver *solver = &self->base;
    const subset *views = &solver->subsets.items[turn];
    const astra_array *from = turn == 0 ? solver->volume : self->next;
    const astra_store update = update_of(self, from);
    astra_array rays = solver_subset_room(solver, views, solver->rows);
    if (is_view_by_view(solver))
        TRY(sums_of_voxels(&self->sums, solver, (astra_range){turn, turn + 1}, NULL, NULL, error));
    TRY(solver_project_subset(solver, views, turn, from, &rays, progress, error));
    TRY(RUN_STEP_ON(solver->context, shortfall, span_shape(rays.span), error,
                    {solver_rays(solver, views, &rays), array_repeating(self->sums.of_rays)}));
    return astra_operator_adjoint(views->op, &rays, self->next, &update,
                                  PROGRESS_OF_TURN(solver, progress, turn, true), error);
}

static astra_status sart_step(astra_solver *solver, const astra_progress *progress,
                              astra_error *error) {
    sirt *self = (sirt *)solver;
    if (solver->subsets.count == 1)
        return sirt_step(solver, progress, error);
    for (int64_t turn = 0; turn < solver->subsets.count; ++turn)
        TRY(take_turn(self, turn, progress, error));
    return solver_accept(solver, self->next, PROGRESS_BETWEEN(progress, subsets_share(solver), 1),
                         error);
}

const recon_method SIRT_METHOD = {.name = "SIRT",
                                  .size = sizeof(sirt),
                                  .features = TAKES_ITERATIONS | TAKES_BOUNDS | TAKES_RELAXATION,
                                  .usual_passes = 300,
                                  .work = {1, 0},
                                  .sums = {1, 1},
                                  .init = init,
                                  .prepare = prepare,
                                  .step = sirt_step};

const recon_method SART_METHOD = {.name = "SART",
                                  .size = sizeof(sirt),
                                  .features = TAKES_ITERATIONS | TAKES_BOUNDS | TAKES_RELAXATION |
                                              TAKES_SUBSETS,
                                  .usual_subsets = 32,
                                  .usual_steps = 192,
                                  .usual_passes = 1,
                                  .work = {1, 0},
                                  .sums = {1, 1},
                                  .init = init,
                                  .prepare = prepare,
                                  .step = sart_step};
