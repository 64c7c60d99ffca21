/* The inverse row and column sums of A under the masks, by which SIRT and its kin take their steps.
 * `scratch` is any of the solver's own volumes. The calls also overwrite its residual. */
#pragma once

#include "recon/solver/solver.h"

/* Each has one slice, where all have the same. */
typedef struct inverse_sums {
    astra_array *of_rays, *of_voxels, *floors;
} inverse_sums;

/* Whether one slice's sums serve all. */
bool solver_slices_are_alike(const astra_solver *solver);

astra_status sums_init(inverse_sums *made, astra_solver *solver, bool with_rays,
                       astra_error *error);

/* A voxel's sum is the largest that it has in any of these subsets. */
astra_status sums_of_voxels(const inverse_sums *self, astra_solver *solver, astra_range subsets,
                            astra_array *scratch, const astra_progress *progress,
                            astra_error *error);
astra_status sums_of_rays(const inverse_sums *self, astra_solver *solver, astra_array *scratch,
                          const astra_progress *progress, astra_error *error);

/* Whether the weights ripple below zero, as the Fourier and warp kernels' do, and both masks thin
 * them out. A sum may then be mostly ripples, and bounds a step only roughly. */
bool sums_are_unsure(const astra_solver *solver);

/* The least that a ray's or a voxel's sum counts as: 0 for a direct kernel, and else a multiple of
 * one voxel's weight in one ray, or in one view. */
float least_sum(const astra_solver *solver, astra_array_kind of);
