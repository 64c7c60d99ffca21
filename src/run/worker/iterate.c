/* A worker's work with a solver: the first guess, the iterations, and their checkpoints. */
#include "base/clock.h"
#include "recon/fbp/fbp.h"
#include "recon/solver/solver.h"
#include "run/worker/worker.h"

/* Unless told otherwise, iterates are saved this many seconds apart, and take at most this share of
 * the time. */
static const double SAVING_INTERVAL = 60, SAVING_SHARE = 0.05;

astra_solver_options worker_arrays(const slab_worker *self, slab_arrays *arrays) {
    astra_solver_options options = self->solver->options;
    arrays->volume = array_part(self->volume, 0, 0, self->held.count);
    arrays->sinogram = array_part(self->sinogram, 0, 0, count_of(self->rows));
    if (self->volume_mask) {
        arrays->volume_mask = array_part(self->volume_mask, 0, 0,
                                         min64(self->held.count, self->volume_mask->span.slices));
        options.volume_mask = &arrays->volume_mask;
    }
    options.prior_mask = self->prior_mask;
    if (self->sinogram_mask) {
        arrays->sinogram_mask = array_part(self->sinogram_mask, 0, 0, count_of(self->rows));
        options.sinogram_mask = &arrays->sinogram_mask;
    }
    return options;
}

static astra_status guess_by_fbp(const slab_worker *self, const astra_operator *op,
                                 const astra_array *sinogram, astra_array *volume,
                                 const astra_progress *progress, astra_error *error) {
    OWNED(astra_fbp_destroy) astra_fbp *fbp = NULL;
    astra_operator_options options = plan_options(self->problem, self->plan);
    if (options.projector == ASTRA_PROJECTOR_WARP)
        options.projector = ASTRA_PROJECTOR_DIRECT;
    TRY(astra_fbp_create(op->context, op->geometry, &op->grid, self->problem->request.filter,
                         &options, &fbp, error));
    return astra_fbp_run(fbp, sinogram, volume, NULL, progress, error);
}

static astra_status mask_guess(const slab_worker *self, astra_error *error) {
    slab_arrays part;
    const astra_solver_options options = worker_arrays(self, &part);
    return array_mask(&part.volume, options.volume_mask, error);
}

astra_status worker_guess(void *user, const astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, const astra_progress *progress, astra_error *error) {
    const slab_worker *self = user;
    const side_files *side = &self->problem->side;
    if (volume_is_open(&side->guess.stored)) {
        TRY(side_read_guess(side, &self->staging, self->held, volume, progress, error));
        return side->support ? mask_guess(self, error) : ASTRA_OK;
    }
    if (!starts_from_fbp(&self->problem->request))
        return astra_process_vol(ASTRA_OP_SET_SCALAR, volume, NULL, NULL, 0, error);
    TRY(guess_by_fbp(self, op, sinogram, volume, progress, error));
    return mask_guess(self, error);
}

static astra_status fetch_slabs(slab_worker *helper, row_choice slices, astra_array *volume,
                                const astra_progress *progress, astra_error *error) {
    const int64_t all = slices.count, most = helper->plan->cuts.slices;
    device *gpu = helper->staging.context->device;
    for (int64_t first = 0; first < all; first += most) {
        const int64_t count = min64(most, all - first);
        TRY(worker_load(helper, (row_choice){slices.first + first, count, 1}, progress, error));
        TRY(worker_solve(helper, NULL, progress, error));
        TRY(gpu->backend->copy(gpu, array_part(volume, 0, first, count).span,
                               worker_slices(helper, 0, count).span, error));
        TRY(astra_context_synchronize(helper->staging.context, error));
    }
    return ASTRA_OK;
}

/* A tiled run's arrays are on the host, where FDK would take longer than many iterations. So it
 * lends a GPU's memory to a worker for FDK, if that can do with so little. */
static astra_status guess_on_gpu(slab_worker *self, bool *has_guessed,
                                 const astra_progress *progress, astra_error *error) {
    const recon_problem analytic = problem_of_first_guess(self->problem);
    const gpu_set *all = &self->plan->budget.gpus;
    const plan_budget budget = {
        {1, 1, {all->indices[0]}, self->plan->cuts.tile_bytes, .capability = all->capability},
        self->plan->io_threads,
        INT64_MAX};
    slab_plan plan;
    *has_guessed = plan_make(&analytic, &budget, NULL, &plan, NULL) == ASTRA_OK;
    if (!*has_guessed)
        return ASTRA_OK;
    worker_release_operator(self);
    slab_worker helper;
    astra_status status =
        worker_init(&helper, (worker_terms){&analytic, &plan, &analytic.solver}, 0, error);
    if (status == ASTRA_OK)
        status = fetch_slabs(&helper, self->held, self->volume, progress, error);
    worker_release(&helper);
    TRY(status);
    TRY(worker_prepare(self, self->rows, error));
    return mask_guess(self, error);
}

