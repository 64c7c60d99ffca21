#include "pipeline/engine.h"

#include <stdlib.h>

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

void engine_release_operator(engine *self) {
    astra_fbp_destroy(self->fbp);
    astra_operator_destroy(self->op);
    self->fbp = NULL;
    self->op = NULL;
}

/* One operator serves every slab of a stack. */
astra_status engine_prepare(engine *self, astra_range rows, astra_error *error) {
    const astra_range slices = range_of(self->held);
    if ((self->fbp || self->op) &&
        (self->job->box.is_stack || (!memcmp(&slices, &self->prepared_slices, sizeof slices) &&
                                     !memcmp(&rows, &self->prepared_rows, sizeof rows))))
        return ASTRA_OK;
    engine_release_operator(self);
    self->prepared_slices = slices;
    self->prepared_rows = rows;
    astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(self->job, slices, rows, &geometry, &grid, error));
    const astra_status status = create_operator(self, geometry, &grid, error);
    astra_geometry_destroy(geometry);
    return status;
}

/* The slab's rows come in even bands. */
static int64_t count_bands(const engine *self) {
    return ceil_div(count_of(self->rows), self->plan->cuts.band_rows);
}

static astra_range band_at(const engine *self, int64_t index) {
    const int64_t rows = count_of(self->rows), bands = count_bands(self);
    return (astra_range){self->rows.first + rows * index / bands,
                         self->rows.first + rows * (index + 1) / bands};
}

static astra_status create_mask(astra_context *context, astra_array_kind kind, astra_shape shape,
                                astra_array **mask, astra_error *error) {
    return shape.slices ? astra_array_create(context, kind, shape, mask, error) : ASTRA_OK;
}

astra_status engine_init(engine *made, const problem *job, const card_set *cards, int place,
                         const slab_plan *plan, astra_error *error) {
    *made = (engine){job, cards, plan, .source = job->source};
    const int threads = (int)job->settings->threads;
    const astra_context_options options =
        cards_place(plan->cuts.tile_bytes ? &(card_set){0} : cards, place, threads);
    astra_context *context = NULL;
    TRY(astra_context_create(&options, &context, error));
    context->device->beat = job->beat;
    TRY(ring_open(&made->way, context, plan->io_threads, error));
    made->source.context = context;
    made->source.way = &made->way;
    ALLOCATE(made->sums.residuals_squared, problem_most_iterations(job), error);
    const astra_shape voxels = {problem_room(job, plan->cuts.slices), job->box.grid.ny,
                                job->box.grid.nx},
                      rays = feed_shape(&job->source, plan->cuts.band_rows);
    TRY(astra_array_create(context, ASTRA_VOLUME, voxels, &made->volume, error));
    TRY(astra_array_create(context, ASTRA_SINOGRAM, rays, &made->sinogram, error));
    TRY(create_mask(context, ASTRA_VOLUME, side_volume_mask_shape(&job->side, voxels),
                    &made->volume_mask, error));
    TRY(create_mask(context, ASTRA_SINOGRAM, scan_mask_shape(job->source.from, rays),
                    &made->sinogram_mask, error));
    made->held = (row_choice){problem_slices(job).first, voxels.slices, 1};
    TRY(problem_rows(job, range_of(made->held), &made->rows, error));
    TRY(engine_prepare(made, band_at(made, 0), error));
    made->kernel = made->fbp ? astra_fbp_kernel(made->fbp) : astra_operator_kernel(made->op);
    return ASTRA_OK;
}

void engine_release(engine *self) {
    astra_context *context = self->way.context;
    engine_release_operator(self);
    astra_array_destroy(self->sinogram_mask);
    astra_array_destroy(self->volume_mask);
    astra_array_destroy(self->sinogram);
    astra_array_destroy(self->volume);
    ring_close(&self->way);
    astra_context_destroy(context);
    free(self->sums.residuals_squared);
    *self = (engine){0};
}

static astra_status load_band(engine *self, astra_range rows, const astra_progress *progress,
                              astra_error *error) {
    TRY(engine_prepare(self, rows, error));
    astra_array band = array_part(self->sinogram, 0, 0, count_of(rows));
    const row_choice taken = {rows.first, count_of(rows), self->held.step};
    return self->job->cache
               ? row_cache_fill(self->job->cache, &self->source, taken, &band, progress, error)
               : feed_fill(&self->source, taken, &band, progress, error);
}

static astra_status load_masks(engine *self, const astra_progress *progress, astra_error *error) {
    const side_files *side = &self->job->side;
    slab_arrays part;
    const astra_solver_options options = engine_arrays(self, &part);
    if (options.volume_mask)
        TRY(side_read_volume_mask(side, &self->way, self->held, &part.volume_mask, progress,
                                  error));
    const row_choice rows = {self->rows.first, count_of(self->rows), self->held.step};
    return options.sinogram_mask ? scan_read_mask(self->source.from, &self->source.rig, rows,
                                                  &self->way, &part.sinogram_mask, progress, error)
                                 : ASTRA_OK;
}

astra_status engine_load_part(engine *self, row_choice slices, astra_range rows,
                              const astra_progress *progress, astra_error *error) {
    self->slices = self->held = slices;
    self->rows = rows;
    self->sums = (tally){.residuals_squared = self->sums.residuals_squared};
    self->source.repairs = (scan_repairs){0};
    TRY(load_band(self, band_at(self, 0), progress, error));
    progress_stage stage;
    return self->op ? load_masks(self, progress_between(&stage, progress, 1, 1), error) : ASTRA_OK;
}

astra_status engine_load(engine *self, row_choice slices, const astra_progress *progress,
                         astra_error *error) {
    const astra_range wide = problem_with_margins(self->job, range_of(slices));
    astra_range rows;
    TRY(problem_rows(self->job, wide, &rows, error));
    TRY(engine_load_part(self, (row_choice){wide.first, count_of(wide), slices.step}, rows,
                         progress, error));
    self->slices = slices;
    return ASTRA_OK;
}

/* The filter works along each row, and the rest is linear, so the bands add up to the whole. */
static astra_status add_bands(engine *self, astra_array *volume, const astra_progress *progress,
                              astra_error *error) {
    const int64_t bands = count_bands(self);
    for (int64_t i = 0; i < bands; ++i) {
        const double from = (double)i / (double)bands, to = (double)(i + 1) / (double)bands;
        progress_stage stage;
        if (i > 0)
            TRY(load_band(self, band_at(self, i), progress_between(&stage, progress, from, from),
                          error));
        astra_store store = i + 1 == bands ? problem_bounds(self->job) : astra_store_defaults();
        store.addend = i > 0 ? volume : NULL;
        const astra_array band = array_part(self->sinogram, 0, 0, count_of(band_at(self, i)));
        TRY(astra_fbp_run(self->fbp, &band, volume, &store,
                          progress_between(&stage, progress, from, to), error));
    }
    return ASTRA_OK;
}

astra_status engine_solve(engine *self, const char *folder, const astra_progress *progress,
                          astra_error *error) {
    astra_array volume = engine_slices(self, 0, self->slices.count);
    TRY(self->fbp ? add_bands(self, &volume, progress, error)
                  : engine_iterate(self, folder, progress, error));
    self->sums.repairs = self->source.repairs;
    double peak = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, &volume, NULL, &peak, error));
    REQUIRE(isfinite(peak), error,
            "the reconstruction overflows float32; check --input-kind and the scale of the frames");
    return ASTRA_OK;
}
