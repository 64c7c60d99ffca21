#include "run/worker/worker.h"

#include <stdlib.h>

/* An operator_maker, whose `user` is the worker. */
static astra_status create_operator(void *user, const astra_geometry *geometry,
                                    const astra_grid *grid, astra_operator **op,
                                    astra_error *error) {
    const slab_worker *self = user;
    astra_context *context = self->staging.context;
    const astra_operator_options options = plan_options(self->problem, self->plan);
    const gpu_set *gpus = &self->plan->budget.gpus;
    if (self->plan->cuts.tile_bytes == 0)
        return astra_operator_create(context, geometry, grid, &options, op, error);
    astra_context_options devices[ASTRA_MOST_CARDS];
    for (int place = 0; place < gpus->count; ++place)
        devices[place] = gpus_place(gpus, place, self->plan->io_threads);
    const astra_tiling tiling = {devices, gpus->count, self->plan->cuts.tile_bytes};
    return astra_operator_create_tiled(context, geometry, grid, &options, &tiling, op, error);
}

void worker_release_operator(slab_worker *self) {
    if (self->direct.destroy)
        self->direct.destroy(self->direct.state);
    astra_operator_destroy(self->op);
    self->direct = (direct_solver){0};
    self->op = NULL;
}

/* One operator serves every slab of a stack. */
astra_status worker_prepare(slab_worker *self, astra_range rows, astra_error *error) {
    const astra_range slices = range_of(self->held);
    if ((self->direct.run || self->op) &&
        (self->problem->box.is_stack || (!memcmp(&slices, &self->prepared_slices, sizeof slices) &&
                                         !memcmp(&rows, &self->prepared_rows, sizeof rows))))
        return ASTRA_OK;
    if (!self->problem->method->create)
        worker_release_operator(self);
    self->prepared_slices = slices;
    self->prepared_rows = rows;
    const recon_problem *problem = self->problem;
    const astra_range solved = self->is_share ? problem_slices(problem) : slices;
    if (self->is_share)
        TRY(problem_rows(problem, solved, &rows, error));
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(problem, solved, rows, &geometry, &grid, error));
    if (self->is_share)
        return operator_create_shared(self->staging.context, geometry, &grid, self->team->rank,
                                      self->team->size, create_operator, self, &self->op, error);
    if (!problem->method->create)
        return create_operator(self, geometry, &grid, &self->op, error);
    const astra_operator_options options = plan_options(problem, self->plan);
    return problem->method->create(self->staging.context, geometry, &grid, problem->request.filter,
                                   &options, &self->direct, error);
}

/* The slab's rows come in even bands. */
static int64_t count_bands(const slab_worker *self) {
    return ceil_div(count_of(self->rows), self->plan->cuts.band_rows);
}

static astra_range band_at(const slab_worker *self, int64_t index) {
    const int64_t rows = count_of(self->rows), bands = count_bands(self);
    return (astra_range){self->rows.first + rows * index / bands,
                         self->rows.first + rows * (index + 1) / bands};
}

static astra_status create_mask(astra_context *context, astra_array_kind kind, astra_shape shape,
                                astra_array **mask, astra_error *error) {
    return shape.slices ? astra_array_create(context, kind, shape, mask, error) : ASTRA_OK;
}

/* Voxels that the outline cuts are solved for. The wedge prior must not charge for that edge, or it
 * would wear the disc away where the views do not show it. */
static astra_status draw_disc(slab_worker *self, astra_error *error) {
    const astra_grid *grid = &self->problem->box.grid;
    const sample_disc disc = self->problem->calibration->seen.disc;
    const double margin = 0.7 * fmax(grid->voxel_x, grid->voxel_y) + 2 * disc.doubt;
    TRY(side_draw_disc(&self->staging, grid, disc, margin, self->volume_mask, error));
    if (method_prior(&self->solver->options) != &WEDGE_PRIOR)
        return ASTRA_OK;
    TRY(create_mask(self->staging.context, ASTRA_VOLUME, astra_array_shape(self->volume_mask),
                    &self->prior_mask, error));
    return side_draw_disc(&self->staging, grid, disc, -margin, self->prior_mask, error);
}

