#include "core/core.h"
#include "recon/solver.h"

#include <math.h>

/* No row or column sum counts as less than this share of the largest. A ray that only
 * grazes a corner would otherwise get a weight without bound, and pour its noise into one voxel.
 * Smaller weights keep SIRT convergent. */
static const float SUM_FLOOR = 1e-3F;

typedef struct sirt {
    astra_solver base;
    astra_sirt_options options;
    astra_array *ray_weights, *voxel_weights; /* one slice, where all have the same */
    astra_array *floors, *next;
    bool has_weights; /* the first step makes them, where a cancel can be heard */
} sirt;

astra_sirt_options astra_sirt_defaults(void) {
    return (astra_sirt_options){.relaxation = 1, .min = -INFINITY, .max = INFINITY};
}

typedef astra_status process_function(astra_op op, astra_array *x, const astra_array *a,
                                      const astra_array *b, float s, astra_error *error);

static astra_status set_to_mask(process_function *process, astra_array *x, const astra_array *mask,
                                astra_error *error) {
    return process(mask ? ASTRA_OP_SET : ASTRA_OP_SET_SCALAR, x, mask, NULL, 1, error);
}

static astra_status invert_sums(process_function *process, astra_array *sums,
                                const astra_array *mask, astra_array *floors, astra_error *error) {
    TRY(astra_reduce_into(ASTRA_REDUCE_MAX, sums, NULL, floors, error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY_SCALAR, floors, NULL, NULL, SUM_FLOOR, error));
    TRY(process(ASTRA_OP_CLAMP_MIN, sums, floors, NULL, 0, error));
    TRY(process(ASTRA_OP_INVERT, sums, NULL, NULL, 0, error));
    return mask ? process(ASTRA_OP_MULTIPLY, sums, mask, NULL, 0, error) : ASTRA_OK;
}

/* `ones` is scratch space in the shape of the voxel weights. */
static astra_status compute_weights(const sirt *self, astra_array *ones,
                                    const astra_progress *progress, astra_error *error) {
    const astra_array *ray_mask = self->options.sinogram_mask,
                      *voxel_mask = self->options.volume_mask;
    astra_operator *op = self->base.op;
    astra_array *floors = self->floors;
    TRY(set_to_mask(astra_process_sino, self->ray_weights, ray_mask, error));
    TRY(astra_operator_adjoint(op, self->ray_weights, self->voxel_weights, NULL, progress, error));
    TRY(invert_sums(astra_process_vol, self->voxel_weights, voxel_mask, floors, error));

    TRY(set_to_mask(astra_process_vol, ones, voxel_mask, error));
    TRY(astra_operator_forward(op, ones, self->ray_weights, NULL, progress, error));
    return invert_sums(astra_process_sino, self->ray_weights, ray_mask, floors, error);
}

static astra_status make_weights(sirt *self, const astra_progress *progress, astra_error *error) {
    astra_array *ones = NULL;
    TRY(astra_array_slices(self->next, 0, astra_array_shape(self->voxel_weights).slices, &ones,
                           error));
    const astra_status status = compute_weights(self, ones, progress, error);
    astra_array_destroy(ones);
    self->has_weights = status == ASTRA_OK;
    return status;
}

static astra_status sirt_step(astra_solver *solver, const astra_progress *progress,
                              astra_error *error) {
    sirt *self = (sirt *)solver;
    const astra_store update = {self->options.relaxation, self->options.min, self->options.max,
                                self->voxel_weights, solver->volume};
    progress_stage stage;
    if (!self->has_weights)
        TRY(make_weights(self, progress_between(&stage, progress, 0, 0), error));
    solver->residual_is_current = false;
    TRY(astra_process_sino(ASTRA_OP_MULTIPLY, solver->residual, self->ray_weights, NULL, 0, error));
    TRY(astra_operator_adjoint(solver->op, solver->residual, self->next, &update,
                               progress_between(&stage, progress, 0, 0.5), error));
    TRY(solver_compute_residual(solver, self->next, progress_between(&stage, progress, 0.5, 1),
                                error));
    TRY(astra_array_copy(solver->volume, self->next, error));
    solver->residual_is_current = true;
    return ASTRA_OK;
}

static bool has_slices(const astra_array *mask) {
    return mask && astra_array_shape(mask).slices > 1;
}

static astra_status sirt_init(astra_solver *solver, const void *options, astra_error *error) {
    sirt *self = (sirt *)solver;
    self->options = options ? *(const astra_sirt_options *)options : astra_sirt_defaults();
    const astra_sirt_options *o = &self->options;
    REQUIRE(o->relaxation > 0 && o->relaxation < 2, error,
            "the relaxation is %g; SIRT converges only above 0 and below 2", o->relaxation);
    REQUIRE(o->min <= o->max, error, "the lower bound (%g) must not exceed the upper (%g)", o->min,
            o->max);
    TRY(array_check_operand(o->volume_mask, solver->volume, "the volume mask", error));
    TRY(array_check_operand(o->sinogram_mask, solver->data, "the sinogram mask", error));
    solver->data_mask = o->sinogram_mask;

    const int64_t slices = astra_array_shape(solver->volume).slices;
    const int64_t rows = astra_array_shape(solver->data).slices;
    const bool alike = astra_operator_is_stack(solver->op) && !has_slices(o->volume_mask) &&
                       !has_slices(o->sinogram_mask);
    TRY(solver_new_stack(solver, ASTRA_VOLUME, slices, &self->next, error));
    TRY(solver_new_stack(solver, ASTRA_VOLUME, alike ? 1 : slices, &self->voxel_weights, error));
    TRY(solver_new_stack(solver, ASTRA_SINOGRAM, alike ? 1 : rows, &self->ray_weights, error));
    return solver_new_scalars(solver, alike ? 1 : slices, &self->floors, error);
}

astra_status astra_sirt_create(astra_operator *op, const astra_array *sinogram, astra_array *volume,
                               const astra_sirt_options *options, astra_solver **solver,
                               astra_error *error) {
    static const solver_method METHOD = {sizeof(sirt), sirt_init, sirt_step};
    return solver_create(&METHOD, options, op, sinogram, volume, solver, error);
}
