/* Reconstructs one slab of slices after another, from a feed to host memory. */
#ifndef PIPELINE_ENGINE_H
#define PIPELINE_ENGINE_H

#include "base/progress.h"
#include "pipeline/box.h"
#include "pipeline/feed.h"

typedef struct engine {
    astra_context *context; /* the feed's */
    feed *source;
    const astra_settings *settings;
    const astra_geometry *geometry;
    const box *box;
    /* The slices to compute. An iterative run of coupled slices needs them all, in one slab. */
    astra_range slices;
    int64_t most_slices, most_rows; /* in a slab */
    astra_kernel kernel;

    /* For every slab of a stack, and else for these slices and the rows that see them. */
    astra_range prepared, prepared_rows;
    astra_array *sinogram, *volume;
    astra_fbp *fbp;
    astra_operator *op;

    /* Summed over the slabs so far: |b|^2, and |b - A x|^2 after each iteration. */
    double data_squared, *residuals_squared;
} engine;

/* It borrows its arguments, and the settings must be settled. Even after a failure, `made` needs
 * engine_release. */
astra_status engine_init(engine *made, feed *source, const astra_settings *settings,
                         const astra_geometry *geometry, const box *voxels, astra_error *error);
void engine_release(engine *self);

/* The slab that starts at slice `first`. */
astra_range engine_slab(const engine *self, int64_t first);

/* No more slices than a slab has. Only a stack's may be a step apart. */
astra_status engine_run(engine *self, row_choice slices, float *volume,
                        const astra_progress *progress, astra_error *error);

/* Drops the sums of the runs so far, and the feed's count of repairs. */
void engine_forget(engine *self);

#endif
