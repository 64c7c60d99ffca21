/* The algorithm's settings: those that it has no use for, and those that are left to us. */
#include "pipeline/job.h"
#include "recon/holdout.h"

enum { MOST_ITERATIONS = 10000000 };

static const char *const ITERATIVE = "any --algorithm but fbp";

typedef struct asking {
    astra_settings *settings;
    const astra_observer *observer;
} asking;

static void drop_unless(const asking *run, bool is_used, const char *flag, const char *users) {
    const astra_settings defaults = astra_settings_defaults();
    if (!is_used &&
        option_reset(astra_option_find(astra_settings_options(), flag), run->settings, &defaults))
        WARN(run->observer, "--%s has no effect: it is for %s", flag, users);
}

static void drop_unused(const asking *run) {
    astra_settings *s = run->settings;
    const solver_method *method = solver_method_of(s->algorithm);
    const unsigned takes = method ? method->features : TAKES_BOUNDS;
    static const char *const OF_ANY_SOLVER[] = {
        "iterations", "supersampling", "checkpoint-interval", "tolerance",
        "init",       "volume-mask",   "sinogram-mask"};
    for (int i = 0; i < COUNT_OF(OF_ANY_SOLVER); ++i)
        drop_unless(run, method, OF_ANY_SOLVER[i], ITERATIVE);
    drop_unless(run, !method || starts_from_fbp(s), "filter", "--algorithm fbp, or --init fbp");
    drop_unless(run, takes & TAKES_BOUNDS, "min", "any --algorithm but cgls");
    drop_unless(run, takes & TAKES_BOUNDS, "max", "any --algorithm but cgls");
    drop_unless(run, takes & TAKES_RELAXATION, "relaxation", "--algorithm sirt or sart");
    drop_unless(run, takes & TAKES_SUBSETS, "subsets", "--algorithm sart, mlem or tv");
    drop_unless(run, takes & TAKES_SMOOTHING, "photon-weights", "--algorithm tv or lbfgs");
    drop_unless(run, takes & TAKES_PRIOR, "prior", "--algorithm lbfgs");
    drop_unless(run, takes & TAKES_REGULARIZATION && s->prior != ASTRA_PRIOR_NONE, "regularization",
                "--algorithm cgls or tv, or lbfgs with a prior");
    const bool is_huber = takes & TAKES_PRIOR && s->prior <= ASTRA_PRIOR_HUBER;
    drop_unless(run, is_huber, "huber-delta", "--algorithm lbfgs with --prior huber");
    drop_unless(run, is_huber || s->algorithm == ASTRA_ALGORITHM_TV, "prior-dimensions",
                "--algorithm tv, or lbfgs with --prior huber");
}

static astra_status check_values(const astra_settings *s, astra_error *error) {
    REQUIRE(!(s->min > s->max), error, "--min (%g) is above --max (%g)", s->min, s->max);
    REQUIRE(!(s->relaxation <= 0 || s->relaxation >= 2), error,
            "--relaxation is %g; it converges only above 0 and below 2", s->relaxation);
    REQUIRE(s->iterations <= MOST_ITERATIONS, error, "--iterations is %" PRId64 "; the limit is %d",
            s->iterations, MOST_ITERATIONS);
    REQUIRE(!(s->tolerance < 0 || s->tolerance >= 1), error,
            "--tolerance is %g; it is a share of the volume's norm, such as 1e-3", s->tolerance);
    REQUIRE(!(s->huber_delta <= 0), error,
            "--huber-delta is %g; it is a step in attenuation, above 0", s->huber_delta);
    REQUIRE(!(s->checkpoint_interval < 0), error,
            "--checkpoint-interval is %g; it must be 0 or more seconds", s->checkpoint_interval);
    return ASTRA_OK;
}

astra_status settle_algorithm(astra_settings *s, const astra_observer *observer,
                              astra_error *error) {
    TRY(check_values(s, error));
    if (s->device.device == ASTRA_DEVICE_CPU && s->gpu_memory_limit)
        WARN(observer, "--gpu-memory-limit has no effect: it is for --device cuda");
    if (s->init && strcmp(s->init, "zero") == 0)
        s->init = NULL;
    /* It is the only prior that CGLS has. */
    if (s->algorithm == ASTRA_ALGORITHM_CGLS && s->prior == ASTRA_PRIOR_TIKHONOV) {
        s->prior = ASTRA_PRIOR_AUTO;
        s->regularization = or_else(s->regularization, ASTRA_AUTO);
    }
    drop_unused(&(asking){s, observer});
    if (s->algorithm >= ASTRA_ALGORITHM_TV && s->prior != ASTRA_PRIOR_NONE)
        s->regularization = or_else(s->regularization, ASTRA_AUTO);
    return ASTRA_OK;
}

