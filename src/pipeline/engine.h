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
    astra_array *sinogram_mask, *volume_mask; /* or NULL */
    astra_fbp *fbp;
    astra_operator *op;
    astra_kernel kernel;
    astra_range prepared_slices, prepared_rows;

    /* Of the slab in hand */
    row_choice slices, held; /* the second with its margins */
    astra_range rows;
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

/* The same for just these slices, without margins, as seen by just these rows. */
astra_status engine_load_part(engine *self, row_choice slices, astra_range rows,
                              const astra_progress *progress, astra_error *error);

/* Comes next. With a `folder`, it goes on from the iterate that is saved there, and saves more. */
astra_status engine_solve(engine *self, const char *folder, const astra_progress *progress,
                          astra_error *error);

/* Some of the slab's slices, counted from its first, and as wide as they were asked for. */
static inline astra_array engine_slices(const engine *self, int64_t first, int64_t count) {
    const astra_array slices =
        array_part(self->volume, 0, self->slices.first - self->held.first + first, count);
    return problem_crop(self->job, &slices);
}

/* For a step of 1; or else just as many slices. */
static inline astra_range range_of(row_choice slices) {
    return (astra_range){slices.first, slices.first + slices.count};
}

/* FDK may take them in several bands. */
static inline bool engine_holds_all_rows(const engine *self) {
    return count_of(self->rows) <= self->plan->cuts.band_rows;
}

/* Makes the operator for the slab in hand and these of its rows, unless that is the one it has. */
astra_status engine_prepare(engine *self, astra_range rows, astra_error *error);
void engine_release_operator(engine *self);

/* engine_iterate.c */

/* The parts of the engine's arrays that the slab in hand fills. */
typedef struct slab_arrays {
    astra_array sinogram, volume, sinogram_mask, volume_mask;
} slab_arrays;

/* Gives the problem's options, with the masks in `arrays`. */
astra_solver_options engine_arrays(const engine *self, slab_arrays *arrays);

/* Fills the volume with what --init asks for. It is a guesser, whose `user` is the engine. */
astra_status engine_guess(void *user, const astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, const astra_progress *progress, astra_error *error);

/* The same for the slab in hand. */
astra_status engine_first_guess(engine *self, const astra_progress *progress, astra_error *error);

/* Those of the slab's rows that count toward the run's residuals: not those of its margins. */
astra_range engine_own_rows(const engine *self);

/* engine_solve, for a solver. */
astra_status engine_iterate(engine *self, const char *folder, const astra_progress *progress,
                            astra_error *error);

#endif
