/* A regularization of 1, as the weights that go beside  |A x - b|^2 / 2.  docs/solvers.md derives
 * them. */
#ifndef RECON_PRIOR_H
#define RECON_PRIOR_H

#include "recon/solver.h"

double prior_view_width(const astra_solver_options *options, const astra_geometry *geometry);

/* Of  |x|^2 / 2. */
double prior_of_squares(const astra_solver *solver);

/* Of the sum of the slopes' lengths, whose differences are scaled to the shortest side of a voxel.
 */
typedef struct slope_prior {
    double weight;
    voxel_slope scale;
    double usual_delta; /* Huber's */
} slope_prior;
slope_prior prior_of_slopes(const astra_solver *solver);

/* A solver's array of `unit` times its regularization: one scalar, or one for each slice. */
astra_status prior_new_weights(astra_solver *solver, double unit, astra_array **weights,
                               astra_error *error);

#endif