astra_status worker_first_guess(slab_worker *self, const astra_progress *progress,
                                astra_error *error) {
    bool has_guessed = false;
    if (self->plan->cuts.tile_bytes > 0 && starts_from_fbp(&self->problem->request))
        TRY(guess_on_gpu(self, &has_guessed, progress, error));
    slab_arrays part;
    (void)worker_arrays(self, &part);
    return has_guessed
               ? ASTRA_OK
               : worker_guess(self, self->op, &part.sinogram, &part.volume, progress, error);
}

/* A run that cannot save its iterates may still finish, so it goes on. Gives the next time due. */
static astra_status save_iterate(slab_worker *self, slab_iterate state,
                                 const astra_progress *progress, double *due, astra_error *error) {
    const double started = clock_now();
    astra_error why;
    const astra_status status = iterate_save(state, progress, &why);
    const double now = clock_now();
    *due = now + or_else(self->problem->request.checkpoint_interval,
                         fmax(SAVING_INTERVAL, (now - started) / SAVING_SHARE));
    if (status == ASTRA_IO_FAILED)
        self->unsaved = why;
    return status == ASTRA_OK || status == ASTRA_IO_FAILED ? ASTRA_OK
                                                           : FAIL(error, status, "%s", why.message);
}

astra_range worker_own_rows(const slab_worker *self) {
    const int64_t first = self->slices.first - self->held.first;
    return self->problem->box.is_stack ? (astra_range){first, first + self->slices.count}
                                       : (astra_range){0, count_of(self->rows)};
}

static double own_residual_squared(const slab_worker *self, const astra_solver *solver) {
    double sum = 0;
    for (int64_t row = worker_own_rows(self).first; row < worker_own_rows(self).end; ++row)
        sum += solver->row_residuals[row];
    return sum;
}

static astra_status iterate(slab_worker *self, slab_iterate state, const astra_progress *progress,
                            astra_error *error) {
    const int64_t iterations = self->solver->iterations;
    if (state.folder)
        TRY(iterate_load(state, iterations, PROGRESS_BETWEEN(progress, 0, 0), error));
    const int64_t first = astra_solver_iterations(state.solver);
    self->resumed_iterations = max64(self->resumed_iterations, first);
    double due = clock_now() + or_else(self->problem->request.checkpoint_interval, SAVING_INTERVAL);
    for (int64_t i = first; i < iterations; ++i) {
        const double each = 1 / (double)(iterations - first), from = (double)(i - first) * each;
        double overdue = clock_now() - due; /* a team saves together */
        TRY(team_merge(self->staging.context, ASTRA_REDUCE_MAX, &overdue, error));
        if (state.folder && i > first && overdue >= 0 && !astra_solver_has_converged(state.solver))
            TRY(save_iterate(self, state, PROGRESS_BETWEEN(progress, from, from), &due, error));
        TRY(astra_solver_run(state.solver, 1, PROGRESS_BETWEEN(progress, from, from + each),
                             error));
        if (i + 1 == iterations)
            TRY(solver_settle_residuals(state.solver, PROGRESS_BETWEEN(progress, 1, 1), error));
        state.residuals_squared[i] = own_residual_squared(self, state.solver);
    }
    self->sums.longest_run = astra_solver_iterations(state.solver);
    self->sums.slabs_short_of_tolerance =
        self->solver->options.tolerance > 0 && !astra_solver_has_converged(state.solver);
    return ASTRA_OK;
}

/* It zeroes the masked rays, so it comes after the first guess, to which they would be streaks. */
static astra_status measure_data(slab_worker *self, slab_arrays *part, const astra_array *mask,
                                 astra_error *error) {
    TRY(array_mask(&part->sinogram, mask, error));
    const astra_range rows = worker_own_rows(self);
    const astra_array own = array_part(&part->sinogram, 0, rows.first, count_of(rows));
    double norm = 0;
    TRY(astra_reduce(ASTRA_REDUCE_NORM, &own, NULL, &norm, error));
    self->sums.data_squared = norm * norm;
    return ASTRA_OK;
}

astra_status worker_iterate(slab_worker *self, const char *folder, const astra_progress *progress,
                            astra_error *error) {
    slab_arrays part;
    const astra_solver_options options = worker_arrays(self, &part);
    if (!self->has_guess)
        TRY(worker_first_guess(self, PROGRESS_BETWEEN(progress, 0, 0), error));
    TRY(measure_data(self, &part, options.sinogram_mask, error));
    astra_context *context = self->staging.context;
    context->team = self->is_share ? self->team : NULL;
    OWNED(astra_solver_destroy) astra_solver *solver = NULL;
    astra_status status =
        astra_solver_create(self->op, &part.sinogram, &part.volume, &options, &solver, error);
    if (status == ASTRA_OK)
        status = iterate(self,
                         (slab_iterate){folder, range_of(self->slices), solver, &self->staging,
                                        self->sums.residuals_squared},
                         progress, error);
    context->team = NULL;
    return status;
}
