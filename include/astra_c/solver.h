/* Iterative solvers for A x = b; docs/solvers.md has their formulas. A solver is an object: ten
 * runs of one iteration give the same bits as one run of ten. In a stack, steps and stopping are
 * per slice, so no slice depends on another unless the prior is 3D.
 *
 * A solver borrows its operator, data, volume and masks. They must outlive it, and nothing else
 * may write to them between runs. The volume holds the first guess, then each whole iterate. */
#ifndef ASTRA_C_SOLVER_H
#define ASTRA_C_SOLVER_H

#include <astra_c/operator.h>
#include <astra_c/option.h>

ASTRA_BEGIN_C

typedef struct astra_solver astra_solver;

typedef enum astra_algorithm {
    ASTRA_ALGORITHM_FBP = 0, /* which is no solver; see fbp.h */
    ASTRA_ALGORITHM_SIRT,
    ASTRA_ALGORITHM_CGLS,
    ASTRA_ALGORITHM_SART,
    ASTRA_ALGORITHM_MLEM,
    ASTRA_ALGORITHM_TV,
    ASTRA_ALGORITHM_LBFGS,
    ASTRA_ALGORITHM_DISCRETE /* TV, for a sample of a few materials; it takes what TV does */
} astra_algorithm;

typedef enum astra_prior {
    ASTRA_PRIOR_AUTO = 0, /* for L-BFGS, Huber's; for TV, total variation */
    ASTRA_PRIOR_HUBER,    /* total variation, made smooth where the volume is nearly flat */
    ASTRA_PRIOR_TIKHONOV, /* the squares of the voxels */
    ASTRA_PRIOR_NONE,
    /* The rest are for TV. */
    ASTRA_PRIOR_TV,
    ASTRA_PRIOR_WEDGE, /* the same, but lighter on the edges that a missing wedge hides */
    ASTRA_PRIOR_TGV    /* the same, but an even gradient costs nothing */
} astra_prior;

enum { ASTRA_MOST_LEVELS = 6 };

typedef enum astra_prior_dimensions {
    ASTRA_PRIOR_AS_OPERATOR = 0, /* 2D in a stack, and else 3D */
    ASTRA_PRIOR_2D,
    ASTRA_PRIOR_3D
} astra_prior_dimensions;

/* Start from astra_solver_defaults. An option that the algorithm does not take is refused. */
typedef struct astra_solver_options {
    astra_algorithm algorithm;

    /* Masks hold 0 and 1, may be NULL, and repeat as in process.h. */
    const astra_array *volume_mask;   /* voxels at 0 keep their first guess */
    const astra_array *sinogram_mask; /* rays at 0 are ignored; their data must still be finite */

    /* A slice stops once an iteration changes it by no more than this share of its norm. Coupled
     * slices stop together, and TV not in its first four. Above 0, it takes one more volume. */
    double tolerance;

    /* Called after each iteration, with the iterate in the volume. False ends the run. */
    bool (*on_iteration)(void *user, const astra_solver *solver);
    void *user;

    float min, max;   /* all but CGLS: bounds on every voxel, masked or not */
    float relaxation; /* SIRT and SART: above 0 and below 2, or 0 for the default */
    int64_t subsets;  /* SART, MLEM and TV: up to one for each view, or 0 for the default */

    /* CGLS, TV and L-BFGS: the prior's weight, which is Tikhonov's in CGLS. It has no unit, and
     * means the same at any pixel size and for any number of views. */
    double regularization;
    /* In its place, one for each slice of a stack whose prior is not 3D; or NULL. They are copied.
     */
    const double *slice_regularizations;
    double view_width; /* that the weight speaks of; 0 is the detector's, at the axis */
    astra_prior_dimensions prior_dimensions; /* TV and L-BFGS, like the next */
    bool photon_weights;                     /* each ray counts as its transmission, exp(-b) */
    astra_prior prior;                       /* TV and L-BFGS */
    double huber_delta; /* L-BFGS: between neighbouring voxels, or 0 for the default */
    /* TV and L-BFGS: each detector column's offset is an unknown too, so it draws no ring. */
    bool fit_offsets;

    /* Discrete: how many materials there are, air included, or 0 for two; and their values in
     * rising order, which are copied. For NULL they are fitted, to all slices together, with air at
     * 0. */
    int64_t level_count;
    const double *levels;
    /* The wedge prior: slopes from voxels at 0 cost nothing, as on an outline that is known. */
    const astra_array *prior_mask;
    /* TV: holds the volume to the first guess, such as the last of a series, wherever the data
     * allow. */
    double time_regularization;

    /* TV: the caller's own prior, in place of `prior`. Either function gets `user`, and changes a
     * volume in place, by work on its context's stream. The first replaces v by the x with the
     * least step R(x) + |x - v|^2 / 2, for each subset; the regularization is then a plain factor
     * on R, beside |A x - b|^2 / 2. The second denoises a copy, once in a pass, which then pulls as
     * zero does in Tikhonov's prior. */
    astra_status (*proximal)(void *user, astra_array *volume, double step, astra_error *error);
    astra_status (*denoiser)(void *user, astra_array *volume, astra_error *error);
    int64_t reserved[9];
} astra_solver_options;

