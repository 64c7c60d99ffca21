/* Reconstructs one slab of slices after another, from host memory to host memory. */
#ifndef PIPELINE_ENGINE_H
#define PIPELINE_ENGINE_H

#include "base/progress.h"
#include "pipeline/box.h"

/* Slices of the box, and the detector rows that see them. */
typedef struct slab {
    astra_range slices, rows;
} slab;

typedef struct engine {
    astra_context *context;
    const astra_settings *settings;
    const astra_geometry *geometry;
    const box *box;
    /* The slices to compute. An iterative run of coupled slices needs them all, in one slab. */
    astra_range slices;
    int64_t most_slices, most_rows; /* in a slab */
    astra_kernel kernel;

    /* For every slab of a stack, and else for the slab that starts at `prepared`. */
    int64_t prepared;
    astra_array *sinogram, *volume;
    astra_fbp *fbp;
    astra_operator *op;

    /* Summed over the slabs so far: |b|^2, and |b - A x|^2 after each iteration. */
    double data_squared, *residuals_squared;
} engine;

/* It borrows its arguments, and the settings must be settled. Even after a failure, `made` needs
 * engine_release. */
astra_status engine_init(engine *made, astra_context *context, const astra_settings *settings,
                         const astra_geometry *geometry, const box *voxels, astra_error *error);
void engine_release(engine *self);

/* The slab that starts at slice `first`. */
astra_status engine_slab(const engine *self, int64_t first, slab *part, astra_error *error);

astra_status engine_run(engine *self, slab part, const float *sinogram, float *volume,
                        const astra_progress *progress, astra_error *error);

#endif
