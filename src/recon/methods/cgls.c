/* Every scalar is an array that stays on the device, with one value for each slice of a stack. They
 * hold norms, not their squares, which in float would underflow for lengths in metres. Division is
 * guarded, so a slice that has converged, or has no data, stands still.
 *
 * It has no preconditioner. A ramp in the volume's spectrum brings the noise as soon as the
 * picture, so the least error is larger. That would save L-BFGS up to 30% of its iterations,
 * but starting from FBP saves up to 40%. */
#include "recon/methods/cgls_steps.h"
#include "recon/methods/methods.h"

typedef struct cgls {
    astra_solver base;
    astra_array *gradient, *direction, *projected;
    astra_array *gradient_norm, *norm, *factor;
    astra_array *damping, *direction_norm, *overlap; /* the first is NULL without any */
    bool direction_is_current;
} cgls;

/* s = A' r - damping x;  p = s + (|s| / |last s|)^2 p */
static astra_status turn(cgls *self, const astra_progress *progress, astra_error *error) {
    astra_operator *op = self->base.op;
    astra_array *beta = self->factor;
    TRY(astra_operator_adjoint(op, self->base.residual, self->gradient, NULL, progress, error));
    if (self->damping)
        TRY(astra_process_vol(ASTRA_OP_ADD_SCALED_PRODUCT, self->gradient, self->damping,
                              self->base.volume, -1, error));
    TRY(array_mask(self->gradient, self->base.options.volume_mask, error));
    TRY(astra_reduce_into(ASTRA_REDUCE_NORM, self->gradient, NULL, self->norm, error));
    TRY(astra_process_vol(ASTRA_OP_SET_QUOTIENT, beta, self->norm, self->gradient_norm, 0, error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY, beta, beta, NULL, 0, error));
    TRY(astra_process_vol(ASTRA_OP_SET, self->gradient_norm, self->norm, NULL, 0, error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY_AND_ADD, self->direction, beta, self->gradient, 0,
                          error));
    return astra_operator_round(op, self->direction, error);
}

/* Turns <r, q> into the step to the minimum along p. `norm` holds |q|. */
static astra_status divide_by_curvature(cgls *self, astra_array *alpha, astra_error *error) {
    if (!self->damping) {
        TRY(astra_process_vol(ASTRA_OP_DIVIDE, alpha, self->norm, NULL, 0, error));
        return astra_process_vol(ASTRA_OP_DIVIDE, alpha, self->norm, NULL, 0, error);
    }
    TRY(astra_reduce_into(ASTRA_REDUCE_NORM, self->direction, NULL, self->direction_norm, error));
    TRY(astra_reduce_into(ASTRA_REDUCE_DOT, self->base.volume, self->direction, self->overlap,
                          error));
    return RUN_STEP_ON(self->base.context, damped, span_shape(alpha->span), error,
                       {alpha->span, self->norm->span, self->direction_norm->span,
                        self->overlap->span, array_repeating(self->damping)});
}

/* q = A p;  alpha = <r, q> / |q|^2;  x += alpha p;  r -= alpha q
 *
 * The textbook's numerator, |s|^2, is the same in exact arithmetic. This one is the true minimum
 * along p, so the residual cannot rise even when rounding has spoilt the direction. */
static astra_status advance(cgls *self, const astra_progress *progress, astra_error *error) {
    astra_solver *solver = &self->base;
    astra_array *alpha = self->factor, *q = self->projected;
    TRY(astra_operator_forward(solver->op, self->direction, q, NULL, progress, error));
    TRY(array_mask(q, solver->options.sinogram_mask, error));
    TRY(astra_reduce_into(ASTRA_REDUCE_DOT, solver->residual, q, alpha, error));
    TRY(astra_reduce_into(ASTRA_REDUCE_NORM, q, NULL, self->norm, error));
    TRY(divide_by_curvature(self, alpha, error));
    TRY(astra_process_vol(ASTRA_OP_ADD_PRODUCT, solver->volume, alpha, self->direction, 0, error));
    return astra_process_sino(ASTRA_OP_ADD_SCALED_PRODUCT, solver->residual, alpha, q, -1, error);
}

static astra_status cgls_step(astra_solver *solver, const astra_progress *progress,
                              astra_error *error) {
    cgls *self = (cgls *)solver;
    if (!solver->residual_is_current)
        TRY(solver_compute_residual(solver, solver->volume, PROGRESS_BETWEEN(progress, 0, 0),
                                    error));
    solver->residual_is_current = true;
    if (!self->direction_is_current)
        TRY(turn(self, PROGRESS_BETWEEN(progress, 0, 0.5), error));
    self->direction_is_current = true;
    TRY(advance(self, PROGRESS_BETWEEN(progress, 0.5, 1), error));
    self->direction_is_current = false;
    return solver_measure_residual(solver, error);
}

/* The residual is kept by recurrence, so computing it anew would change its last bits. */
static void cgls_list_state(astra_solver *solver, solver_state *state) {
    const cgls *self = (cgls *)solver;
    state_add_array(state, solver->residual);
    state_add_array(state, self->direction);
    state_add_array(state, self->gradient_norm);
}

static astra_status cgls_init(astra_solver *solver, astra_error *error) {
    cgls *self = (cgls *)solver;
    prior_term prior = {0};
    if (solver->options.regularization > 0)
        TRY(prior_term_init(solver, &prior, error));
    self->damping = prior.weights;
    TRY(solver_new_volume(solver, &self->gradient, error));
    TRY(solver_new_volume(solver, &self->direction, error));
    TRY(solver_new_stack(solver, ASTRA_SINOGRAM, solver->rows, &self->projected, error));
    astra_array **scalars[] = {&self->gradient_norm, &self->norm, &self->factor,
                               &self->direction_norm, &self->overlap};
    for (int i = 0; i < COUNT_OF(scalars); ++i)
        TRY(solver_new_scalars(solver, solver->parts, scalars[i], error));
    return ASTRA_OK;
}

const recon_method CGLS_METHOD = {.name = "CGLS",
                                  .size = sizeof(cgls),
                                  .features = TAKES_ITERATIONS | TAKES_REGULARIZATION,
                                  .prior = &TIKHONOV_PRIOR,
                                  .usual_passes = 30,
                                  .work = {2, 1},
                                  .state = {1, 1},
                                  .init = cgls_init,
                                  .step = cgls_step,
                                  .list_state = cgls_list_state};
