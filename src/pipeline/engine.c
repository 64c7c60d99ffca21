#include "pipeline/engine.h"

#include "base/clock.h"

#include <astra_c/process.h>
#include <astra_c/reduce.h>
#include <astra_c/solver.h>
#include <stdlib.h>

/* Unless told otherwise, iterates are saved this many seconds apart, and take at most this share of
 * the time. */
static const double SAVING_INTERVAL = 60, SAVING_SHARE = 0.05;

static astra_range range_of(row_choice slices) {
    return (astra_range){slices.first, slices.first + slices.count};
}

static astra_status create_operator(engine *self, const astra_geometry *geometry,
                                    const astra_grid *grid, astra_error *error) {
    astra_context *context = self->way.context;
    const astra_operator_options options = problem_options(self->job);
    if (problem_is_fbp(self->job))
        return astra_fbp_create(context, geometry, grid, self->job->settings->filter, &options,
                                &self->fbp, error);
    if (self->plan->cuts.tile_bytes == 0)
        return astra_operator_create(context, geometry, grid, &options, &self->op, error);
    astra_context_options devices[ASTRA_MOST_CARDS];
    for (int place = 0; place < self->cards->count; ++place)
        devices[place] = cards_place(self->cards, place, self->plan->io_threads);
    const astra_tiling tiling = {devices, self->cards->count, self->plan->cuts.tile_bytes};
    return astra_operator_create_tiled(context, geometry, grid, &options, &tiling, &self->op,
                                       error);
}

static void release_operator(engine *self) {
    astra_fbp_destroy(self->fbp);
    astra_operator_destroy(self->op);
    self->fbp = NULL;
    self->op = NULL;
}

/* One operator serves every slab of a stack. */
static astra_status prepare(engine *self, astra_range slices, astra_range rows,
                            astra_error *error) {
    if ((self->fbp || self->op) &&
        (self->job->box.is_stack || (!memcmp(&slices, &self->prepared_slices, sizeof slices) &&
                                     !memcmp(&rows, &self->prepared_rows, sizeof rows))))
        return ASTRA_OK;
    release_operator(self);
    self->prepared_slices = slices;
    self->prepared_rows = rows;
    astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(self->job, slices, rows, &geometry, &grid, error));
    const astra_status status = create_operator(self, geometry, &grid, error);
    astra_geometry_destroy(geometry);
    return status;
}

/* The rows that see some slices, in even bands. */
typedef struct banding {
    astra_range rows;
    int64_t count;
} banding;

static astra_status find_bands(const engine *self, astra_range slices, banding *bands,
                               astra_error *error) {
    TRY(problem_rows(self->job, slices, &bands->rows, error));
    bands->count = ceil_div(count_of(bands->rows), self->plan->cuts.band_rows);
    return ASTRA_OK;
}

static astra_range band_at(banding bands, int64_t index) {
    return (astra_range){bands.rows.first + count_of(bands.rows) * index / bands.count,
                         bands.rows.first + count_of(bands.rows) * (index + 1) / bands.count};
}

astra_status engine_init(engine *made, const problem *job, const card_set *cards, int place,
                         const slab_plan *plan, astra_error *error) {
    *made = (engine){job, cards, plan, .source = job->source};
    const int threads = (int)job->settings->threads;
    const astra_context_options options =
        cards_place(plan->cuts.tile_bytes ? &(card_set){0} : cards, place, threads);
    astra_context *context = NULL;
    TRY(astra_context_create(&options, &context, error));
    TRY(ring_open(&made->way, context, plan->io_threads, error));
    made->source.context = context;
    made->source.way = &made->way;
    ALLOCATE(made->sums.residuals_squared, job->settings->iterations, error);
    const astra_shape voxels = {plan->cuts.slices, job->box.grid.ny, job->box.grid.nx};
    TRY(astra_array_create(context, ASTRA_VOLUME, voxels, &made->volume, error));
    TRY(astra_array_create(context, ASTRA_SINOGRAM, feed_shape(&job->source, plan->cuts.band_rows),
                           &made->sinogram, error));
    const int64_t first = problem_slices(job).first;
    const astra_range slab = {first, first + plan->cuts.slices};
    banding bands;
    TRY(find_bands(made, slab, &bands, error));
    TRY(prepare(made, slab, band_at(bands, 0), error));
    made->kernel = made->fbp ? astra_fbp_kernel(made->fbp) : astra_operator_kernel(made->op);
    return ASTRA_OK;
}

void engine_release(engine *self) {
    astra_context *context = self->way.context;
    release_operator(self);
    astra_array_destroy(self->sinogram);
    astra_array_destroy(self->volume);
    ring_close(&self->way);
    astra_context_destroy(context);
    free(self->sums.residuals_squared);
    *self = (engine){0};
}

static astra_status load_band(engine *self, astra_range rows, const astra_progress *progress,
                              astra_error *error) {
    TRY(prepare(self, range_of(self->slices), rows, error));
    astra_array band = array_part(self->sinogram, 0, 0, count_of(rows));
    return feed_fill(&self->source, (row_choice){rows.first, count_of(rows), self->slices.step},
                     &band, progress, error);
}

astra_status engine_load(engine *self, row_choice slices, const astra_progress *progress,
                         astra_error *error) {
    self->slices = slices;
    self->sums = (tally){.residuals_squared = self->sums.residuals_squared};
    self->source.repairs = (scan_repairs){0};
    banding bands;
    TRY(find_bands(self, range_of(slices), &bands, error));
    return load_band(self, band_at(bands, 0), progress, error);
}

