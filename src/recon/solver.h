/* What all iterative solvers share. A solver's own struct begins with an astra_solver. */
#ifndef RECON_SOLVER_H
#define RECON_SOLVER_H

#include "base/progress.h"
#include "recon/state.h"
#include "recon/subsets.h"

#include <astra_c/solver.h>

enum { MAX_WORK_ARRAYS = 16 };

/* The options that only some algorithms take. */
typedef enum solver_feature {
    TAKES_BOUNDS = 1,
    TAKES_RELAXATION = 2,
    TAKES_SUBSETS = 4,
    TAKES_REGULARIZATION = 8,
    TAKES_SMOOTHING = 16, /* a prior's dimensions, and photon weights */
    TAKES_PRIOR = 32
} solver_feature;

/* Arrays of each kind that are as large as the problem's. */
typedef struct array_counts {
    int volumes, sinograms;
} array_counts;

typedef struct solver_method {
    const char *name;
    size_t size; /* of the solver's own struct */
    unsigned features;
    int64_t usual_subsets;
    int64_t slow_passes; /* at the start, whose small changes are no sign of convergence */
    /* What it allocates, leaving out a dual field and a tolerance: its work arrays, those of them
     * that are state, and the sums that alike slices share. */
    array_counts work, state, sums;

    astra_status (*init)(astra_solver *self, astra_error *error);
    /* Projections that come before the first step, where a cancel can be heard. May be NULL, like
     * all that follow `step`. */
    astra_status (*prepare)(astra_solver *self, const astra_progress *progress, astra_error *error);
    /* One iteration, which ends by setting `row_residuals`. If a projection is cancelled, it must
     * leave the volume as it was and be ready to be called again. */
    astra_status (*step)(astra_solver *self, const astra_progress *progress, astra_error *error);
    /* Adds what carries over from one iteration to the next. */
    void (*list_state)(astra_solver *self, solver_state *state);
    /* What the tolerance judges, where that is not the change in the volume. */
    const astra_array *(*last_move)(const astra_solver *self);
    void (*release)(astra_solver *self);
} solver_method;

extern const solver_method SIRT_METHOD, CGLS_METHOD, SART_METHOD, MLEM_METHOD, TV_METHOD,
    LBFGS_METHOD;

struct astra_solver {
    const solver_method *method;
    astra_solver_options options; /* with every default settled */
    astra_operator *op;
    astra_context *context;
    subset_list subsets;
    const astra_array *data;
    astra_array *volume;
    astra_array *residual;    /* its first lines also hold a subset's rays */
    bool residual_is_current; /* whether it holds b - A x */
    bool is_prepared;
    int64_t iterations;
    int64_t rows, parts;   /* a part is a slice that depends on no other, or else the whole */
    double *row_residuals; /* squared */

    /* With a tolerance */
    astra_array *previous;
    double *previous_residuals, *norms;
    bool *has_stopped; /* for each part */

    astra_array *work[MAX_WORK_ARRAYS];
    int work_count;
};

/* solver_options.c */

/* NULL for what is no solver. */
const solver_method *solver_method_of(astra_algorithm algorithm);

/* Checks all but the masks, and fills in the defaults for a scan with this many views. */
astra_status solver_options_settle(astra_solver_options *options, int64_t views, bool is_stack,
                                   astra_error *error);

/* Comes before that. Where each slice has a weight, `regularization` becomes the heaviest. */
astra_status solver_options_take_weights(astra_solver_options *options, int64_t slices,
                                         bool is_stack, astra_error *error);

/* Of settled options: how many directions a prior takes differences along; 0, 2 or 3. */
int solver_prior_axes(const astra_solver_options *options);

/* solver.c */

/* Arrays of zeros that live as long as the solver: some slices, or a scalar for each of some. */
astra_status solver_new_stack(astra_solver *self, astra_array_kind kind, int64_t slices,
                              astra_array **array, astra_error *error);
astra_status solver_new_scalars(astra_solver *self, int64_t count, astra_array **array,
                                astra_error *error);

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

/* The room for a subset's first `rows`, and what steps need to know of them. */
astra_array solver_subset_room(const astra_solver *self, const subset *views, int64_t rows);
subset_rays solver_rays(const astra_solver *self, const subset *views, const astra_array *room);

static inline voxel_limits solver_limits(const astra_solver *self) {
    return (voxel_limits){array_repeating(self->options.volume_mask), self->options.min,
                          self->options.max};
}

/* Of a pass over subsets, the share that goes on them rather than on its residual. */
#define SUBSETS_SHARE 0.75

/* For one of the two projections of the subset whose turn it is. */
static inline const astra_progress *solver_turn_progress(const astra_solver *self,
                                                         progress_stage *stage,
                                                         const astra_progress *pass, int64_t turn,
                                                         bool is_adjoint) {
    const double each = SUBSETS_SHARE / (double)(2 * self->subsets.count),
                 done = (double)(2 * turn + is_adjoint);
    return progress_between(stage, pass, done * each, (done + 1) * each);
}

/* tolerance.c */

astra_status tolerance_init(astra_solver *self, astra_error *error);

/* Before a step; and after it, to put back the parts that had stopped, and see which do now. */
astra_status tolerance_remember(astra_solver *self, astra_error *error);
astra_status tolerance_apply(astra_solver *self, astra_error *error);

#endif
