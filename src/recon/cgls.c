/* Every scalar is an array that stays on the device, with one value for each slice of a stack. They
 * hold norms, not their squares, which in float would underflow for lengths in metres. Division is
 * guarded, so a slice that has converged, or has no data, stands still. */
#include "recon/solver.h"

typedef struct cgls {
    astra_solver base;
    astra_array *gradient, *direction, *projected;
    astra_array *gradient_norm, *norm, *factor;
    bool direction_is_current;
} cgls;

/* s = A' r;  p = s + (|s| / |last s|)^2 p */
static astra_status turn(cgls *self, const astra_progress *progress, astra_error *error) {
    astra_operator *op = self->base.op;
    astra_array *beta = self->factor;
    TRY(astra_operator_adjoint(op, self->base.residual, self->gradient, NULL, progress, error));
    TRY(astra_reduce_into(ASTRA_REDUCE_NORM, self->gradient, NULL, self->norm, error));
    TRY(astra_process_vol(ASTRA_OP_SET_QUOTIENT, beta, self->norm, self->gradient_norm, 0, error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY, beta, beta, NULL, 0, error));
    TRY(astra_process_vol(ASTRA_OP_SET, self->gradient_norm, self->norm, NULL, 0, error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY_AND_ADD, self->direction, beta, self->gradient, 0,
                          error));
    return astra_operator_round(op, self->direction, error);
}

/* q = A p;  alpha = <r, q> / |q|^2;  x += alpha p;  r -= alpha q
 *
 * The textbook's numerator, |s|^2, is the same in exact arithmetic. This one is the true minimum
 * along p, so the residual cannot rise even when rounding has spoilt the direction. */
static astra_status advance(cgls *self, const astra_progress *progress, astra_error *error) {
    astra_solver *solver = &self->base;
    astra_array *alpha = self->factor, *q = self->projected;
    TRY(astra_operator_forward(solver->op, self->direction, q, NULL, progress, error));
    TRY(astra_reduce_into(ASTRA_REDUCE_DOT, solver->residual, q, alpha, error));
    TRY(astra_reduce_into(ASTRA_REDUCE_NORM, q, NULL, self->norm, error));
    TRY(astra_process_vol(ASTRA_OP_DIVIDE, alpha, self->norm, NULL, 0, error));
    TRY(astra_process_vol(ASTRA_OP_DIVIDE, alpha, self->norm, NULL, 0, error));
    TRY(astra_process_vol(ASTRA_OP_ADD_PRODUCT, solver->volume, alpha, self->direction, 0, error));
    return astra_process_sino(ASTRA_OP_ADD_SCALED_PRODUCT, solver->residual, alpha, q, -1, error);
}

static astra_status cgls_step(astra_solver *solver, const astra_progress *progress,
                              astra_error *error) {
    cgls *self = (cgls *)solver;
    progress_stage stage;
    if (!self->direction_is_current)
        TRY(turn(self, progress_between(&stage, progress, 0, 0.5), error));
    self->direction_is_current = true;
    TRY(advance(self, progress_between(&stage, progress, 0.5, 1), error));
    self->direction_is_current = false;
    return ASTRA_OK;
}

/* The residual is kept by recurrence, so computing it anew would change its last bits. */
static int cgls_list_state(astra_solver *solver, astra_array **arrays) {
    const cgls *self = (cgls *)solver;
    arrays[0] = solver->residual;
    arrays[1] = self->direction;
    arrays[2] = self->gradient_norm;
    return 3;
}

static astra_status cgls_init(astra_solver *solver, const void *options, astra_error *error) {
    cgls *self = (cgls *)solver;
    const int64_t slices = astra_array_shape(solver->volume).slices,
                  rows = astra_array_shape(solver->data).slices;
    TRY(solver_new_stack(solver, ASTRA_VOLUME, slices, &self->gradient, error));
    TRY(solver_new_stack(solver, ASTRA_VOLUME, slices, &self->direction, error));
    TRY(solver_new_stack(solver, ASTRA_SINOGRAM, rows, &self->projected, error));
    TRY(solver_new_scalars(solver, slices, &self->gradient_norm, error));
    TRY(solver_new_scalars(solver, slices, &self->norm, error));
    return solver_new_scalars(solver, slices, &self->factor, error);
}

astra_status astra_cgls_create(astra_operator *op, const astra_array *sinogram, astra_array *volume,
                               astra_solver **solver, astra_error *error) {
    static const solver_method METHOD = {sizeof(cgls), cgls_init, cgls_step, cgls_list_state};
    return solver_create(&METHOD, NULL, op, sinogram, volume, solver, error);
}