static astra_store bounds_of(const astra_settings *settings) {
    astra_store store = astra_store_plain();
    store.min = isnan(settings->min) ? store.min : (float)settings->min;
    store.max = isnan(settings->max) ? store.max : (float)settings->max;
    return store;
}

/* The filter works along each row, and the rest is linear, so the bands add up to the whole. */
static astra_status add_bands(engine *self, banding bands, astra_array *volume,
                              const astra_progress *progress, astra_error *error) {
    for (int64_t i = 0; i < bands.count; ++i) {
        const double from = (double)i / (double)bands.count,
                     to = (double)(i + 1) / (double)bands.count;
        progress_stage stage;
        if (i > 0)
            TRY(load_band(self, band_at(bands, i), progress_between(&stage, progress, from, from),
                          error));
        astra_store store =
            i + 1 == bands.count ? bounds_of(self->job->settings) : astra_store_plain();
        store.addend = i > 0 ? volume : NULL;
        const astra_array band = array_part(self->sinogram, 0, 0, count_of(band_at(bands, i)));
        TRY(astra_fbp_run(self->fbp, &band, volume, &store,
                          progress_between(&stage, progress, from, to), error));
    }
    return ASTRA_OK;
}

static astra_status create_solver(const engine *self, const astra_array *sinogram,
                                  astra_array *volume, astra_solver **solver, astra_error *error) {
    const astra_settings *s = self->job->settings;
    if (s->algorithm == ASTRA_ALGORITHM_CGLS)
        return astra_cgls_create(self->op, sinogram, volume, solver, error);
    const astra_store bounds = bounds_of(s);
    const astra_sirt_options options = {
        .relaxation = (float)s->relaxation, .min = bounds.min, .max = bounds.max};
    return astra_sirt_create(self->op, sinogram, volume, &options, solver, error);
}

/* A run that cannot save its iterates may still finish, so it goes on. Gives the next time due. */
static astra_status save_iterate(engine *self, slab_iterate state, const astra_progress *progress,
                                 double *due, astra_error *error) {
    const double started = clock_now();
    astra_error why;
    const astra_status status = iterate_save(state, progress, &why);
    const double now = clock_now();
    *due = now + or_else(self->job->settings->checkpoint_interval,
                         fmax(SAVING_INTERVAL, (now - started) / SAVING_SHARE));
    if (status == ASTRA_IO_FAILED)
        self->unsaved = why;
    return status == ASTRA_OK || status == ASTRA_IO_FAILED ? ASTRA_OK
                                                           : FAIL(error, status, "%s", why.message);
}

static astra_status iterate(engine *self, slab_iterate state, const astra_progress *progress,
                            astra_error *error) {
    const astra_settings *s = self->job->settings;
    progress_stage stage;
    if (state.folder)
        TRY(iterate_load(state, s->iterations, progress_between(&stage, progress, 0, 0), error));
    const int64_t first = astra_solver_iterations(state.solver);
    self->resumed_iterations = max64(self->resumed_iterations, first);
    double due = clock_now() + or_else(s->checkpoint_interval, SAVING_INTERVAL);
    for (int64_t i = first; i < s->iterations; ++i) {
        const double each = 1 / (double)(s->iterations - first), from = (double)(i - first) * each;
        if (state.folder && i > first && clock_now() >= due)
            TRY(save_iterate(self, state, progress_between(&stage, progress, from, from), &due,
                             error));
        TRY(astra_solver_run(state.solver, 1, progress_between(&stage, progress, from, from + each),
                             error));
        state.residuals_squared[i] = pow(astra_solver_residual(state.solver), 2);
    }
    return ASTRA_OK;
}

static astra_status run_solver(engine *self, int64_t rows, astra_array *volume, const char *folder,
                               const astra_progress *progress, astra_error *error) {
    const astra_array sinogram = array_part(self->sinogram, 0, 0, rows);
    double norm = 0;
    TRY(astra_reduce(ASTRA_REDUCE_NORM, &sinogram, NULL, &norm, error));
    self->sums.data_squared = norm * norm;
    TRY(astra_process_vol(ASTRA_OP_SET_SCALAR, volume, NULL, NULL, 0, error));
    slab_iterate state = {folder, range_of(self->slices), NULL, &self->way,
                          self->sums.residuals_squared};
    TRY(create_solver(self, &sinogram, volume, &state.solver, error));
    const astra_status status = iterate(self, state, progress, error);
    astra_solver_destroy(state.solver);
    return status;
}

astra_status engine_solve(engine *self, const char *folder, const astra_progress *progress,
                          astra_error *error) {
    astra_array volume = engine_slices(self, 0, self->slices.count);
    banding bands;
    TRY(find_bands(self, range_of(self->slices), &bands, error));
    TRY(self->fbp ? add_bands(self, bands, &volume, progress, error)
                  : run_solver(self, count_of(bands.rows), &volume, folder, progress, error));
    self->sums.repairs = self->source.repairs;
    double peak = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, &volume, NULL, &peak, error));
    REQUIRE(isfinite(peak), error,
            "the reconstruction overflows float32; check --input-kind and the scale of the frames");
    return ASTRA_OK;
}
