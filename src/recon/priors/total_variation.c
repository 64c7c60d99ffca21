/* The sum of the slopes' lengths. */
#include "recon/priors/prior.h"
#include "recon/priors/total_variation_steps.h"

static astra_status proximal(const astra_solver *solver, const prior_term *term, astra_range slices,
                             span x, span above, span steps, astra_error *error) {
    const astra_shape over = {count_of(slices), x.lines, x.columns};
    return RUN_STEP_ON(solver->context, ascend, over, error,
                       {prior_duals(term, slices), x, above, steps});
}

const prior_info TOTAL_VARIATION_PRIOR = {"tv", TAKES_REGULARIZATION | TAKES_PRIOR_DIMENSIONS, true,
                                          prior_of_variation, .proximal = proximal};
