/* The table of priors. A regularization of 1 becomes the weight that goes beside  |A x - b|^2 / 2
 * as docs/solvers.md derives it. */
#pragma once

#include "recon/priors/move_steps.h"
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

    astra_array *fields, *field_neighbours[2]; /* the prior's further volumes, likewise */
    voxel_slope hidden; /* the direction of the slopes that a missing wedge hides... */
    float ease;         /* ...and the share of the weight that they get */
} prior_term;

/* Some slices that the primal-dual method has just moved. */
typedef struct moved_voxels {
    astra_range slices;
    voxel_move move;
    float step; /* under the caller's proximal map, that of all slices */
} moved_voxels;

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

    /* The rest are for the primal-dual method, and may be NULL. */
    int (*count_fields)(int axes); /* further volumes that it holds, which are saved too */
    astra_status (*init)(astra_solver *solver, prior_term *term, astra_error *error);
    astra_status (*begin_pass)(const astra_solver *solver, const prior_term *term,
                               const astra_array *x, astra_error *error);
    astra_status (*begin_turn)(const astra_solver *solver, const prior_term *term, span steps,
                               astra_error *error);
    /* In place of duals: its own proximal map. */
    astra_status (*move)(const astra_solver *solver, const prior_term *term, moved_voxels moved,
                         astra_error *error);
} prior_info;

#define FOR_EACH_PRIOR(X) X(NO) X(TIKHONOV) X(HUBER) X(TOTAL_VARIATION) X(WEDGE) X(TGV)
#define DECLARE(name) extern const prior_info name##_PRIOR;
FOR_EACH_PRIOR(DECLARE)
#undef DECLARE
extern const prior_info OWN_PROXIMAL_PRIOR, OWN_DENOISER_PRIOR;

/* The one that --prior names; NULL for ASTRA_PRIOR_AUTO, and for what is no astra_prior. */
const prior_info *prior_named(astra_prior prior);

static inline bool prior_keeps_edges(const prior_info *prior) {
    return prior->features & TAKES_PRIOR_DIMENSIONS;
}

static inline bool prior_is_smooth(const prior_info *prior) {
    return !prior->proximal && !prior->move;
}

/* The volumes that it holds, with slopes along so many axes. */
int prior_count_volumes(const prior_info *prior, int axes);

/* The unit weight of total variation, which sets the term's scale. */
double prior_of_variation(const astra_solver *solver, prior_term *term);

/* Those of some slices. */
dual_field prior_duals(const prior_term *term, astra_range slices);

/* In a team, fills one of the term's neighbours from the next member's `volume`. */
astra_status prior_fetch_neighbour(const astra_solver *solver, const prior_term *term, span volume,
                                   bool above, astra_error *error);

/* Makes the term of the solver's own prior. */
astra_status prior_term_init(astra_solver *solver, prior_term *term, astra_error *error);

double prior_view_width(const astra_solver_options *options, const astra_geometry *geometry);

/* The unit weights of  |x|^2 / 2,  and of the same for the change from the first guess. */
double prior_of_squares(const astra_solver *solver);
double prior_of_time(const astra_solver *solver);

/* The unit weight of the sum of the slopes' lengths, whose differences are scaled to a voxel's
 * shortest side. */
typedef struct slope_prior {
    double weight, side;
    voxel_slope scale;
} slope_prior;
slope_prior prior_of_slopes(const astra_solver *solver);
