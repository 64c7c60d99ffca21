/* What all iterative solvers share. A solver's own struct begins with an astra_solver. */
#pragma once

#include "base/progress.h"
#include "recon/solver/method.h"
#include "recon/solver/solver_steps.h"
#include "recon/solver/state.h"
#include "recon/solver/subsets.h"

#include <astra_c/solver.h>

enum { MAX_WORK_ARRAYS = 24 };

struct astra_solver {
    const recon_method *method;
    const struct prior_info *prior;
    int prior_axes;               /* that the prior takes differences along: 0, 2 or 3 */
    astra_solver_options options; /* with every default resolved */
    astra_operator *op;
    astra_context *context;
    astra_operator *own_op; /* `op`, where that is not the caller's */
    subset_list subsets;
    const astra_array *data;
    astra_array *volume;
    astra_array *residual;    /* with several subsets, only the room for the rays of two */
    astra_array *offsets;     /* with fit_offsets, the room to find them */
    bool residual_is_current; /* whether it holds b - A x */
    bool is_prepared, is_stepping;
    int64_t iterations;
    double levels[ASTRA_MOST_LEVELS]; /* a discrete solver's, so far */
    int64_t rows, parts; /* a part is a slice that depends on no other, or else the whole */
    /* Squared. A pass over several subsets leaves them running: each ray's is that from before its
     * subset's turn, which costs no projection. */
    double *row_residuals;
    double *pass_residuals, *row_sums; /* of the pass so far, and of one subset */
    const astra_array *unmeasured;     /* while they are running, the last iterate */

    /* With a tolerance */
    astra_array *previous;
    double *previous_residuals, *norms;
    bool *has_stopped; /* for each part */

    astra_array *work[MAX_WORK_ARRAYS];
    int work_count;
};

/* solver.c */

/* For options that are resolved. It sets `made` as soon as there is something to destroy. */
astra_status solver_create(astra_solver model, astra_solver **made, astra_error *error);

/* Arrays of zeros that live as long as the solver: some slices, or a scalar for each of some. */
astra_status solver_new_stack(astra_solver *self, astra_array_kind kind, int64_t slices,
                              astra_array **array, astra_error *error);
astra_status solver_new_scalars(astra_solver *self, int64_t count, astra_array **array,
                                astra_error *error);

/* The same for `count` volumes, whose lines follow each other in each slice. */
astra_status solver_new_fields(astra_solver *self, int64_t slices, int64_t count,
                               astra_array **array, astra_error *error);

static inline astra_status solver_new_volume(astra_solver *self, astra_array **array,
                                             astra_error *error) {
    return solver_new_stack(self, ASTRA_VOLUME, self->volume->span.slices, array, error);
}

/* Fill the state, and then tell it how many iterations that is the result of. */
solver_state solver_list_state(astra_solver *self);
void solver_resume(astra_solver *self, int64_t iterations);

/* residual = b - A x, and then the same under the mask. */
astra_status solver_subtract(astra_solver *self, const astra_array *x,
                             const astra_progress *progress, astra_error *error);
astra_status solver_compute_residual(astra_solver *self, const astra_array *x,
                                     const astra_progress *progress, astra_error *error);

/* Sets `row_residuals` from the residual. */
astra_status solver_measure_residual(astra_solver *self, astra_error *error);

/* Ends an iteration that has made `next`: measures it, and copies it into the volume. */
astra_status solver_accept(astra_solver *self, const astra_array *next,
                           const astra_progress *progress, astra_error *error);

/* Makes running residuals those of the last iterate. */
astra_status solver_settle_residuals(astra_solver *self, const astra_progress *progress,
                                     astra_error *error);

/* Fills `rays` with the projection of `x` in the subset whose turn it is, and adds their residuals
 * to those of the pass. */
astra_status solver_project_subset(astra_solver *self, const subset *views, int64_t turn,
                                   const astra_array *x, astra_array *rays,
                                   const astra_progress *pass, astra_error *error);

/* The room for a subset's first `rows`, and what steps need to know of them. */
astra_array solver_subset_room(const astra_solver *self, const subset *views, int64_t rows);
subset_rays solver_rays(const astra_solver *self, const subset *views, const astra_array *room);

/* With fit_offsets, takes each column's offset out of a subset's residuals, or out of those that
 * its projection would leave. */
astra_status solver_take_offsets(astra_solver *self, const subset *views, astra_array *rays,
                                 bool is_projection, astra_error *error);

static inline voxel_limits solver_limits(const astra_solver *self) {
    return (voxel_limits){array_repeating(self->options.volume_mask), self->options.min,
                          self->options.max};
}

/* Of a pass, the share that goes on its subsets rather than on its residual. */
static inline double subsets_share(const astra_solver *self) {
    return self->subsets.count > 1 && !self->has_stopped ? 1 : 0.7;
}

/* For one of the two projections of the subset whose turn it is. */
#define PROGRESS_OF_TURN(solver, pass, turn, is_adjoint)                                           \
    PROGRESS_OF_STEP(PROGRESS_BETWEEN(pass, 0, subsets_share(solver)), 2 * (turn) + (is_adjoint),  \
                     2 * (solver)->subsets.count)

/* tolerance.c */

astra_status tolerance_init(astra_solver *self, astra_error *error);

/* Before a step; and after it, to put back the parts that had stopped, and see which do now. */
astra_status tolerance_remember(astra_solver *self, astra_error *error);
astra_status tolerance_apply(astra_solver *self, astra_error *error);
