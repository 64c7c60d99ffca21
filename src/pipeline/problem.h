/* What is to be reconstructed, with every choice settled, and how it is cut up. */
#ifndef PIPELINE_PROBLEM_H
#define PIPELINE_PROBLEM_H

#include "pipeline/extension.h"
#include "pipeline/row_cache.h"
#include "pipeline/side_files.h"

/* What a sweep adds to each slab; see campaign/riders.h. All zero for any other job. */
typedef struct slab_riders {
    int64_t at_once, in_family, spread;
    bool holds_out;
} slab_riders;

/* Lanes share it, and only read it. */
typedef struct problem {
    const astra_settings *settings;
    feed source; /* with no context: the model for each lane's own */
    astra_geometry *geometry;
    box box; /* that is solved for: the one that was asked for, and its extension */
    box asked;
    extension extension;
    heartbeat *beat;

    /* For an iterative run */
    astra_solver_options solver; /* without its masks */
    side_files side;
    bool chooses_iterations, chooses_regularization;
    row_choice trial_slices; /* that it chooses on */
    astra_range trial_rows;

    /* For a sweep, which has one lane */
    slab_riders riders;
    row_cache *cache;
} problem;

/* A stack has only slabs. The last bits of other results depend on all three. */
typedef struct slab_cuts {
    int64_t slices;     /* in a slab */
    int64_t band_rows;  /* FDK adds up a slab from this many rows at a time */
    int64_t tile_bytes; /* above 0, the arrays stay on the host, for a tiled operator */
} slab_cuts;

static inline bool problem_is_fbp(const problem *self) {
    return self->settings->algorithm == ASTRA_ALGORITHM_FBP;
}

/* Coupled slices iterate all at once, whichever of them were asked for. */
static inline bool problem_is_one_slab(const problem *self) {
    return !self->box.is_stack && !problem_is_fbp(self);
}

static inline astra_range problem_slices(const problem *self) {
    return problem_is_one_slab(self) ? (astra_range){0, self->box.grid.nz} : self->box.slices;
}

/* Those that a first guess or a mask must have, counted in the box that was asked for. */
astra_range problem_side_slices(const problem *self);

static inline bool problem_chooses(const problem *self) {
    return self->chooses_iterations || self->chooses_regularization;
}

/* A 3D prior couples a stack's slices. Each slab then takes some of its neighbours' too, solves
 * them with its own, and drops them. */
int64_t problem_margin(const problem *self);
astra_range problem_with_margins(const problem *self, astra_range slices);

static inline astra_range problem_solved_slices(const problem *self) {
    return problem_with_margins(self, problem_slices(self));
}

/* Slabs that stopped at different iterations would show their seams. So a trial finds when the
 * tolerance is met, and all take that many. */
static inline bool problem_tries_tolerance(const problem *self) {
    return problem_margin(self) > 0 && self->solver.tolerance > 0;
}

/* The slices that an engine needs room for, with slabs of this many. */
int64_t problem_room(const problem *self, int64_t slab_slices);

/* Before they are chosen, the most that they might be. */
int64_t problem_most_iterations(const problem *self);

/* Chooses `trial_slices` and `trial_rows`. */
astra_status problem_place_trial(problem *self, astra_error *error);

/* Whether its slab could as well hold one slice under several centres, weights and filters. */
bool problem_takes_riders(const problem *self);

/* Some slices of the box's array, without the voxels of its extension beside them. */
astra_array problem_crop(const problem *self, const astra_array *slices);

astra_store problem_bounds(const problem *self);

/* Whether a slice has the same bits in any slab. */
bool problem_ignores_cuts(const problem *self);

/* Those of the extension's rows that see these slices; at least one. */
astra_status problem_rows(const problem *self, astra_range slices, astra_range *rows,
                          astra_error *error);

/* Some slices and rows as a problem of their own. Destroy the geometry after a success. */
astra_status problem_part(const problem *self, astra_range slices, astra_range rows,
                          astra_geometry **geometry, astra_grid *grid, astra_error *error);

astra_operator_options problem_options(const problem *self);

int64_t problem_rays_in_a_pixel(const problem *self);

/* Which kernel a card would take, as far as the settings tell. */
bool problem_may_use_tensors(const problem *self);
bool problem_may_be_general(const problem *self);

#endif
