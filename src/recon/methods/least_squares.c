/* The energy that ASTRA_ALGORITHM_LBFGS minimises: half the weighted squares of b - A x, and a
 * prior. Each of the two takes one pass that both makes its gradient and sums its energy. */
#include "core/team.h"
#include "recon/methods/methods.h"
#include "recon/solver/lbfgs.h"

#include <stdlib.h>

typedef struct least_squares {
    astra_solver base;
    astra_lbfgs *optimiser;
    prior_term prior;        /* with no weights where there is none */
    double *trial_residuals; /* like row_residuals */
    double *sums;            /* for each row or slice */
} least_squares;

static void add_sums(const least_squares *self, int64_t count, double factor, double *energies) {
    for (int64_t i = 0; i < count; ++i)
        energies[self->base.parts > 1 ? i : 0] += factor * self->sums[i];
}

/* Leaves the weighted residual, and each row's plain square in `squares`. */
static astra_status weigh_residual(least_squares *self, double *squares, astra_error *error) {
    const astra_solver *solver = &self->base;
    const astra_shape over = span_shape(solver->residual->span);
    subset_rays rays = solver_rays(solver, solver->subsets.items, solver->residual);
    rays.weighs_photons = false;
    TRY(SUM_STEP_ON(solver->context, misfit, over, self->sums, error, rays));
    memcpy(squares, self->sums, sizeof *squares * (size_t)solver->rows);
    rays.weighs_photons = solver->options.photon_weights;
    return rays.weighs_photons ? SUM_STEP_ON(solver->context, misfit, over, self->sums, error, rays)
                               : ASTRA_OK;
}

static astra_status evaluate(void *user, const astra_array *x, astra_array *gradient,
                             double *energies, const astra_progress *progress, astra_error *error) {
    least_squares *self = user;
    astra_solver *solver = &self->base;
    astra_store negated = astra_store_defaults();
    negated.scale = -1;
    memset(energies, 0, sizeof *energies * (size_t)solver->parts);
    TRY(solver_subtract(solver, x, PROGRESS_BETWEEN(progress, 0, 0.5), error));
    TRY(solver_take_offsets(solver, solver->subsets.items, solver->residual, false, error));
    TRY(weigh_residual(self, x == solver->volume ? solver->row_residuals : self->trial_residuals,
                       error));
    add_sums(self, solver->rows, 0.5, energies);
    TRY(solver_take_offsets(solver, solver->subsets.items, solver->residual, false, error));
    TRY(astra_operator_adjoint(solver->op, solver->residual, gradient, &negated,
                               PROGRESS_BETWEEN(progress, 0.5, 1), error));
    if (self->prior.weights) {
        TRY(solver->prior->add_gradient(solver, &self->prior, x->span, gradient->span, self->sums,
                                        error));
        add_sums(self, x->span.slices, 1, energies);
    }
    return team_sum(solver->context, energies, 1, error);
}

static astra_status init(astra_solver *solver, astra_error *error) {
    least_squares *self = (least_squares *)solver;
    if (solver->prior->add_gradient && solver->options.regularization > 0)
        TRY(prior_term_init(solver, &self->prior, error));
    ALLOCATE(self->trial_residuals, solver->rows, error);
    ALLOCATE(self->sums, max64(solver->rows, solver->volume->span.slices), error);
    const astra_lbfgs_options options = {LBFGS_HISTORY, solver->options.min, solver->options.max,
                                         solver->options.volume_mask, solver->parts > 1};
    return astra_lbfgs_create(solver->volume, evaluate, self, &options, &self->optimiser, error);
}

static astra_status step(astra_solver *solver, const astra_progress *progress, astra_error *error) {
    least_squares *self = (least_squares *)solver;
    TRY(astra_lbfgs_run(self->optimiser, 1, progress, error));
    for (int64_t row = 0; row < solver->rows; ++row)
        if (lbfgs_took_trial(self->optimiser, solver->parts > 1 ? row : 0))
            solver->row_residuals[row] = self->trial_residuals[row];
    return ASTRA_OK;
}

static void list_state(astra_solver *solver, solver_state *state) {
    lbfgs_list_state(((least_squares *)solver)->optimiser, state);
}

/* A trial that was turned down leaves the volume as it was, which is no sign of convergence. */
static const astra_array *last_move(const astra_solver *solver) {
    return lbfgs_last_move(((const least_squares *)solver)->optimiser);
}

static void release(astra_solver *solver) {
    least_squares *self = (least_squares *)solver;
    astra_lbfgs_destroy(self->optimiser);
    free(self->trial_residuals);
    free(self->sums);
}

const recon_method LBFGS_METHOD = {.name = "L-BFGS",
                                   .size = sizeof(least_squares),
                                   .features = TAKES_ITERATIONS | TAKES_BOUNDS |
                                               TAKES_PHOTON_WEIGHTS | TAKES_PRIOR |
                                               TAKES_PRIOR_OPTIONS | TAKES_OFFSETS,
                                   .is_regularized = true,
                                   .usual_passes = 60,
                                   .work = {2 * LBFGS_HISTORY + 3, 0},
                                   .state = {2 * LBFGS_HISTORY + 1, 0},
                                   .init = init,
                                   .step = step,
                                   .list_state = list_state,
                                   .last_move = last_move,
                                   .release = release};
