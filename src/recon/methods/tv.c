/* Least squares and total variation within bounds, by the stochastic primal-dual hybrid gradient
 * method of Chambolle, Ehrhardt, Richtarik and Schoenlieb. Each ray keeps a running residual, and
 * the volume keeps the backprojection of them all. A subset updates its own share of that, so the
 * steps are those of ordered subsets, but they end at the minimum and not in a cycle about it.
 *
 * Ordered subsets with momentum circle 1 to 3% away. On simulated scans this needed a fifth of
 * FISTA's passes, and under half of L-BFGS's. */
#include "recon/methods/tv.h"

#include "base/math/random.h"
#include "recon/methods/tv_steps.h"
#include "recon/solver/sums.h"

#include <stdlib.h>

/* The rays' step; the voxels' is inversely as long. Shorter ones overshoot in the first passes. */
static const float RAY_STEP = 0.3F;

/* How far the steps exceed the bound of 1 that the convergence proof needs for independent draws.
 * Taking each subset once a pass was stable up to 2.5, and a single subset is up to 4/3. */
static const float BOLDNESS = 1.5F, LONE_BOLDNESS = 1.25F;

/* The prior in time is Huber's, on the distance from the first guess. At a weight of 1, the guess
 * counts as much as the data do at as many cycles across the view as there are views, which is
 * about the finest that they show without streaks. Its pull is bounded by a few times the spatial
 * prior's, so that what has moved is let go. */
static astra_status keep_guess(tv *self, astra_error *error) {
    astra_solver *solver = &self->base;
    TRY(solver_new_volume(solver, &self->guess, error));
    TRY(astra_array_copy(self->guess, solver->volume, error));
    TRY(solver_new_scalars(solver, 1, &self->guess_weight, error));
    return astra_process_vol(ASTRA_OP_SET_SCALAR, self->guess_weight, NULL, NULL,
                             (float)(solver->options.time_regularization * prior_of_time(solver)),
                             error);
}

astra_status tv_init(astra_solver *solver, astra_error *error) {
    tv *self = (tv *)solver;

    ALLOCATE(self->order, solver->subsets.count, error);
    TRY(solver_new_stack(solver, ASTRA_SINOGRAM, solver->rows, &self->ray_duals, error));
    TRY(solver_new_volume(solver, &self->gradient, error));
    TRY(prior_term_init(solver, &self->prior, error));
    TRY(solver_new_volume(solver, &self->x, error));
    if (solver->options.time_regularization > 0)
        TRY(keep_guess(self, error));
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
astra_status tv_prepare(astra_solver *solver, const astra_progress *progress, astra_error *error) {
    tv *self = (tv *)solver;
    astra_array *inverse = self->voxel_steps,
                spare = array_part(self->field_steps, 0, 0, inverse->span.slices);
    const int64_t count = solver->subsets.count;
    TRY(bound_curvature(self, inverse, &spare, progress, error));
    TRY(astra_process_vol(ASTRA_OP_MULTIPLY_SCALAR, inverse, NULL, NULL,
                          RAY_STEP * (float)count / (count > 1 ? BOLDNESS : LONE_BOLDNESS), error));
    if (solver->options.proximal) {
        double most = 0;
        TRY(astra_reduce(ASTRA_REDUCE_MAX, inverse, NULL, &most, error));
        TRY(astra_process_vol(ASTRA_OP_SET_SCALAR, inverse, NULL, NULL, (float)most, error));
        self->voxel_step = most > 0 ? (float)(1 / most) : 0;
    }
    if (!self->prior.duals)
        return astra_process_vol(ASTRA_OP_INVERT, inverse, NULL, NULL, 0, error);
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
    limits.mask = span_from(limits.mask, slices.first);
    if (self->prior.duals)
        TRY(prior_fetch_neighbour(solver, &self->prior, self->prior.duals->span, false, error));
    return RUN_STEP_ON(solver->context, descend, span_shape(slab->span), error,
                       {array_part(self->x, 0, slices.first, count_of(slices)).span,
                        array_part(self->gradient, 0, slices.first, count_of(slices)).span,
                        slab->span, array_repeating(self->voxel_steps),
                        array_repeating(self->prior.weights), (float)solver->subsets.count,
                        prior_duals(&self->prior, slices), limits});
}

/* The priors that have no duals. */
static astra_status move_further(const tv *self, astra_range slices, const astra_array *slab,
                                 astra_error *error) {
    const astra_solver *solver = &self->base;
    moved_voxels moved = {slices,
                          {array_part(self->x, 0, slices.first, count_of(slices)).span, slab->span,
                           array_repeating(self->voxel_steps), array_repeating(self->prior.weights),
                           solver_limits(solver)},
                          self->voxel_step};
    moved.move.limits.mask = span_from(moved.move.limits.mask, slices.first);
    if (self->move)
        TRY(self->move(self, moved, error));
    if (solver->prior->move)
        TRY(solver->prior->move(solver, &self->prior, moved, error));
    if (!self->guess)
        return ASTRA_OK;
    moved.move.weights = array_repeating(self->guess_weight);
    return RUN_STEP_ON(solver->context, pull, span_shape(slab->span), error,
                       {moved.move, span_from(self->guess->span, slices.first),
                        array_repeating(self->prior.duals ? self->prior.weights : NULL)});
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
        if (solver->prior->begin_turn)
            TRY(solver->prior->begin_turn(solver, &self->prior, array_repeating(self->field_steps),
                                          error));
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
        self->slice = slices.end;
        TRY(move_further(self, slices, &slab, error));
        if (self->prior.duals)
            TRY(move_duals(self, slices, &slab, error));
    }
    self->slice = 0;
    self->has_moved_rays = false;
    return ASTRA_OK;
}

astra_status tv_pass(tv *self, const astra_array *start, const astra_progress *progress,
                     astra_error *error) {
    const astra_solver *solver = &self->base;
    if (!self->has_begun) {
        shuffle(self);
        TRY(astra_array_copy(self->x, start, error));
        if (solver->prior->begin_pass)
            TRY(solver->prior->begin_pass(solver, &self->prior, self->x, error));
    }
    self->has_begun = true;
    for (; self->turn < solver->subsets.count; ++self->turn)
        TRY(take_turn(self, progress, error));
    return ASTRA_OK;
}

astra_status tv_accept(tv *self, const astra_progress *progress, astra_error *error) {
    TRY(solver_accept(&self->base, self->x,
                      PROGRESS_BETWEEN(progress, subsets_share(&self->base), 1), error));
    self->turn = 0;
    self->has_begun = false;
    return ASTRA_OK;
}

static astra_status step(astra_solver *solver, const astra_progress *progress, astra_error *error) {
    TRY(tv_pass((tv *)solver, solver->volume, progress, error));
    return tv_accept((tv *)solver, progress, error);
}

void tv_list_state(astra_solver *solver, solver_state *state) {
    const tv *self = (tv *)solver;
    state_add_array(state, self->ray_duals);
    state_add_array(state, self->gradient);
    state_add_array(state, self->prior.duals);
    state_add_array(state, self->prior.fields);
}

void tv_release(astra_solver *solver) {
    free(((tv *)solver)->order);
}

const recon_method TV_METHOD = {.name = "TV",
                                .size = sizeof(tv),
                                .features = TV_FEATURES | TAKES_BOUNDS,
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
                                .init = tv_init,
                                .prepare = tv_prepare,
                                .step = step,
                                .list_state = tv_list_state,
                                .release = tv_release};
