/* The searches for the weight and the number of iterations that predict held-out views best. */
#include "recon/holdout.h"

#include <stdlib.h>

/* Weights are powers of two. The search goes this many doublings from its start at most, and only
 * while it gains this share. */
enum { FARTHEST_DOUBLINGS = 16 };
static const double LEAST_GAIN = 1e-4;

static astra_status try_weight(holdout *trial, int exponent, int64_t iterations, astra_curve *curve,
                               double *its_error, const astra_progress *progress,
                               astra_error *error) {
    astra_solver *solver = NULL;
    trial->options.regularization = ldexp(1, exponent);
    TRY(holdout_begin(trial, &solver, progress, error));
    const astra_status status = astra_solver_run(solver, iterations, progress, error);
    astra_solver_destroy(solver);
    TRY(status);
    TRY(holdout_error(trial, its_error, progress, error));
    return curve_add(curve, trial->options.regularization, *its_error, error);
}

/* About right for a few per cent of noise in each voxel. */
static int usual_exponent(const holdout *trial) {
    const double details_in_pixel = 1000 / (double)trial->held.op->geometry->columns;
    const bool has_slopes =
        trial->options.algorithm == ASTRA_ALGORITHM_TV || trial->options.prior == ASTRA_PRIOR_HUBER;
    const double usual = has_slopes ? 0.1 * trial->peak * details_in_pixel * details_in_pixel
                                    : 0.2 * details_in_pixel;
    return (int)fmin(fmax(round(log2(usual)), -20), 20);
}

astra_status choose_regularization(holdout *trial, int64_t iterations, astra_curve *curve,
                                   const astra_progress *progress, astra_error *error) {
    const int start = usual_exponent(trial);
    int best = start;
    double least = 0, its_error = 0;
    TRY(try_weight(trial, best, iterations, curve, &least, progress, error));
    for (int stride = 2; stride >= -2 && best == start; stride -= 4)
        while (abs(best + stride - start) <= FARTHEST_DOUBLINGS) {
            TRY(try_weight(trial, best + stride, iterations, curve, &its_error, progress, error));
            if (!(its_error < least * (1 - LEAST_GAIN)))
                break;
            best += stride;
            least = its_error;
        }
    for (int stride = 1; stride >= -1; stride -= 2) {
        TRY(try_weight(trial, best + stride, iterations, curve, &its_error, progress, error));
        if (its_error < least)
            break;
    }
    trial->options.regularization = curve->values[curve_first_near_least(curve, 0)];
    return ASTRA_OK;
}

/* The error of the prediction falls for a little longer than that of the picture does. */
static double slack_of(const holdout *trial) {
    if (getenv("SLACK"))
        return atof(getenv("SLACK"));
    return trial->options.regularization > 0 ? 0.001 : 0.01;
}

/* Goes on until half as many iterations again, and a few, have brought nothing. */
static astra_status follow(holdout *trial, astra_solver *solver, int64_t most, astra_curve *curve,
                           const astra_progress *progress, astra_error *error) {
    enum { FEW = 6 };
    while (curve->count < most) {
        double its_error = 0;
        TRY(astra_solver_run(solver, 1, progress, error));
        TRY(holdout_error(trial, &its_error, progress, error));
        TRY(curve_add(curve, (double)curve->count + 1, its_error, error));
        if (curve->count > 3 * (curve_first_near_least(curve, slack_of(trial)) + 1) / 2 + FEW)
            break;
    }
    return ASTRA_OK;
}

astra_status choose_iterations(holdout *trial, int64_t *iterations, astra_curve *curve,
                               const astra_progress *progress, astra_error *error) {
    enum { TIMES_USUAL = 10 };
    astra_solver *solver = NULL;
    TRY(holdout_begin(trial, &solver, progress, error));
    const astra_status status =
        follow(trial, solver, min64(TIMES_USUAL * *iterations, MOST_CHOSEN_ITERATIONS), curve,
               progress, error);
    astra_solver_destroy(solver);
    TRY(status);
    *iterations = curve_first_near_least(curve, slack_of(trial)) + 1;
    return ASTRA_OK;
}
