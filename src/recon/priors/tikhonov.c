/* Half the sum of the voxels' squares. */
#include "recon/priors/prior.h"
#include "recon/priors/tikhonov_steps.h"

static double unit_weight(const astra_solver *solver, prior_term *term) {
    return prior_of_squares(solver);
}

static astra_status add_gradient(const astra_solver *solver, const prior_term *term, span x,
                                 span gradient, double *energies, astra_error *error) {
    return SUM_STEP_ON(solver->context, tikhonov, span_shape(x), energies, error,
                       {x, gradient, array_repeating(term->weights)});
}

const prior_info TIKHONOV_PRIOR = {"tikhonov", TAKES_REGULARIZATION, 0, unit_weight, add_gradient};
