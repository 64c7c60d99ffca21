#include "pipeline/engine.h"

#include "core/core.h"

#include <astra_c/process.h>
#include <astra_c/reduce.h>
#include <astra_c/solver.h>
#include <math.h>
#include <stdlib.h>

/* Kernels take slices in groups of 64. Two groups keep a card busy even with small slices. */
enum { CPU_SLAB = 64, CUDA_SLAB = 128 };

static const double USABLE_MEMORY = 0.8;

static bool is_fbp(const engine *self) {
    return self->settings->algorithm == ASTRA_ALGORITHM_FBP;
}

astra_range engine_slab(const engine *self, int64_t first) {
    return (astra_range){first, min64(first + self->most_slices, self->slices.end)};
}

/* Those of the detector that see these slices. */
static astra_status find_rows(const engine *self, astra_range slices, astra_range *found,
                              astra_error *error) {
    if (self->box->is_stack) {
        *found =
            (astra_range){slices.first + self->box->first_row, slices.end + self->box->first_row};
        return ASTRA_OK;
    }
    const astra_grid grid = box_slab(self->box, slices);
    const int64_t rows = self->geometry->rows;
    detector_window seen;
    TRY(grid_shadow(self->geometry, &grid, &seen, error));
    found->first = min64(max64(seen.first_row, 0), rows - 1);
    found->end = max64(min64(seen.first_row + seen.rows, rows), found->first + 1);
    return ASTRA_OK;
}

typedef struct memory_need {
    double device, host;
} memory_need;

/* Upper bounds, in copies of a slab's volume and sinogram: the arrays, the solver's work arrays or
 * FBP's widened views, and the kernel's staging; then the caller's buffers on the host. */
static memory_need need_of(const engine *self, bool on_card) {
    const astra_grid *grid = &self->box->grid;
    const double slice = (double)grid->nx * (double)grid->ny * sizeof(float),
                 row = (double)self->geometry->views * (double)self->geometry->columns *
                       sizeof(float);
    const double volume = slice * (double)self->most_slices,
                 sinogram = row * (double)self->most_rows;
    const double rays =
        pow(fmax((double)self->settings->supersampling, 1), self->box->is_stack ? 1 : 2);
    double bytes = is_fbp(self) ? volume + 7 * sinogram : 6 * volume + (3 + 2 * rays) * sinogram;
    bytes += row * (double)feed_scratch_rows(self->source, self->most_rows);
    /* However thin the slab, a kernel for stacks stages this many slices' worth of bytes. */
    if (self->box->is_stack)
        bytes += (slice + rays * row) *
                 (count_of(self->slices) < 8 ? (on_card ? 0 : 8) : (on_card ? 36 : 16));
    else /* or lines of zeros along z */
        bytes +=
            fmax(is_fbp(self) ? 0 : slice, (is_fbp(self) ? 3 : rays) * row) * (on_card ? 20 : 80);
    return (memory_need){bytes + (on_card ? 0 : volume + sinogram), volume + sinogram};
}

static astra_status measure_slabs(engine *self, int64_t most_slices, astra_error *error) {
    self->most_slices = min64(most_slices, count_of(self->slices));
    self->most_rows = 0;
    for (int64_t first = self->slices.first; first < self->slices.end; first += most_slices) {
        astra_range rows;
        TRY(find_rows(self, engine_slab(self, first), &rows, error));
        self->most_rows = max64(self->most_rows, count_of(rows));
    }
    return ASTRA_OK;
}

