/* The searches for the weight and the number of iterations that predict held-out views best. */
#include "recon/holdout.h"
#include "recon/methods/methods.h"

#include <stdlib.h>

/* Weights come from the series 1, 1.5, 2, 3, 4, 6 and so on, which decimals give exactly. They go
 * up to this many steps from the usual one. */
enum { FARTHEST = 32, DOUBLING = 2 };

/* The share by which a choice may miss the least error. Without a prior that keeps edges, the
 * prediction goes on improving after the picture has begun to fill with noise, so the smoothest
 * result within the slack is taken. These did best on simulated scans. */
static const double SLACK[] = {[ASTRA_ALGORITHM_SIRT] = 0.015,    [ASTRA_ALGORITHM_CGLS] = 0.04,
                               [ASTRA_ALGORITHM_SART] = 0.025,    [ASTRA_ALGORITHM_MLEM] = 0.007,
                               [ASTRA_ALGORITHM_TV] = 0.025,      [ASTRA_ALGORITHM_LBFGS] = 0.03,
                               [ASTRA_ALGORITHM_DISCRETE] = 0.025};
static const double TIKHONOV_SLACK = 0.03, EDGES_SLACK = 0.004, LEAST_SLACK = 0.001;

typedef struct weight_search {
    holdout *trial;
    int64_t iterations;
    astra_curve *curve;
    const astra_progress *progress;
    astra_error *error;
    double usual;
    double errors[2 * FARTHEST + 1]; /* by steps from that; NaN until they are tried */
    int best;
    bool is_counted[2 * FARTHEST + 1];
} weight_search;

static bool keeps_edges(const holdout *trial) {
    return prior_keeps_edges(method_prior(&trial->options));
}

/* About right for a few per cent of noise in each voxel. On wide scans, real or simulated, the best
 * weight for edges no longer falls with the pixel. */
static double usual_weight(const holdout *trial) {
    const astra_geometry *geometry = trial->held.op->geometry;
    const double details_in_pixel =
                     1000 * geometry->pixel_width / prior_view_width(&trial->options, geometry),
                 usual = keeps_edges(trial)
                             ? trial->peak * fmax(0.1 * pow(details_in_pixel, 2), 1.2)
                             : 0.5 * details_in_pixel;
    return exp2(fmin(fmax(round(log2(usual)), -20), 20));
}

static double weight_at(const weight_search *s, int place) {
    return ldexp(s->usual * (place % DOUBLING ? 1.5 : 1), (int)floor((double)place / DOUBLING));
}

static double error_at(const weight_search *s, int place) {
    return place < -FARTHEST || place > FARTHEST ? INFINITY : s->errors[FARTHEST + place];
}

/* The untried places nearest to one, in doublings, for each of the trial's copies. Gives their
 * count. */
static int64_t places_about(const weight_search *s, int place, int *places) {
    int64_t count = 0;
    for (int i = 0; i <= 2 * FARTHEST && count < s->trial->copies; ++i) {
        const int other = place + (i % 2 ? 1 + i / 2 : -i / 2) * DOUBLING;
        if (isnan(error_at(s, other)))
            places[count++] = other;
    }
    return count;
}

static astra_status solve_with(weight_search *s, const int *places, int64_t count) {
    holdout *trial = s->trial;
    const int64_t each = trial->volume->span.slices / trial->copies;
    OWNED(free) double *weights = NULL;
    ALLOCATE(weights, count * each, s->error);
    for (int64_t slice = 0; slice < count * each; ++slice)
        weights[slice] = weight_at(s, places[slice / each]) * trial->weight_factor;
    trial->options.regularization = weights[0];
    trial->options.slice_regularizations = count > 1 ? weights : NULL;
    OWNED(astra_solver_destroy) astra_solver *solver = NULL;
    const astra_status status = holdout_begin(trial, count, &solver, s->progress, s->error);
    trial->options.slice_regularizations = NULL;
    return status == ASTRA_OK ? astra_solver_run(solver, s->iterations, s->progress, s->error)
                              : status;
}

/* Where the trial has room, its neighbours are solved with it. They count only once they are asked
 * for, so the choice does not depend on that room. One becomes the best if it gains more than a
 * trifle. */
static astra_status try_weight(weight_search *s, int place) {
    static const double TRIFLE = 1e-4;
    if (abs(place) > FARTHEST || s->is_counted[FARTHEST + place])
        return ASTRA_OK;
    if (isnan(error_at(s, place))) {
        int places[MOST_TRIAL_COPIES] = {0};
        const int64_t count = places_about(s, place, places);
        TRY(solve_with(s, places, count));
        for (int64_t i = 0; i < count; ++i)
            TRY(holdout_error(s->trial, i, &s->errors[FARTHEST + places[i]], s->progress,
                              s->error));
    }
    s->is_counted[FARTHEST + place] = true;
    s->best = error_at(s, place) < (1 - TRIFLE) * error_at(s, s->best) ? place : s->best;
    return curve_add(s->curve, weight_at(s, place), error_at(s, place), s->error);
}

