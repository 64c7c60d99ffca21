/* Total variation that is quadratic for small slopes, and so has a gradient. */
#include "recon/priors/huber_steps.h"
#include "recon/priors/prior.h"

/* Huber's prior turns at this slope, with the width as the unit of length. With more, edges blur;
 * with less, L-BFGS slows down. It follows no voxel, or binning would change the prior. */
static const double HUBER_SLOPE = 2;

static double unit_weight(const astra_solver *solver, prior_term *term) {
    const slope_prior slopes = prior_of_slopes(solver);
    const double width = prior_view_width(&solver->options, solver->op->geometry),
                 given = solver->options.huber_delta,
                 delta = given > 0 ? given : HUBER_SLOPE * slopes.side / width / width;
    term->scale = (voxel_slope){(float)(slopes.scale.x / delta), (float)(slopes.scale.y / delta),
                                (float)(slopes.scale.z / delta)};
    return slopes.weight * delta;
}

static astra_status add_gradient(const astra_solver *solver, const prior_term *term, span x,
                                 span gradient, double *energies, astra_error *error) {
    TRY(prior_fetch_neighbour(solver, term, x, false, error));
    TRY(prior_fetch_neighbour(solver, term, x, true, error));
    return SUM_STEP_ON(solver->context, huber, span_shape(x), energies, error,
                       {x, gradient, array_repeating(term->weights), term->scale,
                        span_or_none(term->neighbours[0]), span_or_none(term->neighbours[1])});
}

const prior_info HUBER_PRIOR = {"huber", TAKES_PRIOR_OPTIONS, false, unit_weight, add_gradient};