/* No masks, bounds, tolerance or regularization. */
ASTRA_API astra_solver_options astra_solver_defaults(astra_algorithm algorithm);

/* Chooses as astra_reconstruct does, by how well a trial predicts views that it holds out. A
 * regularization of ASTRA_AUTO becomes a weight, and such `iterations` a count. For 0 iterations
 * they are chosen if there is no prior, tolerance or guess, and else are the usual ones. A stack is
 * tried on its densest few slices. `guess` is the solver's first, and is left as it is; if it was
 * made from these views, the choice stays too close to it. Blocks. */
ASTRA_API astra_status astra_solver_choose(astra_operator *op, const astra_array *sinogram,
                                           const astra_array *guess, astra_solver_options *options,
                                           int64_t *iterations, const astra_progress *progress,
                                           astra_error *error);

/* Checks and allocates. The first run also takes about one iteration to find its step sizes. */
ASTRA_API astra_status astra_solver_create(astra_operator *op, const astra_array *sinogram,
                                           astra_array *volume, const astra_solver_options *options,
                                           astra_solver **solver, astra_error *error);
ASTRA_API void astra_solver_destroy(astra_solver *solver);

/* Runs up to `iterations` more, each one pass over the data, and blocks. After a cancel the volume
 * holds the last whole iterate, and a further run goes on as if unbroken. */
ASTRA_API astra_status astra_solver_run(astra_solver *solver, int64_t iterations,
                                        const astra_progress *progress, astra_error *error);

/* Whole iterations so far. */
ASTRA_API int64_t astra_solver_iterations(const astra_solver *solver);

/* |b - A x| after the last whole iteration, over the unmasked rays; NaN before the first, or if the
 * device fails. With several subsets it takes a forward projection, but a progress function that
 * asks during an iteration gets the last one's running residual. */
ASTRA_API double astra_solver_residual(const astra_solver *solver);

/* Gives the number of a discrete solver's levels, with their values so far; or 0 for any other. */
ASTRA_API int64_t astra_solver_levels(const astra_solver *solver, double levels[ASTRA_MOST_LEVELS]);

/* Whether every slice has met the tolerance, so that further runs do nothing. */
ASTRA_API bool astra_solver_has_converged(const astra_solver *solver);

/* Fills a volume mask with 0 where the views show air, and else 1. Air is a stretch of rays below
 * `threshold`, and not at 0 in `sinogram_mask`, which may be NULL. It takes one more sinogram. */
ASTRA_API astra_status astra_find_support(astra_operator *op, const astra_array *sinogram,
                                          const astra_array *sinogram_mask, float threshold,
                                          astra_array *mask, const astra_progress *progress,
                                          astra_error *error);

ASTRA_END_C
#endif