astra_status worker_init(slab_worker *made, worker_terms terms, int place, astra_error *error) {
    const recon_problem *problem = terms.problem;
    const slab_plan *plan = terms.plan;
    *made = (slab_worker){problem,     plan,       terms.solver,
                          terms.cache, terms.team, .chain = problem_chain(problem)};
    const int threads = (int)problem->request.threads;
    const astra_context_options options =
        gpus_place(plan->cuts.tile_bytes ? &(gpu_set){0} : &plan->budget.gpus, place, threads);
    astra_context *context = NULL;
    TRY(astra_context_create(&options, &context, error));
    context->device->beat = terms.beat;
    TRY(staging_open(&made->staging, context, plan->io_threads, error));
    if (plan->uses_scratch)
        TRY(scratch_memory_open(context, terms.scratch, (int64_t)plan->scratch_bytes,
                                (int64_t)plan->host_bytes, &made->scratch, error));
    made->chain.context = context;
    made->chain.io_threads = plan->io_threads;
    made->chain.staging = &made->staging;
    ALLOCATE(made->sums.residuals_squared, problem_most_iterations(problem), error);
    const astra_shape voxels = {problem_room(problem, plan->cuts.slices), problem->box.grid.ny,
                                problem->box.grid.nx},
                      rays = chain_shape(&made->chain, plan->cuts.band_rows);
    TRY(array_create_cold(context, ASTRA_VOLUME, voxels, &made->volume, error));
    TRY(array_create_cold(context, ASTRA_SINOGRAM, rays, &made->sinogram, error));
    TRY(create_mask(context, ASTRA_VOLUME, side_volume_mask_shape(&problem->side, voxels),
                    &made->volume_mask, error));
    TRY(create_mask(context, ASTRA_SINOGRAM, problem_mask_shape(problem, rays),
                    &made->sinogram_mask, error));
    if (problem->side.support == ASTRA_SUPPORT_DISC)
        TRY(draw_disc(made, error));
    made->held = (row_choice){problem_slices(problem).first, voxels.slices, 1};
    TRY(problem_rows(problem, range_of(made->held), &made->rows, error));
    TRY(worker_prepare(made, band_at(made, 0), error));
    made->kernel = made->op ? astra_operator_kernel(made->op) : made->direct.kernel;
    return ASTRA_OK;
}

void worker_release(slab_worker *self) {
    astra_context *context = self->staging.context;
    worker_release_operator(self);
    astra_array_destroy(self->sinogram_mask);
    astra_array_destroy(self->volume_mask);
    astra_array_destroy(self->prior_mask);
    astra_array_destroy(self->sinogram);
    astra_array_destroy(self->volume);
    scratch_memory_close(self->scratch);
    staging_close(&self->staging);
    astra_context_destroy(context);
    free(self->sums.residuals_squared);
    *self = (slab_worker){0};
}

static astra_status load_band(slab_worker *self, astra_range rows, const astra_progress *progress,
                              astra_error *error) {
    TRY(worker_prepare(self, rows, error));
    astra_array band = array_part(self->sinogram, 0, 0, count_of(rows));
    const row_choice taken = {rows.first, count_of(rows), self->held.step};
    return self->cache ? row_cache_fill(self->cache, &self->chain, taken, &band, progress, error)
                       : chain_fill(&self->chain, taken, &band, progress, error);
}

static astra_status load_masks(slab_worker *self, const astra_progress *progress,
                               astra_error *error) {
    const side_files *side = &self->problem->side;
    slab_arrays part;
    const astra_solver_options options = worker_arrays(self, &part);
    if (options.volume_mask && !side->support)
        TRY(side_read_volume_mask(side, &self->staging, self->held, &part.volume_mask, progress,
                                  error));
    const row_choice rows = {self->rows.first, count_of(self->rows), self->held.step};
    if (options.sinogram_mask)
        TRY(scan_read_mask(self->chain.scan, &self->chain.acquisition,
                           problem_mask_motion(self->problem), rows, &self->staging,
                           &part.sinogram_mask, progress, error));
    if (side->support != ASTRA_SUPPORT_AUTO)
        return ASTRA_OK;
    astra_context *context = self->staging.context;
    context->team = self->is_share ? self->team : NULL;
    const astra_status status = astra_find_support(
        self->op, &part.sinogram, options.sinogram_mask,
        (float)self->problem->calibration->seen.air_threshold, &part.volume_mask, progress, error);
    context->team = NULL;
    return status;
}