/* Without a prior, only stopping keeps the noise out. A tolerance says when to stop, and a first
 * guess from a file may have seen the views that would be held out. */
bool chooses_iterations(const astra_settings *s) {
    const bool has_prior = s->regularization == ASTRA_AUTO || s->regularization > 0;
    return s->iterations == ASTRA_AUTO ||
           (s->iterations == 0 && s->algorithm != ASTRA_ALGORITHM_FBP && !has_prior &&
            !(s->tolerance > 0) && (!s->init || starts_from_fbp(s)));
}

astra_status job_settle_algorithm(job *run, astra_error *error) {
    astra_settings *s = run->settings;
    TRY(settle_algorithm(s, run->observer, error));
    run->problem.chooses_regularization = s->regularization == ASTRA_AUTO;
    run->asked = *s;
    return ASTRA_OK;
}

/* What counts with subsets is their steps, and so the passes times the steps in each. */
static int64_t usual_iterations(const astra_solver_options *o) {
    static const struct {
        double steps, fewest_passes;
    } USUAL[] = {[ASTRA_ALGORITHM_SIRT] = {0, 300}, [ASTRA_ALGORITHM_CGLS] = {0, 30},
                 [ASTRA_ALGORITHM_SART] = {192, 1}, [ASTRA_ALGORITHM_MLEM] = {64, 2},
                 [ASTRA_ALGORITHM_TV] = {240, 30},  [ASTRA_ALGORITHM_LBFGS] = {0, 60}};
    const double in_pass = (double)o->subsets * (o->relaxation > 0 ? fmax(o->relaxation, 0.01) : 1);
    return (int64_t)fmax(round(USUAL[o->algorithm].steps / in_pass),
                         USUAL[o->algorithm].fewest_passes);
}

static void report_solver(const job *run) {
    const astra_solver_options *o = &run->problem.solver;
    const unsigned takes = solver_method_of(o->algorithm)->features;
    astra_settings *s = run->settings;
    s->iterations = given_or(run->asked.iterations, usual_iterations(o));
    s->subsets = takes & TAKES_SUBSETS ? o->subsets : 0;
    s->relaxation = takes & TAKES_RELAXATION ? or_else(run->asked.relaxation, o->relaxation) : NAN;
    s->prior = o->prior;
    s->prior_dimensions = solver_prior_axes(o) ? o->prior_dimensions : ASTRA_PRIOR_AS_OPERATOR;
}

astra_status job_settle_solver(job *run, astra_error *error) {
    const astra_settings *s = &run->asked;
    problem *p = &run->problem;
    const int64_t views = p->geometry->views;
    const astra_store bounds = problem_bounds(p);
    p->chooses_iterations =
        s->iterations == ASTRA_AUTO || (chooses_iterations(s) && views >= HOLDOUT_STRIDE);
    REQUIRE(s->subsets <= views, error,
            "--subsets is %" PRId64 ", but only %" PRId64 " views are in use", s->subsets, views);
    REQUIRE(!problem_chooses(p) || views >= HOLDOUT_STRIDE, error,
            "%" PRId64 " views are too few to hold some out; give --%s a number", views,
            p->chooses_iterations ? "iterations" : "regularization");
    p->solver = (astra_solver_options){
        s->algorithm,
        .tolerance = or_else(s->tolerance, 0),
        .min = bounds.min,
        .max = bounds.max,
        .relaxation = (float)or_else(s->relaxation, 0),
        .subsets = s->subsets,
        .regularization =
            p->chooses_regularization ? 1 : or_else(s->regularization, 0), /* for now */
        .prior_dimensions = s->prior_dimensions,
        .photon_weights = s->photon_weights,
        .prior = s->prior,
        .huber_delta = or_else(s->huber_delta, 0)};
    /* The stored width, so that cropping and padding leave a weight's meaning as it is. */
    const framing across = p->source.rig.across;
    p->solver.view_width = p->geometry->pixel_width * (double)across.stored / (double)across.bin;
    TRY(solver_options_settle(&p->solver, views, p->box.is_stack, error));
    report_solver(run);
    astra_weighting unused;
    astra_error why;
    if (starts_from_fbp(s) && astra_fbp_weighting(p->geometry, &unused, &why) != ASTRA_OK)
        return FAIL(error, why.status, "--init fbp cannot be used: %s", why.message);
    return problem_chooses(p) || problem_tries_tolerance(p) ? problem_place_trial(p, error)
                                                            : ASTRA_OK;
}