/* Until neither neighbour of the best is better. */
static astra_status descend(weight_search *s) {
    for (int from = s->best - 1; from != s->best;) {
        from = s->best;
        TRY(try_weight(s, from + DOUBLING));
        if (s->best == from)
            TRY(try_weight(s, from - DOUBLING));
    }
    return ASTRA_OK;
}

/* Raises `place` for as long as the error stays within the slack of the least. */
static astra_status climb(weight_search *s, int *place, int stride, double slack) {
    for (;; *place += stride) {
        TRY(try_weight(s, *place + stride));
        if (!(error_at(s, *place + stride) < (1 + slack) * error_at(s, s->best)))
            return ASTRA_OK;
    }
}

static astra_status search_weights(holdout *trial, int64_t iterations, double *chosen,
                                   astra_curve *curve, const astra_progress *progress,
                                   astra_error *error) {
    weight_search s = {trial, iterations, curve, progress, error, usual_weight(trial)};
    for (int i = 0; i < COUNT_OF(s.errors); ++i)
        s.errors[i] = NAN;
    TRY(try_weight(&s, 0));

    TRY(descend(&s));
    const double slack = keeps_edges(trial) ? EDGES_SLACK : TIKHONOV_SLACK;
    int heaviest = s.best;
    TRY(climb(&s, &heaviest, DOUBLING, slack));
    if (!keeps_edges(trial)) /* Tikhonov's best weight is a narrow one */
        TRY(climb(&s, &heaviest, 1, slack));
    *chosen = weight_at(&s, heaviest);
    return ASTRA_OK;
}

/* The convex problem that the discrete method begins with. */
static astra_solver_options without_levels(astra_solver_options o) {
    o.algorithm = ASTRA_ALGORITHM_TV;
    o.prior = o.prior ? o.prior : ASTRA_PRIOR_WEDGE;
    o.min = o.levels ? (float)o.levels[0] : 0;
    o.max = o.levels ? (float)o.levels[o.level_count - 1] : INFINITY;
    o.level_count = 0;
    o.levels = NULL;
    return o;
}

astra_status choose_regularization(holdout *trial, int64_t iterations, double *chosen,
                                   astra_curve *curve, const astra_progress *progress,
                                   astra_error *error) {
    const astra_solver_options asked = trial->options;
    if (method_of(asked.algorithm)->features & TAKES_LEVELS) { /* it would take ten times as long */
        trial->options = without_levels(asked);
        iterations = solver_usual_iterations(&trial->options);
    }
    const astra_status status = search_weights(trial, iterations, chosen, curve, progress, error);
    trial->options = asked;
    return status;
}

double miss_with(const astra_curve *curve, double value) {
    int64_t chosen = 0;
    while (chosen + 1 < curve->count && curve->values[chosen] < value)
        ++chosen;
    return curve->errors[chosen];
}

bool is_doubtful_miss(double miss) {
    static const double HOPELESS = 0.95; /* a volume of zeros misses by 1 */
    return !(miss > 0 && miss < HOPELESS);
}

static int64_t best_so_far(const holdout *trial, const astra_curve *curve) {
    const astra_solver_options *o = &trial->options;
    return 1 +
           curve_first_near_least(curve, o->regularization > 0 ? LEAST_SLACK : SLACK[o->algorithm]);
}

/* Goes on until half as many iterations again, and a few, have brought nothing. */
static astra_status follow(holdout *trial, astra_solver *solver, int64_t most, astra_curve *curve,
                           const astra_progress *progress, astra_error *error) {
    enum { FEW = 6 };
    while (curve->count < min64(most, 3 * best_so_far(trial, curve) / 2 + FEW)) {
        double its_error = 0;
        TRY(astra_solver_run(solver, 1, progress, error));
        TRY(holdout_error(trial, 0, &its_error, progress, error));
        TRY(curve_add(curve, (double)curve->count + 1, its_error, error));
    }
    return ASTRA_OK;
}

astra_status choose_iterations(holdout *trial, double weight, bool was_asked, int64_t *iterations,
                               astra_curve *curve, const astra_progress *progress,
                               astra_error *error) {
    enum { TIMES_USUAL = 10 };
    const int64_t most = min64(TIMES_USUAL * *iterations, MOST_CHOSEN_ITERATIONS);
    trial->options.regularization = weight * trial->weight_factor;
    OWNED(astra_solver_destroy) astra_solver *solver = NULL;
    TRY(holdout_begin(trial, 1, &solver, progress, error));
    TRY(follow(trial, solver, most, curve, progress, error));
    const int64_t best = best_so_far(trial, curve);
    if (was_asked || !is_doubtful_miss(miss_with(curve, (double)best)))
        *iterations = best;
    else
        curve_release(curve);
    return ASTRA_OK;
}