static astra_status load(slab_worker *self, row_choice slices, astra_range rows, bool is_share,
                         const astra_progress *progress, astra_error *error) {
    if (is_share != self->is_share)
        worker_release_operator(self);
    self->slices = self->held = slices;
    self->rows = rows;
    self->is_share = is_share;
    self->has_guess = false;
    self->sums = (tally){.residuals_squared = self->sums.residuals_squared};
    self->chain.repairs = (scan_repairs){0};
    TRY(load_band(self, band_at(self, 0), progress, error));
    return self->op ? load_masks(self, PROGRESS_BETWEEN(progress, 1, 1), error) : ASTRA_OK;
}

astra_status worker_load_part(slab_worker *self, row_choice slices, astra_range rows,
                              const astra_progress *progress, astra_error *error) {
    return load(self, slices, rows, false, progress, error);
}

/* FBP needs all the rows that see the slices, so that guess is made before the share is loaded. */
astra_status worker_load_share(slab_worker *self, const astra_progress *progress,
                               astra_error *error) {
    team_share share;
    TRY(problem_share(self->problem, self->team->rank, self->team->size, &share, error));
    const row_choice slices = {share.slices.first, count_of(share.slices), 1};
    const bool guesses = starts_from_fbp(&self->problem->request);
    if (guesses) {
        TRY(worker_load_part(self, slices, share.seen, PROGRESS_BETWEEN(progress, 0, 0), error));
        TRY(worker_first_guess(self, PROGRESS_BETWEEN(progress, 0, 0), error));
    }
    TRY(load(self, slices, share.rows, true, progress, error));
    self->has_guess = guesses;
    return ASTRA_OK;
}

astra_status worker_load(slab_worker *self, row_choice slices, const astra_progress *progress,
                         astra_error *error) {
    const astra_range wide = problem_with_margins(self->problem, range_of(slices));
    astra_range rows;
    TRY(problem_rows(self->problem, wide, &rows, error));
    TRY(worker_load_part(self, (row_choice){wide.first, count_of(wide), slices.step}, rows,
                         progress, error));
    self->slices = slices;
    return ASTRA_OK;
}

/* The filter works along each row, and the rest is linear, so the bands add up to the whole. */
static astra_status add_bands(slab_worker *self, astra_array *volume,
                              const astra_progress *progress, astra_error *error) {
    const int64_t bands = count_bands(self);
    for (int64_t i = 0; i < bands; ++i) {
        const double from = (double)i / (double)bands, to = (double)(i + 1) / (double)bands;
        if (i > 0)
            TRY(load_band(self, band_at(self, i), PROGRESS_BETWEEN(progress, from, from), error));
        astra_store store = i + 1 == bands ? problem_bounds(self->problem) : astra_store_defaults();
        store.addend = i > 0 ? volume : NULL;
        const astra_array band = array_part(self->sinogram, 0, 0, count_of(band_at(self, i)));
        TRY(self->direct.run(self->direct.state, &band, volume, &store,
                             PROGRESS_BETWEEN(progress, from, to), error));
    }
    return ASTRA_OK;
}

astra_status worker_solve(slab_worker *self, const char *folder, const astra_progress *progress,
                          astra_error *error) {
    astra_array volume = worker_slices(self, 0, self->slices.count);
    TRY(self->direct.run ? add_bands(self, &volume, progress, error)
                         : worker_iterate(self, folder, progress, error));
    self->sums.repairs = self->chain.repairs;
    double peak = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, &volume, NULL, &peak, error));
    REQUIRE(isfinite(peak), error,
            "the reconstruction overflows float32; check --input-kind and the scale of the frames");
    return ASTRA_OK;
}
