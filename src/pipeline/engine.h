/* Reconstructs one slab of slices after another, from host memory to host memory. */
#ifndef PIPELINE_ENGINE_H
#define PIPELINE_ENGINE_H

#include "base/progress.h"

#include <astra_c/reconstruct.h>

typedef struct engine {
    const astra_settings *settings;
    int64_t slab; /* the most slices at once */
    astra_kernel kernel;
    astra_array *sinogram, *volume;
    astra_fbp *fbp;
    astra_operator *op;
    /* Summed over the slabs so far: |b|^2, and |b - A x|^2 after each iteration. */
    double data_squared, *residuals_squared;
} engine;

/* `beam` has all the rows that will be reconstructed. The settings must be settled, and are
 * borrowed. Even after a failure, `made` needs engine_release. */
astra_status engine_init(engine *made, astra_context *context, const astra_settings *settings,
                         astra_orbit beam, const astra_grid *grid, astra_error *error);
void engine_release(engine *self);

astra_status engine_run(engine *self, int64_t slices, const float *sinogram, float *volume,
                        const astra_progress *progress, astra_error *error);

#endif
