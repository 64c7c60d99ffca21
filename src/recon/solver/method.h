/* A row of the table of methods. A direct method fills in `create`, and an iterative one `init` and
 * `step`, which the loop of solver.c drives. */
#pragma once

#include "core/bytes.h"
#include "recon/solver/state.h"

#include <astra_c/fbp.h>
#include <astra_c/solver.h>

DEFINE_OWNED(astra_solver_destroy, astra_solver *)

/* The options that only some methods and priors read. */
typedef enum method_feature {
    TAKES_ITERATIONS = 1 << 0, /* and so a first guess, masks and a tolerance */
    TAKES_FILTER = 1 << 1,
    TAKES_BOUNDS = 1 << 2,
    TAKES_RELAXATION = 1 << 3,
    TAKES_SUBSETS = 1 << 4,
    TAKES_PHOTON_WEIGHTS = 1 << 5,
    TAKES_PRIOR =
        1 << 6, /* a choice of the priors that are smooth, or else of those that are not */
    TAKES_REGULARIZATION = 1 << 7,
    TAKES_PRIOR_DIMENSIONS = 1 << 8,
    TAKES_HUBER_DELTA = 1 << 9,
    TAKES_OFFSETS = 1 << 10,
    TAKES_LEVELS = 1 << 11,
    TAKES_TIME = 1 << 12,
    /* A method has use for these only if its prior has too. */
    TAKES_PRIOR_OPTIONS = TAKES_REGULARIZATION | TAKES_PRIOR_DIMENSIONS | TAKES_HUBER_DELTA
} method_feature;

/* A slab whose memory and time are to be estimated. */
typedef struct method_load {
    const astra_geometry *geometry;
    astra_grid grid; /* of all the slabs */
    const astra_solver_options *options;
    kernel_task task;
    astra_shape volume, sinogram;
    int64_t extra_columns; /* by which the detector is wider than the geometry's */
    int64_t slab_slices;   /* as operator_slab_slices will give; 0 for all */
    bool has_alike_slices; /* which share their row and column sums */
} method_load;

/* What a direct method makes for one geometry and grid. */
typedef struct direct_solver {
    void *state;
    astra_kernel kernel;
    astra_status (*run)(void *state, const astra_array *sinogram, astra_array *volume,
                        const astra_store *store, const astra_progress *progress,
                        astra_error *error);
    void (*destroy)(void *state);
} direct_solver;

/* Arrays of each kind that are as large as the slab's. */
typedef struct array_counts {
    int volumes, sinograms;
} array_counts;

typedef struct recon_method {
    const char *name;
    unsigned features;
    projector_model model; /* of its projections */
    /* Refuses a geometry that it cannot reconstruct. NULL if it takes any. */
    astra_status (*accepts)(const astra_geometry *geometry, astra_error *error);

    /* A direct method is linear, works along the detector's rows, and takes them in any bands.
     * `made` is zeros, or what it made for another band, whose parts it may keep. */
    astra_status (*create)(astra_context *context, const astra_geometry *geometry,
                           const astra_grid *grid, astra_filter filter,
                           const astra_operator_options *options, direct_solver *made,
                           astra_error *error);
    /* Has a device load what that will need, which takes a while. */
    astra_status (*warm_up)(astra_context *context, const astra_geometry *geometry,
                            const astra_grid *grid, astra_error *error);
    /* All that it allocates, its kernel included; and its time, in backprojections. */
    astra_status (*bytes)(const method_load *load, double *bytes, astra_error *error);
    double (*cost)(const method_load *load);

    /* An iterative method */
    size_t size; /* of its own struct, which begins with an astra_solver */
    const struct prior_info
        *prior;             /* its usual one; NULL for none, or for Huber's if it TAKES_PRIOR */
    bool is_regularized;    /* so it chooses a weight unless it is given one */
    bool is_multiplicative; /* so its voxels are above 0 */
    int64_t usual_subsets;
    /* It runs for about so many subsets' steps, but at least so many passes over the data. */
    int64_t usual_steps, usual_passes;
    int64_t dense_passes; /* which suffice for a whole, dense scan of 512 columns; 0 for the same */
    int64_t slow_passes;  /* at the start, whose small changes are no sign of convergence */
    /* What it allocates beside the residual, a prior and a tolerance: its work arrays, those of
     * them that are state, and the sums that alike slices share. */
    array_counts work, state, sums;
    bool works_in_slabs; /* so it has one more volume, only as tall as operator_slab_slices */
    astra_status (*init)(astra_solver *self, astra_error *error);
    /* Projections that come before the first step, where a cancel can be heard. May be NULL, like
     * all that follow `step`. */
    astra_status (*prepare)(astra_solver *self, const astra_progress *progress, astra_error *error);
    /* One iteration, which ends by setting `row_residuals`, as solver_accept does. If a projection
     * is cancelled, it must leave the volume as it was and be ready to be called again. */
    astra_status (*step)(astra_solver *self, const astra_progress *progress, astra_error *error);
    /* Adds what carries over from one iteration to the next. */
    void (*list_state)(astra_solver *self, solver_state *state);
    /* What the tolerance judges, where that is not the change in the volume. */
    const astra_array *(*last_move)(const astra_solver *self);
    void (*release)(astra_solver *self);
} recon_method;

static inline bool method_iterates(const recon_method *method) {
    return method->features & TAKES_ITERATIONS;
}

/* Sums of weights that ripple below zero bound SIRT's steps only roughly: under a scattered mask,
 * not to within what a relaxation over 1 leaves to spare. */
static inline bool needs_positive_weights(const recon_method *method,
                                          const astra_solver_options *options) {
    return method->is_multiplicative || options->relaxation > 1;
}