/* Neighbouring slabs of a cone share rows, so it takes the thickest that fit. */
static astra_status choose_slab(engine *self, astra_error *error) {
    const bool on_card = astra_context_device(self->context) == ASTRA_DEVICE_CUDA,
               splits = self->box->is_stack || is_fbp(self);
    int64_t free_bytes = 0;
    TRY(astra_context_free_memory(self->context, &free_bytes, error));
    const int64_t host_bytes = host_free_memory();
    for (int64_t slices = !self->box->is_stack ? count_of(self->slices)
                          : on_card            ? CUDA_SLAB
                                               : CPU_SLAB;
         ; slices = ceil_div(slices, 2)) {
        TRY(measure_slabs(self, slices, error));
        const memory_need need = need_of(self, on_card);
        const bool fits_device = need.device <= USABLE_MEMORY * (double)free_bytes;
        if (fits_device && need.host <= USABLE_MEMORY * (double)host_bytes)
            return ASTRA_OK;
        if (slices == 1 || !splits)
            return FAIL(error, ASTRA_OUT_OF_MEMORY,
                        "%s about %.3g GiB, and %s has %.3g GiB free; lower --volume-size%s",
                        splits ? "slices of this size need"
                               : "this geometry's slices iterate all at once, which needs",
                        (fits_device ? need.host : need.device) / USABLE_MEMORY / (1 << 30),
                        fits_device ? "the host" : astra_context_name(self->context),
                        gibibytes(fits_device ? host_bytes : free_bytes),
                        splits ? "" : ", or use fbp");
    }
}

static void release_slab(engine *self) {
    astra_array_destroy(self->sinogram);
    astra_array_destroy(self->volume);
    astra_fbp_destroy(self->fbp);
    astra_operator_destroy(self->op);
    self->sinogram = self->volume = NULL;
    self->fbp = NULL;
    self->op = NULL;
}

static astra_status create_operator(engine *self, const astra_geometry *geometry,
                                    const astra_grid *grid, astra_error *error) {
    const astra_settings *s = self->settings;
    const astra_operator_options options = {.precision = s->precision,
                                            .total_slices = count_of(self->slices),
                                            .supersampling = (int)s->supersampling};
    if (is_fbp(self))
        TRY(astra_fbp_create(self->context, geometry, grid, s->filter, &options, &self->fbp,
                             error));
    else
        TRY(astra_operator_create(self->context, geometry, grid, &options, &self->op, error));
    self->kernel = self->fbp ? astra_fbp_kernel(self->fbp) : astra_operator_kernel(self->op);
    TRY(astra_array_create(self->context, ASTRA_SINOGRAM, astra_geometry_shape(geometry),
                           &self->sinogram, error));
    const astra_shape voxels = {grid->nz ? grid->nz : geometry->rows, grid->ny, grid->nx};
    return astra_array_create(self->context, ASTRA_VOLUME, voxels, &self->volume, error);
}

static astra_status prepare(engine *self, astra_range slices, astra_error *error) {
    release_slab(self);
    self->prepared = slices;
    TRY(find_rows(self, slices, &self->prepared_rows, error));
    astra_grid grid = box_slab(self->box, slices);
    if (self->box->is_stack) {
        astra_geometry some_rows = *self->geometry;
        some_rows.rows = grid.nz;
        grid.nz = 0;
        return create_operator(self, &some_rows, &grid, error);
    }
    astra_geometry *seen = NULL;
    const detector_window window = {self->prepared_rows.first, count_of(self->prepared_rows), 0,
                                    self->geometry->columns};
    TRY(geometry_window(self->geometry, window, &seen, error));
    const astra_status status = create_operator(self, seen, &grid, error);
    astra_geometry_destroy(seen);
    return status;
}

astra_status engine_init(engine *made, feed *source, const astra_settings *settings,
                         const astra_geometry *geometry, const box *voxels, astra_error *error) {
    *made = (engine){source->context, source, settings, geometry, voxels, voxels->slices};
    if (!voxels->is_stack && !is_fbp(made))
        made->slices = (astra_range){0, voxels->grid.nz};
    ALLOCATE(made->residuals_squared, settings->iterations, error);
    TRY(choose_slab(made, error));
    return prepare(made, engine_slab(made, made->slices.first), error);
}

void engine_release(engine *self) {
    release_slab(self);
    free(self->residuals_squared);
    *self = (engine){0};
}

