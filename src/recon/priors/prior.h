/* The table of priors. A regularization of 1 becomes the weight that goes beside  |A x - b|^2 / 2
 * as docs/solvers.md derives it. */
#pragma once

#include "recon/priors/total_variation_steps.h"
#include "recon/solver/solver.h"

/* A prior as one solver holds it. The solver owns the arrays. */
typedef struct prior_term {
    astra_array *weights; /* one scalar, or one for each slice */
    voxel_slope scale;    /* of the differences along each axis */
    astra_array *duals;
    /* In a team, the slices below and above its own, of the duals or of a volume. NULL at an end.
     */
    astra_array *neighbours[2];
} prior_term;

typedef struct prior_info {
    const char *name;
    unsigned features; /* the method_features that it reads */
    bool has_duals;    /* a volume that it holds, which is also part of a saved iterate */
    /* Sets the term's scale, and gives the weight for a regularization of 1. */
    double (*unit_weight)(const astra_solver *solver, prior_term *term);
    /* For a smooth prior: adds its gradient at `x`, and gives each slice's energy. */
    astra_status (*add_gradient)(const astra_solver *solver, const prior_term *term, span x,
                                 span gradient, double *energies, astra_error *error);
    /* For a prior that is not smooth: moves the duals of some slices by `steps` times the slopes of
     * `x`, and applies the proximal map of its conjugate. `x` begins at those, and goes on in
     * `above` unless that is absent. */
    astra_status (*proximal)(const astra_solver *solver, const prior_term *term, astra_range slices,
                             span x, span above, span steps, astra_error *error);
} prior_info;

#define FOR_EACH_PRIOR(X) X(NO) X(TIKHONOV) X(HUBER) X(TOTAL_VARIATION)
#define DECLARE(name) extern const prior_info name##_PRIOR;
FOR_EACH_PRIOR(DECLARE)
#undef DECLARE

/* The one that --prior names; NULL for ASTRA_PRIOR_AUTO, and for what is no astra_prior. */
const prior_info *prior_named(astra_prior prior);

static inline bool prior_keeps_edges(const prior_info *prior) {
    return prior->features & TAKES_PRIOR_DIMENSIONS;
}

/* Those of some slices. */
dual_field prior_duals(const prior_term *term, astra_range slices);

/* In a team, fills one of the term's neighbours from the next member's `volume`. */
astra_status prior_fetch_neighbour(const astra_solver *solver, const prior_term *term, span volume,
                                   bool above, astra_error *error);

/* Makes the term of the solver's own prior. */
astra_status prior_term_init(astra_solver *solver, prior_term *term, astra_error *error);

double prior_view_width(const astra_solver_options *options, const astra_geometry *geometry);

/* The unit weight of  |x|^2 / 2. */
double prior_of_squares(const astra_solver *solver);

/* The unit weight of the sum of the slopes' lengths, whose differences are scaled to a voxel's
 * shortest side. */
typedef struct slope_prior {
    double weight, side;
    voxel_slope scale;
} slope_prior;
slope_prior prior_of_slopes(const astra_solver *solver);
