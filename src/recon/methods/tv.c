/* Least squares and total variation within bounds, by the stochastic primal-dual hybrid gradient
 * method of Chambolle, Ehrhardt, Richtarik and Schoenlieb. Each ray keeps a running residual, and
 * the volume keeps the backprojection of them all. A subset updates its own share of that, so the
 * steps are those of ordered subsets, but they end at the minimum and not in a cycle about it. */
#include "base/math/random.h"
#include "recon/methods/methods.h"
#include "recon/methods/tv_steps.h"
#include "recon/solver/sums.h"

#include <stdlib.h>

/* The rays' step; the voxels' is inversely as long. Shorter ones overshoot in the first passes. */
static const float RAY_STEP = 0.3F;

/* How far the steps exceed the bound of 1 that the convergence proof needs for independent draws.
 * Taking each subset once a pass was stable up to 2.5, and a single subset is up to 4/3. */
static const float BOLDNESS = 1.5F, LONE_BOLDNESS = 1.25F;

typedef struct tv {
    astra_solver base;
    astra_array *ray_duals, *gradient;
    astra_array *x;
    astra_array *change;     /* a slab of it */
    astra_array *last_slice; /* of the slab before, whose duals wait for the slice above it */
    astra_array *voxel_steps, *field_steps;
    prior_term prior;
    /* Where a cancel left the pass: the order of its subsets, and how far it came. */
    int64_t *order, turn, slice;
    bool has_moved_rays;
} tv;

static astra_status init(astra_solver *solver, astra_error *error) {
    tv *self = (tv *)solver;

    ALLOCATE(self->order, solver->subsets.count, error);
    TRY(solver_new_stack(solver, ASTRA_SINOGRAM, solver->rows, &self->ray_duals, error));
    TRY(solver_new_volume(solver, &self->gradient, error));
    TRY(prior_term_init(solver, &self->prior, error));
    TRY(solver_new_volume(solver, &self->x, error));
    const int64_t all = self->x->span.slices, slab = operator_slab_slices(solver->op, all);
    TRY(solver_new_stack(solver, ASTRA_VOLUME, slab, &self->change, error));
    if (slab < all)
        TRY(solver_new_stack(solver, ASTRA_VOLUME, 1, &self->last_slice, error));

    TRY(solver_new_scalars(solver, solver_slices_are_alike(solver) ? 1 : solver->parts,
                           &self->voxel_steps, error));
    return solver_new_scalars(solver, solver->parts, &self->field_steps, error);
}

/* The room for the slab that begins at `first`, of `all` slices. */
static astra_array slab_from(const tv *self, int64_t first, int64_t all) {
    return array_part(self->change, 0, 0, min64(self->change->span.slices, all - first));
}

/* No eigenvalue of a subset's A' W A is above the largest element of A' W A 1. */
static astra_status bound_curvature(tv *self, astra_array *bounds, astra_array *own_bounds,
                                    const astra_progress *progress, astra_error *error) {
    astra_solver *solver = &self->base;
    const bool alike = solver_slices_are_alike(solver);
    astra_array ones = array_part(self->x, 0, 0, alike ? 1 : self->x->span.slices);
    TRY(array_set_to_mask(&ones, solver->options.volume_mask, error));
    TRY(astra_process_vol(ASTRA_OP_SET_SCALAR, bounds, NULL, NULL,
                          least_sum(solver, ASTRA_VOLUME) * least_sum(solver, ASTRA_SINOGRAM),
                          error));
    for (int64_t i = 0; i < solver->subsets.count; ++i) {
        const subset *views = &solver->subsets.items[i];
        astra_array rays = solver_subset_room(solver, views, alike ? 1 : solver->rows);
        TRY(astra_operator_forward(views->op, &ones, &rays, NULL, progress, error));
        TRY(RUN_STEP_ON(solver->context, weigh, span_shape(rays.span), error,
                        solver_rays(solver, views, &rays)));
        for (int64_t first = 0; first < ones.span.slices; first += self->change->span.slices) {
            astra_array sums = slab_from(self, first, ones.span.slices);
            TRY(operator_adjoint_slab(views->op, &rays, first, &sums, progress, error));
            TRY(astra_reduce_into(ASTRA_REDUCE_MAX, &sums, NULL, own_bounds, error));
            TRY(astra_process_vol(ASTRA_OP_CLAMP_MIN, bounds, own_bounds, NULL, 0, error));
        }
    }
    /* Over several views the ripples even out. */
    const bool is_rough =
        sums_are_unsure(solver) && solver->op->geometry->views < 4 * solver->subsets.count;
    return is_rough ? astra_process_vol(ASTRA_OP_MULTIPLY_SCALAR, bounds, NULL, NULL, 2, error)
                    : ASTRA_OK;
}