static astra_store bounds_of(const astra_settings *settings) {
    astra_store store = astra_store_plain();
    store.min = isnan(settings->min) ? store.min : (float)settings->min;
    store.max = isnan(settings->max) ? store.max : (float)settings->max;
    return store;
}

static astra_status create_solver(const engine *self, const astra_array *sinogram,
                                  astra_array *volume, astra_solver **solver, astra_error *error) {
    if (self->settings->algorithm == ASTRA_ALGORITHM_CGLS)
        return astra_cgls_create(self->op, sinogram, volume, solver, error);
    const astra_store bounds = bounds_of(self->settings);
    const astra_sirt_options options = {
        .relaxation = (float)self->settings->relaxation, .min = bounds.min, .max = bounds.max};
    return astra_sirt_create(self->op, sinogram, volume, &options, solver, error);
}

static astra_status iterate(engine *self, const astra_array *sinogram, astra_array *volume,
                            const astra_progress *progress, astra_error *error) {
    double data_norm = 0;
    TRY(astra_reduce(ASTRA_REDUCE_NORM, sinogram, NULL, &data_norm, error));
    self->data_squared += data_norm * data_norm;
    TRY(astra_process_vol(ASTRA_OP_SET_SCALAR, volume, NULL, NULL, 0, error));
    astra_solver *solver = NULL;
    TRY(create_solver(self, sinogram, volume, &solver, error));
    const int64_t count = self->settings->iterations;
    astra_status status = ASTRA_OK;
    for (int64_t i = 0; i < count && status == ASTRA_OK; ++i) {
        progress_stage stage;
        status = astra_solver_run(solver, 1,
                                  progress_between(&stage, progress, (double)i / (double)count,
                                                   (double)(i + 1) / (double)count),
                                  error);
        self->residuals_squared[i] += pow(astra_solver_residual(solver), 2);
    }
    astra_solver_destroy(solver);
    return status;
}

static astra_status solve(engine *self, astra_array *sinogram, astra_array *volume, float *out,
                          const astra_progress *progress, astra_error *error) {
    const astra_store bounds = bounds_of(self->settings);
    TRY(self->fbp ? astra_fbp_run(self->fbp, sinogram, volume, &bounds, progress, error)
                  : iterate(self, sinogram, volume, progress, error));
    double peak = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, volume, NULL, &peak, error));
    REQUIRE(isfinite(peak), error,
            "the reconstruction overflows float32; check --input-kind and the scale of the frames");
    return astra_array_download(volume, out, error);
}

/* About how much of a slab's time goes into reading it, so that the time left comes out steady. */
static double reading_share(const engine *self) {
    const double projections = is_fbp(self) ? 1 : 2 * (double)self->settings->iterations;
    const double reading = astra_context_device(self->context) == ASTRA_DEVICE_CUDA ? 10 : 0.1;
    return reading / (reading + projections);
}

astra_status engine_run(engine *self, row_choice slices, float *volume,
                        const astra_progress *progress, astra_error *error) {
    const astra_range range = {slices.first, slices.first + slices.count};
    row_choice rows = {slices.first + self->box->first_row, slices.count, slices.step};
    if (!self->box->is_stack) {
        if (range.first != self->prepared.first || range.end != self->prepared.end)
            TRY(prepare(self, range, error));
        rows = (row_choice){self->prepared_rows.first, count_of(self->prepared_rows), 1};
    }
    astra_array sinogram = array_part(self->sinogram, 0, 0, rows.count),
                voxels = array_part(self->volume, 0, 0, slices.count);
    progress_stage stage;
    TRY(feed_fill(self->source, rows, &sinogram,
                  progress_between(&stage, progress, 0, reading_share(self)), error));
    return solve(self, &sinogram, &voxels, volume,
                 progress_between(&stage, progress, reading_share(self), 1), error);
}

void engine_forget(engine *self) {
    self->source->repairs = (scan_repairs){0};
    self->data_squared = 0;
    memset(self->residuals_squared, 0, sizeof(double) * (size_t)self->settings->iterations);
}
