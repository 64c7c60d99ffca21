/* Reconstructs one slab after another, on a context of its own. */
#ifndef PIPELINE_ENGINE_H
#define PIPELINE_ENGINE_H

#include "pipeline/checkpoint.h"
#include "pipeline/slab_plan.h"

typedef struct engine {
    const problem *job;
    const card_set *cards;
    const slab_plan *plan;
    ring way; /* to and from the context, which is its own */
    feed source;
    astra_array *sinogram, *volume;
    astra_fbp *fbp;
    astra_operator *op;
    astra_kernel kernel;
    astra_range prepared_slices, prepared_rows;

    /* Of the slab in hand */
    row_choice slices;
    tally sums;

    int64_t resumed_iterations; /* the most, in any slab */
    astra_error unsaved;        /* why an iterate could not be saved */
} engine;

/* For the card in this place of the set. It borrows its arguments. Even after a failure, `made`
 * needs engine_release, which accepts a zeroed one. */
astra_status engine_init(engine *made, const problem *job, const card_set *cards, int place,
                         const slab_plan *plan, astra_error *error);
void engine_release(engine *self);

/* Reads and corrects what it can of a slab ahead of its turn on the device. Only a stack's slices
 * may be a step apart. */
astra_status engine_load(engine *self, row_choice slices, const astra_progress *progress,
                         astra_error *error);

/* Comes next. With a `folder`, it goes on from the iterate that is saved there, and saves more. */
astra_status engine_solve(engine *self, const char *folder, const astra_progress *progress,
                          astra_error *error);

/* Some of the slab's slices, counted from its first. */
static inline astra_array engine_slices(const engine *self, int64_t first, int64_t count) {
    return array_part(self->volume, 0, first, count);
}

#endif