/* The data limit the step at low frequencies and the prior at high ones, so each takes all that it
 * could alone. */
static astra_status prepare(astra_solver *solver, const astra_progress *progress,
                            astra_error *error) {
    tv *self = (tv *)solver;
    astra_array *inverse = self->voxel_steps,
                spare = array_part(self->field_steps, 0, 0, inverse->span.slices);
    const int64_t count = solver->subsets.count;
    TRY(bound_curvature(self, inverse, &spare, progress, error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY_SCALAR, inverse, NULL, NULL,
                          RAY_STEP * (float)count / (count > 1 ? BOLDNESS : LONE_BOLDNESS), error));
    TRY(astra_process_vol(ASTRA_OP_SET_QUOTIENT, self->field_steps, inverse, self->prior.weights, 0,
                          error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY_SCALAR, self->field_steps, NULL, NULL,
                          1 / (4 * slope_squared(self->prior.scale)), error));
    return astra_process_vol(ASTRA_OP_INVERT, inverse, NULL, NULL, 0, error);
}

/* Any fixed order rings at low frequencies, so each pass after the first shuffles it anew. */
static void shuffle(tv *self) {
    const int64_t count = self->base.subsets.count, pass = self->base.iterations;
    for (int64_t i = 0; i < count; ++i) {
        const int64_t other =
            pass ? (int64_t)(random_bits((uint64_t)(pass * count + i)) % (uint64_t)(i + 1)) : i;
        self->order[i] = self->order[other];
        self->order[other] = i;
    }
}

/* It leaves in `slab`, which holds the change in the gradient, the x that the prior's step is for.
 */
static astra_status move_voxels(const tv *self, astra_range slices, const astra_array *slab,
                                astra_error *error) {
    const astra_solver *solver = &self->base;
    voxel_limits limits = solver_limits(solver);
    limits.mask.data = limits.mask.data ? span_at(&limits.mask, slices.first, 0, 0) : NULL;
    if (self->prior.duals)
        TRY(prior_fetch_neighbour(solver, &self->prior, self->prior.duals->span, false, error));
    return RUN_STEP_ON(solver->context, descend, span_shape(slab->span), error,
                       {array_part(self->x, 0, slices.first, count_of(slices)).span,
                        array_part(self->gradient, 0, slices.first, count_of(slices)).span,
                        slab->span, array_repeating(self->voxel_steps),
                        array_repeating(self->prior.weights), (float)solver->subsets.count,
                        prior_duals(&self->prior, slices), limits});
}

/* The duals lag a slice behind the voxels: those of a slab's last slice need the next slab's first,
 * whose own step must still find them as they were. */
