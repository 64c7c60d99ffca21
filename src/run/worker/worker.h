/* Reconstructs one slab after another, on a context of its own. */
#pragma once

#include "plan/plan.h"
#include "prep/row_cache.h"
#include "run/worker/iterate_file.h"
#include "run/worker/scratch_memory.h"

/* The sums over some slabs. */
typedef struct tally {
    scan_repairs repairs;
    value_tally values;
    /* |b|^2, and |b - A x|^2 after each iteration */
    double data_squared, *residuals_squared;
    int64_t longest_run, slabs_short_of_tolerance; /* the first in iterations */
} tally;

/* What the workers of one job share. They borrow it all. */
typedef struct worker_terms {
    const recon_problem *problem;
    const slab_plan *plan;
    const solver_schedule *solver; /* the problem's, or later what was chosen */
    heartbeat *beat;
    row_cache *cache;       /* or NULL */
    const astra_team *team; /* for a plan that is shared */
    const char *scratch;    /* the folder, for a plan that uses one */
} worker_terms;

typedef struct slab_worker {
    const recon_problem *problem;
    const slab_plan *plan;
    const solver_schedule *solver;
    row_cache *cache;
    const astra_team *team;
    scratch_memory *scratch;
    staging_buffers staging; /* to and from the context, which is its own */
    correction_chain chain;
    astra_array *sinogram, *volume;
    astra_array *sinogram_mask, *volume_mask, *prior_mask; /* or NULL */
    direct_solver direct; /* a direct method has this, and an iterative one that */
    astra_operator *op;
    astra_kernel kernel;
    astra_range prepared_slices, prepared_rows;

    /* Of the slab in hand */
    row_choice slices, held; /* the second with its margins */
    astra_range rows;
    bool is_share;  /* of the team's volume */
    bool has_guess; /* already */
    tally sums;

    int64_t resumed_iterations; /* the most, in any slab */
    astra_error unsaved;        /* why an iterate could not be saved */
} slab_worker;

/* For the GPU in this place of the set. Even after a failure, `made`
 * needs worker_release, which accepts a zeroed one. */
astra_status worker_init(slab_worker *made, worker_terms terms, int place, astra_error *error);
void worker_release(slab_worker *self);

/* Reads and corrects what it can of a slab ahead of its turn on the device. Only a stack's slices
 * may be a step apart. */
astra_status worker_load(slab_worker *self, row_choice slices, const astra_progress *progress,
                         astra_error *error);

/* worker_load for just these slices, without margins, as seen by just these rows. */
astra_status worker_load_part(slab_worker *self, row_choice slices, astra_range rows,
                              const astra_progress *progress, astra_error *error);

/* worker_load for this member's share of its team's volume. */
astra_status worker_load_share(slab_worker *self, const astra_progress *progress,
                               astra_error *error);

/* Follows worker_load. With a `folder`, it goes on from the iterate that is saved there, and saves
 * more. */
astra_status worker_solve(slab_worker *self, const char *folder, const astra_progress *progress,
                          astra_error *error);

/* Some of the slab's slices, counted from its first, and as wide as they were asked for. */
static inline astra_array worker_slices(const slab_worker *self, int64_t first, int64_t count) {
    const astra_array slices =
        array_part(self->volume, 0, self->slices.first - self->held.first + first, count);
    return problem_crop(self->problem, &slices);
}

/* For a step of 1; or else just as many slices. */
static inline astra_range range_of(row_choice slices) {
    return (astra_range){slices.first, slices.first + slices.count};
}

/* False where FDK takes the slab's rows in several bands. */
static inline bool worker_holds_all_rows(const slab_worker *self) {
    return count_of(self->rows) <= self->plan->cuts.band_rows;
}

/* Makes the operator for the slab in hand and these of its rows, unless that is the one it has. */
astra_status worker_prepare(slab_worker *self, astra_range rows, astra_error *error);
void worker_release_operator(slab_worker *self);

/* iterate.c */

/* The parts of the worker's arrays that the slab in hand fills. */
typedef struct slab_arrays {
    astra_array sinogram, volume, sinogram_mask, volume_mask;
} slab_arrays;

/* Gives the problem's options, with the masks in `arrays`. */
astra_solver_options worker_arrays(const slab_worker *self, slab_arrays *arrays);

/* Fills the volume with what --init asks for. It is a guesser, whose `user` is the worker. */
astra_status worker_guess(void *user, const astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, const astra_progress *progress, astra_error *error);

/* worker_guess, for the slab in hand. */
astra_status worker_first_guess(slab_worker *self, const astra_progress *progress,
                                astra_error *error);

/* Those of the slab's rows that count toward the run's residuals: not those of its margins. */
astra_range worker_own_rows(const slab_worker *self);

/* worker_solve, for a solver. */
astra_status worker_iterate(slab_worker *self, const char *folder, const astra_progress *progress,
                            astra_error *error);
