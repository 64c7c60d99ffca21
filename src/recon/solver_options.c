/* Which algorithm takes which options, and their defaults. */
#include "recon/solver.h"

/* A default subset has at least this many views. */
enum { FEWEST_VIEWS_IN_SUBSET = 2 };

/* With more subsets than this, SART shortens its steps, or each would leave its own noise behind.
 */
static const float MOST_FULL_STEPS = 48;

static const double LIGHTEST_WEIGHT = 1e-12, HEAVIEST_WEIGHT = 1e12;

astra_solver_options astra_solver_defaults(astra_algorithm algorithm) {
    return (astra_solver_options){algorithm, .min = -INFINITY, .max = INFINITY};
}

const solver_method *solver_method_of(astra_algorithm algorithm) {
    static const solver_method *const METHODS[] = {
        [ASTRA_ALGORITHM_SIRT] = &SIRT_METHOD, [ASTRA_ALGORITHM_CGLS] = &CGLS_METHOD,
        [ASTRA_ALGORITHM_SART] = &SART_METHOD, [ASTRA_ALGORITHM_MLEM] = &MLEM_METHOD,
        [ASTRA_ALGORITHM_TV] = &TV_METHOD,     [ASTRA_ALGORITHM_LBFGS] = &LBFGS_METHOD};
    return (unsigned)algorithm < COUNT_OF(METHODS) ? METHODS[algorithm] : NULL;
}

static astra_status check_taken(const astra_solver_options *o, const solver_method *method,
                                astra_error *error) {
    const struct {
        bool is_given;
        solver_feature feature;
        const char *name;
    } options[] = {{o->min > -INFINITY || o->max < INFINITY, TAKES_BOUNDS, "bounds"},
                   {o->relaxation != 0, TAKES_RELAXATION, "relaxation"},
                   {o->subsets > 1, TAKES_SUBSETS, "subsets"},
                   {o->regularization != 0, TAKES_REGULARIZATION, "regularization"},
                   {o->prior_dimensions != 0, TAKES_SMOOTHING, "prior_dimensions"},
                   {o->photon_weights, TAKES_SMOOTHING, "photon_weights"},
                   {o->prior != 0, TAKES_PRIOR, "prior"},
                   {o->huber_delta != 0, TAKES_PRIOR, "huber_delta"}};
    for (int i = 0; i < COUNT_OF(options); ++i)
        REQUIRE(!options[i].is_given || method->features & options[i].feature, error,
                "%s takes no %s", method->name, options[i].name);
    return ASTRA_OK;
}

static astra_status check_weight(double weight, astra_error *error) {
    REQUIRE(weight == 0 || (weight >= LIGHTEST_WEIGHT && weight <= HEAVIEST_WEIGHT), error,
            "the regularization is %g; it must be 0, or from %g to %g", weight, LIGHTEST_WEIGHT,
            HEAVIEST_WEIGHT);
    return ASTRA_OK;
}

astra_status solver_options_take_weights(astra_solver_options *o, int64_t slices, bool is_stack,
                                         astra_error *error) {
    if (!o->slice_regularizations)
        return ASTRA_OK;
    REQUIRE(is_stack && o->prior_dimensions != ASTRA_PRIOR_3D, error,
            "these slices are coupled, so they take one regularization for all");
    o->regularization = 0;
    for (int64_t i = 0; i < slices; ++i) {
        TRY(check_weight(o->slice_regularizations[i], error));
        o->regularization = fmax(o->regularization, o->slice_regularizations[i]);
    }
    return ASTRA_OK;
}

static astra_status check_values(const astra_solver_options *o, int64_t views, astra_error *error) {
    REQUIRE(o->algorithm != ASTRA_ALGORITHM_MLEM || o->max > 0, error,
            "the upper bound is %g, but MLEM's voxels are above 0", o->max);
    REQUIRE(o->relaxation >= 0 && o->relaxation < 2, error,
            "the relaxation is %g; it converges only above 0 and below 2", o->relaxation);
    REQUIRE(o->subsets >= 0 && o->subsets <= views, error,
            "there cannot be %" PRId64 " subsets of %" PRId64 " views; take from 1 to %" PRId64,
            o->subsets, views, views);
    REQUIRE(o->tolerance >= 0 && o->tolerance < 1, error,
            "the tolerance is %g; it must be 0 or more, and below 1", o->tolerance);
    TRY(check_weight(o->regularization, error));
    REQUIRE(o->view_width >= 0 && isfinite(o->view_width), error,
            "the view's width is %g; it must be above 0, or 0 for the detector's", o->view_width);
    REQUIRE(o->huber_delta >= 0 && isfinite(o->huber_delta), error,
            "Huber's delta is %g; it must be above 0", o->huber_delta);
    REQUIRE((unsigned)o->prior <= ASTRA_PRIOR_NONE, error, "%d is not an astra_prior",
            (int)o->prior);
    REQUIRE((unsigned)o->prior_dimensions <= ASTRA_PRIOR_3D, error,
            "%d is not an astra_prior_dimensions", (int)o->prior_dimensions);
    return bounds_check(o->min, o->max, error);
}

astra_status solver_options_settle(astra_solver_options *o, int64_t views, bool is_stack,
                                   astra_error *error) {
    const solver_method *method = solver_method_of(o->algorithm);
    REQUIRE(o->algorithm != ASTRA_ALGORITHM_FBP, error,
            "FBP is not an iterative algorithm, and has calls of its own");
    REQUIRE(method, error, "%d is not an iterative astra_algorithm", (int)o->algorithm);
    TRY(check_taken(o, method, error));
    TRY(check_values(o, views, error));
    if (o->subsets == 0)
        o->subsets = max64(min64(method->usual_subsets, views / FEWEST_VIEWS_IN_SUBSET), 1);
    if (o->relaxation == 0 && method->features & TAKES_RELAXATION)
        o->relaxation = fminf(1, MOST_FULL_STEPS / (float)o->subsets);
    if (o->prior == ASTRA_PRIOR_AUTO && method->features & TAKES_PRIOR)
        o->prior = ASTRA_PRIOR_HUBER;
    if (o->prior_dimensions == ASTRA_PRIOR_AS_OPERATOR && method->features & TAKES_SMOOTHING)
        o->prior_dimensions = is_stack ? ASTRA_PRIOR_2D : ASTRA_PRIOR_3D;
    return ASTRA_OK;
}

int solver_prior_axes(const astra_solver_options *o) {
    const bool has_slopes = o->algorithm == ASTRA_ALGORITHM_TV || o->prior == ASTRA_PRIOR_HUBER;
    return !has_slopes || o->regularization == 0   ? 0
           : o->prior_dimensions == ASTRA_PRIOR_3D ? 3
                                                   : 2;
}
