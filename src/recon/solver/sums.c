#include "recon/solver/sums.h"

/* No row or column sum counts as less than this share of the largest. A ray that only grazes a
 * corner would otherwise get a weight without bound, and pour its noise into one voxel. Smaller
 * weights keep the steps convergent. */
static const float SUM_FLOOR = 1e-3F;
/* Some kernels' weights ripple past the edge of a shadow, where they add up to about 0
 * though none is 0. So its floor is higher. */
static const float RIPPLING_FLOOR = 0.05F;

static bool has_slices(const astra_array *mask) {
    return mask && mask->span.slices > 1;
}

bool solver_slices_are_alike(const astra_solver *solver) {
    const astra_solver_options *o = &solver->options;
    return astra_operator_is_stack(solver->op) && !has_slices(o->volume_mask) &&
           !has_slices(o->sinogram_mask) && !o->photon_weights;
}

astra_status sums_init(inverse_sums *made, astra_solver *solver, bool with_rays,
                       astra_error *error) {
    const bool alike = solver_slices_are_alike(solver);
    TRY(solver_new_stack(solver, ASTRA_VOLUME, alike ? 1 : solver->volume->span.slices,
                         &made->of_voxels, error));
    if (with_rays)
        TRY(solver_new_stack(solver, ASTRA_SINOGRAM, alike ? 1 : solver->rows, &made->of_rays,
                             error));
    return solver_new_scalars(solver, alike ? 1 : solver->parts, &made->floors, error);
}

bool sums_are_unsure(const astra_solver *solver) {
    return kernel_ripples(astra_operator_kernel(solver->op)) && solver->options.volume_mask &&
           solver->options.sinogram_mask;
}

float least_sum(const astra_solver *solver, astra_array_kind of) {
    const astra_operator *op = solver->op;
    const astra_grid *g = &op->grid;
    if (!kernel_ripples(astra_operator_kernel(op)))
        return 0;
    const double weights = sums_are_unsure(solver) ? 2 : 0.5, of_ray = fmin(g->voxel_x, g->voxel_y),
                 of_view =
                     g->voxel_x * g->voxel_y / op->geometry->pixel_width *
                     (astra_operator_is_stack(op) ? 1 : g->voxel_z / op->geometry->pixel_height);
    return (float)(weights * (of == ASTRA_SINOGRAM ? of_ray : of_view));
}

static astra_status invert(const astra_solver *solver, astra_array *sums, const astra_array *mask,
                           astra_array *floors, astra_error *error) {
    const float least = least_sum(solver, sums->kind);
    TRY(astra_reduce_into(ASTRA_REDUCE_MAX, sums, NULL, floors, error));
    TRY(array_process(ASTRA_OP_MULTIPLY_SCALAR, floors, NULL, NULL,
                      least > 0 ? RIPPLING_FLOOR : SUM_FLOOR, error));
    TRY(array_process(ASTRA_OP_CLAMP_MIN_SCALAR, floors, NULL, NULL, least, error));
    TRY(array_process(ASTRA_OP_CLAMP_MIN, sums, floors, NULL, 0, error));
    TRY(array_process(ASTRA_OP_INVERT, sums, NULL, NULL, 0, error));
    return array_mask(sums, mask, error);
}

astra_status sums_of_voxels(const inverse_sums *self, astra_solver *solver, astra_range subsets,
                            astra_array *scratch, const astra_progress *progress,
                            astra_error *error) {
    const int64_t rows = solver_slices_are_alike(solver) ? 1 : solver->rows;
    for (int64_t i = subsets.first; i < subsets.end; ++i) {
        const subset *views = &solver->subsets.items[i];
        astra_array ones = solver_subset_room(solver, views, rows),
                    own = array_part(i == subsets.first ? self->of_voxels : scratch, 0, 0,
                                     self->of_voxels->span.slices);
        TRY(astra_process_sino(ASTRA_OP_SET_SCALAR, &ones, NULL, NULL, 1, error));
        if (solver->options.sinogram_mask)
            TRY(RUN_STEP_ON(solver->context, weigh, span_shape(ones.span), error,
                            solver_rays(solver, views, &ones)));
        TRY(astra_operator_adjoint(views->op, &ones, &own, NULL, progress, error));
        if (i > subsets.first)
            TRY(astra_process_vol(ASTRA_OP_CLAMP_MIN, self->of_voxels, &own, NULL, 0, error));
    }
    return invert(solver, self->of_voxels, solver->options.volume_mask, self->floors, error);
}

astra_status sums_of_rays(const inverse_sums *self, astra_solver *solver, astra_array *scratch,
                          const astra_progress *progress, astra_error *error) {
    astra_array ones = array_part(scratch, 0, 0, self->of_voxels->span.slices);
    TRY(array_set_to_mask(&ones, solver->options.volume_mask, error));
    TRY(astra_operator_forward(solver->op, &ones, self->of_rays, NULL, progress, error));
    return invert(solver, self->of_rays, solver->options.sinogram_mask, self->floors, error);
}
