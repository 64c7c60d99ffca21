#include "recon/solver.h"

#include "core/core.h"

#include <math.h>
#include <stdlib.h>

static astra_status new_work_array(astra_solver *self, astra_array_kind kind, astra_shape shape,
                                   astra_array **array, astra_error *error) {
    if (self->work_count == MAX_WORK_ARRAYS)
        return FAIL(error, ASTRA_UNSUPPORTED, "a solver holds at most %d arrays", MAX_WORK_ARRAYS);
    TRY(astra_array_create(self->op->context, kind, shape, array, error));
    self->work[self->work_count++] = *array;
    return ASTRA_OK;
}

astra_status solver_new_stack(astra_solver *self, astra_array_kind kind, int64_t slices,
                              astra_array **array, astra_error *error) {
    astra_shape shape = astra_operator_shape(self->op, kind);
    shape.slices = slices;
    return new_work_array(self, kind, shape, array, error);
}

astra_status solver_new_scalars(astra_solver *self, int64_t slices, astra_array **array,
                                astra_error *error) {
    const int64_t count = astra_operator_is_stack(self->op) ? slices : 1;
    return new_work_array(self, ASTRA_VOLUME, (astra_shape){count, 1, 1}, array, error);
}

astra_status solver_create(const solver_method *method, const void *options, astra_operator *op,
                           const astra_array *sinogram, astra_array *volume, astra_solver **solver,
                           astra_error *error) {
    REQUIRE_GIVEN(solver, error);
    *solver = NULL;
    TRY(operator_check_pair(op, volume, sinogram, error));
    astra_solver *made = host_allocate(1, (int64_t)method->size, error);
    if (!made)
        return ASTRA_OUT_OF_MEMORY;
    *made = (astra_solver){
        .method = method, .op = op, .data = sinogram, .volume = volume, .residual_norm = NAN};
    astra_status status = solver_new_stack(made, ASTRA_SINOGRAM, astra_array_shape(sinogram).slices,
                                           &made->residual, error);
    if (status == ASTRA_OK)
        status = method->init(made, options, error);
    if (status == ASTRA_OK)
        *solver = made;
    else
        astra_solver_destroy(made);
    return status;
}

void astra_solver_destroy(astra_solver *solver) {
    for (int i = 0; solver && i < solver->work_count; ++i)
        astra_array_destroy(solver->work[i]);
    free(solver);
}

int solver_list_state(astra_solver *self, astra_array *arrays[MAX_WORK_ARRAYS]) {
    arrays[0] = self->volume;
    return 1 + (self->method->list_state ? self->method->list_state(self, arrays + 1) : 0);
}

void solver_resume(astra_solver *self, int64_t iterations) {
    astra_array *arrays[MAX_WORK_ARRAYS];
    const int count = solver_list_state(self, arrays);
    for (int i = 0; i < count; ++i)
        self->residual_is_current |= arrays[i] == self->residual;
    self->iterations = iterations;
}

astra_status solver_compute_residual(astra_solver *self, const astra_array *x,
                                     const astra_progress *progress, astra_error *error) {
    /* The usual first guess is zero, which is not worth a projection. */
    double peak = 1;
    if (self->iterations == 0)
        TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, x, NULL, &peak, error));
    astra_store difference = astra_store_plain();
    difference.scale = -1;
    difference.addend = self->data;
    if (peak == 0)
        TRY(astra_array_copy(self->residual, self->data, error));
    else
        TRY(astra_operator_forward(self->op, x, self->residual, &difference, progress, error));
    if (self->data_mask)
        TRY(astra_process_sino(ASTRA_OP_MULTIPLY, self->residual, self->data_mask, NULL, 0, error));
    return ASTRA_OK;
}

astra_status astra_solver_run(astra_solver *solver, int64_t iterations,
                              const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(solver, error);
    REQUIRE(iterations >= 0, error, "cannot run %" PRId64 " iterations", iterations);
    for (int64_t i = 0; i < iterations; ++i) {
        const double from = (double)i / (double)iterations,
                     to = (double)(i + 1) / (double)iterations;
        progress_stage stage;
        if (!solver->residual_is_current)
            TRY(solver_compute_residual(solver, solver->volume,
                                        progress_between(&stage, progress, from, from), error));
        solver->residual_is_current = true;
        TRY(solver->method->step(solver, progress_between(&stage, progress, from, to), error));
        ++solver->iterations;
        TRY(astra_reduce(ASTRA_REDUCE_NORM, solver->residual, NULL, &solver->residual_norm, error));
        TRY(progress_report(progress, to, error));
    }
    return ASTRA_OK;
}

int64_t astra_solver_iterations(const astra_solver *solver) {
    return solver->iterations;
}

double astra_solver_residual(const astra_solver *solver) {
    return solver->residual_norm;
}
