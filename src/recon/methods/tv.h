/* The primal-dual method of tv.c, for it and the method that builds on it. */
#pragma once

#include "recon/methods/methods.h"

typedef struct tv {
    astra_solver base;
    astra_array *ray_duals, *gradient;
    astra_array *x;
    astra_array *change;     /* a slab of it */
    astra_array *last_slice; /* of the slab before, whose duals wait for the slice above it */
    astra_array *voxel_steps, *field_steps;
    float voxel_step; /* of all slices, under the caller's proximal map */
    prior_term prior;
    astra_array *guess, *guess_weight; /* with a prior in time */
    /* A further move of the voxels after each step; or NULL. */
    astra_status (*move)(const struct tv *self, moved_voxels moved, astra_error *error);
    /* Where a cancel left the pass: the order of its subsets, and how far it came. */
    int64_t *order, turn, slice;
    bool has_begun, has_moved_rays;
} tv;

#define TV_FEATURES                                                                                \
    (TAKES_ITERATIONS | TAKES_SUBSETS | TAKES_REGULARIZATION | TAKES_PRIOR |                       \
     TAKES_PRIOR_DIMENSIONS | TAKES_PHOTON_WEIGHTS | TAKES_OFFSETS | TAKES_TIME)

astra_status tv_init(astra_solver *solver, astra_error *error);
astra_status tv_prepare(astra_solver *solver, const astra_progress *progress, astra_error *error);
void tv_list_state(astra_solver *solver, solver_state *state);
void tv_release(astra_solver *solver);

/* The two halves of a step. The first leaves in `x` where a pass leads from `start`. */
astra_status tv_pass(tv *self, const astra_array *start, const astra_progress *progress,
                     astra_error *error);
astra_status tv_accept(tv *self, const astra_progress *progress, astra_error *error);
