#include "pipeline/engine.h"

#include "base/size.h"

#include <astra_c/process.h>
#include <astra_c/reduce.h>
#include <astra_c/solver.h>
#include <math.h>
#include <stdlib.h>

/* Kernels take slices in groups of 64. Two groups keep a card busy even with small slices. */
enum { CPU_SLAB = 64, CUDA_SLAB = 128 };

/* Upper bounds, in copies of one slice's volume and sinogram: the arrays, CGLS's work arrays or
 * FBP's widened views, and the kernel's staging; then the caller's buffers on the host. */
enum { DEVICE_COPIES = 5, HOST_COPIES = 1 };
static const double USABLE_MEMORY = 0.8;

static astra_status choose_slab(engine *self, astra_context *context, const astra_orbit *beam,
                                const astra_grid *grid, astra_error *error) {
    const bool on_card = astra_context_device(context) == ASTRA_DEVICE_CUDA;
    const double slice_bytes =
        ((double)grid->nx * (double)grid->ny + (double)beam->views * (double)beam->columns) *
        sizeof(float);
    const double on_device = slice_bytes * (DEVICE_COPIES + (on_card ? 0 : HOST_COPIES));
    int64_t free_bytes = 0;
    TRY(astra_context_free_memory(context, &free_bytes, error));
    /* However thin the slab, a kernel for stacks stages this many slices' worth of bytes. */
    const double least_staging =
        slice_bytes * (beam->rows < 8 ? (on_card ? 0 : 8) : (on_card ? 36 : 16));
    const double fit =
        fmin((USABLE_MEMORY * (double)free_bytes - least_staging) / on_device,
             USABLE_MEMORY * (double)host_free_memory() / (slice_bytes * HOST_COPIES));
    if (fit < 1)
        return FAIL(error, ASTRA_OUT_OF_MEMORY,
                    "slices of this size need about %.3g GiB, and %s has %.3g GiB free; lower "
                    "--volume-size",
                    (on_device + least_staging) / USABLE_MEMORY / (1 << 30),
                    astra_context_name(context), gibibytes(free_bytes));
    self->slab = on_card ? CUDA_SLAB : CPU_SLAB;
    while ((double)self->slab > fit)
        self->slab /= 2;
    self->slab = min64(self->slab, beam->rows);
    return ASTRA_OK;
}

static astra_status create_operator(engine *self, astra_context *context,
                                    const astra_geometry *geometry, const astra_grid *grid,
                                    int64_t total_slices, astra_error *error) {
    const astra_settings *settings = self->settings;
    const astra_operator_options options = {.precision = settings->precision,
                                            .total_slices = total_slices};
    if (settings->algorithm == ASTRA_ALGORITHM_FBP) {
        TRY(astra_fbp_create(context, geometry, grid, settings->filter, &options, &self->fbp,
                             error));
        self->kernel = astra_fbp_kernel(self->fbp);
        return ASTRA_OK;
    }
    TRY(astra_operator_create(context, geometry, grid, &options, &self->op, error));
    self->kernel = astra_operator_kernel(self->op);
    ALLOCATE(self->residuals_squared, settings->iterations, error);
    return ASTRA_OK;
}

astra_status engine_init(engine *made, astra_context *context, const astra_settings *settings,
                         astra_orbit beam, const astra_grid *grid, astra_error *error) {
    *made = (engine){.settings = settings};
    TRY(choose_slab(made, context, &beam, grid, error));
    const int64_t total_slices = beam.rows;
    beam.rows = made->slab;
    astra_geometry *geometry = NULL;
    TRY(astra_geometry_create_orbit(&beam, &geometry, error));
    const astra_status status = create_operator(made, context, geometry, grid, total_slices, error);
    astra_geometry_destroy(geometry);
    TRY(status);
    TRY(astra_array_create(context, ASTRA_SINOGRAM,
                           (astra_shape){beam.rows, beam.views, beam.columns}, &made->sinogram,
                           error));
    return astra_array_create(context, ASTRA_VOLUME, (astra_shape){beam.rows, grid->ny, grid->nx},
                              &made->volume, error);
}

void engine_release(engine *self) {
    astra_array_destroy(self->sinogram);
    astra_array_destroy(self->volume);
    astra_fbp_destroy(self->fbp);
    astra_operator_destroy(self->op);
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

static astra_status solve(engine *self, astra_array *sinogram, astra_array *volume, const float *in,
                          float *out, const astra_progress *progress, astra_error *error) {
    const astra_store bounds = bounds_of(self->settings);
    TRY(astra_array_upload(sinogram, in, error));
    TRY(self->fbp ? astra_fbp_run(self->fbp, sinogram, volume, &bounds, progress, error)
                  : iterate(self, sinogram, volume, progress, error));
    double peak = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, volume, NULL, &peak, error));
    REQUIRE(isfinite(peak), error,
            "the reconstruction overflows float32; check --input-kind and the scale of the frames");
    return astra_array_download(volume, out, error);
}

astra_status engine_run(engine *self, int64_t slices, const float *sinogram, float *volume,
                        const astra_progress *progress, astra_error *error) {
    astra_array *rows = NULL, *voxels = NULL;
    astra_status status = astra_array_slices(self->sinogram, 0, slices, &rows, error);
    if (status == ASTRA_OK)
        status = astra_array_slices(self->volume, 0, slices, &voxels, error);
    if (status == ASTRA_OK)
        status = solve(self, rows, voxels, sinogram, volume, progress, error);
    astra_array_destroy(rows);
    astra_array_destroy(voxels);
    return status;
}