static astra_status move_duals(const tv *self, astra_range slices, const astra_array *slab,
                               astra_error *error) {
    const astra_solver *solver = &self->base;
    const prior_term *prior = &self->prior;
    const span steps = array_repeating(self->field_steps);
    const bool is_last = slices.end == self->x->span.slices;
    if (slices.first > 0)
        TRY(solver->prior->proximal(solver, prior, (astra_range){slices.first - 1, slices.first},
                                    self->last_slice->span, slab->span, steps, error));
    TRY(prior_fetch_neighbour(solver, prior, slab->span, true, error));
    slices.end -= !is_last;
    if (count_of(slices) > 0)
        TRY(solver->prior->proximal(solver, prior, slices, slab->span,
                                    span_or_none(prior->neighbours[1]), steps, error));
    if (is_last)
        return ASTRA_OK;
    const astra_array last = array_part(slab, 0, count_of(slices), 1);
    return astra_array_copy(self->last_slice, &last, error);
}

static astra_status take_turn(tv *self, const astra_progress *progress, astra_error *error) {
    astra_solver *solver = &self->base;
    const subset *views = &solver->subsets.items[self->order[self->turn]];
    astra_array rays = solver_subset_room(solver, views, solver->rows);
    if (!self->has_moved_rays) {
        TRY(solver_project_subset(solver, views, self->turn, self->x, &rays, progress, error));
        TRY(solver_take_offsets(solver, views, &rays, true, error));
        TRY(RUN_STEP_ON(
            solver->context, relax, span_shape(rays.span), error,
            {solver_rays(solver, views, &rays), self->ray_duals->span, RAY_STEP / (1 + RAY_STEP)}));
        TRY(solver_take_offsets(solver, views, &rays, false, error));
    }
    self->has_moved_rays = true;
    const astra_progress *back = PROGRESS_OF_TURN(solver, progress, self->turn, true);
    const int64_t all = self->x->span.slices;
    while (self->slice < all) {
        astra_array slab = slab_from(self, self->slice, all);
        const astra_range slices = {self->slice, self->slice + slab.span.slices};
        TRY(operator_adjoint_slab(views->op, &rays, slices.first, &slab,
                                  PROGRESS_BETWEEN(back, (double)slices.first / (double)all,
                                                   (double)slices.end / (double)all),
                                  error));
        TRY(move_voxels(self, slices, &slab, error));
        if (self->prior.duals)
            TRY(move_duals(self, slices, &slab, error));
        self->slice = slices.end;
    }
    self->slice = 0;
    self->has_moved_rays = false;
    return ASTRA_OK;
}

static astra_status step(astra_solver *solver, const astra_progress *progress, astra_error *error) {
    tv *self = (tv *)solver;
    if (self->turn == 0 && !self->has_moved_rays) {
        shuffle(self);
        TRY(astra_array_copy(self->x, solver->volume, error));
    }
    for (; self->turn < solver->subsets.count; ++self->turn)
        TRY(take_turn(self, progress, error));
    TRY(solver_accept(solver, self->x, PROGRESS_BETWEEN(progress, subsets_share(solver), 1),
                      error));
    self->turn = 0;
    return ASTRA_OK;
}

static void list_state(astra_solver *solver, solver_state *state) {
    const tv *self = (tv *)solver;
    state_add_array(state, self->ray_duals);
    state_add_array(state, self->gradient);
    state_add_array(state, self->prior.duals);
}

static void release(astra_solver *solver) {
    free(((tv *)solver)->order);
}

const recon_method TV_METHOD = {.name = "TV",
                                .size = sizeof(tv),
                                .features = TAKES_ITERATIONS | TAKES_BOUNDS | TAKES_SUBSETS |
                                            TAKES_REGULARIZATION | TAKES_PRIOR_DIMENSIONS |
                                            TAKES_PHOTON_WEIGHTS | TAKES_OFFSETS,
                                .prior = &TOTAL_VARIATION_PRIOR,
                                .is_regularized = true,
                                .usual_subsets = 16,
                                .usual_steps = 240,
                                .usual_passes = 30,
                                .dense_passes = 17,
                                .slow_passes = 4, /* while the rays' residuals build up */
                                .work = {2, 1},
                                .works_in_slabs = true,
                                .state = {1, 1},
                                .init = init,
                                .prepare = prepare,
                                .step = step,
                                .list_state = list_state,
                                .release = release};
