/* Settles `--iterations auto`, `--regularization auto` and a 3D prior's tolerance on a few slices,
 * before the first slab. */
#include "pipeline/job.h"
#include "recon/holdout.h"

/* A volume of zeros misses the held-out views by 1. */
static const double HOPELESS_MISS = 0.95;

static double miss_with(const astra_curve *curve, double value) {
    int64_t chosen = 0;
    while (chosen + 1 < curve->count && curve->values[chosen] < value)
        ++chosen;
    return curve->errors[chosen];
}

static bool is_doubtful(double miss) {
    return !(miss > 0 && miss < HOPELESS_MISS);
}

/* Slices of air stop at once. Unless that choice was asked for, the others get the usual count. */
static astra_status try_iterations(job *run, holdout *trial, const astra_progress *progress,
                                   astra_error *error) {
    checkpoint *done = &run->done;
    int64_t chosen = done->iterations;
    TRY(choose_iterations(trial, &chosen, &done->iterations_curve, progress, error));
    if (run->asked.iterations == ASTRA_AUTO ||
        !is_doubtful(miss_with(&done->iterations_curve, (double)chosen)))
        done->iterations = chosen;
    else
        curve_release(&done->iterations_curve);
    return ASTRA_OK;
}

static astra_status run_trials(job *run, holdout *trial, const astra_progress *progress,
                               astra_error *error) {
    const problem *p = &run->problem;
    checkpoint *done = &run->done;
    const double unit = trial->weight_factor;
    double weight = or_else(run->settings->regularization, 0);
    if (p->chooses_regularization)
        TRY(choose_regularization(trial, done->iterations, unit, &weight,
                                  &done->regularization_curve, progress, error));
    done->regularization = weight;
    trial->options.regularization = weight * unit;
    return p->chooses_iterations ? try_iterations(run, trial, progress, error) : ASTRA_OK;
}

static astra_status choose(job *run, const astra_progress *progress, astra_error *error) {
    const problem *p = &run->problem;
    engine *lane = run->engines;
    NOTE(run->observer, "choosing %s%s%s on %" PRId64 " slice%s, with one view in %d held out",
         p->chooses_regularization ? "--regularization" : "",
         p->chooses_regularization && p->chooses_iterations ? " and " : "",
         p->chooses_iterations ? "--iterations" : "", p->trial_slices.count,
         p->trial_slices.count == 1 ? "" : "s", HOLDOUT_STRIDE);
    if (volume_is_open(&p->side.guess.stored))
        WARN(run->observer,
             "if --init was made from this scan, it has seen the views that are held "
             "out, so the automatic choice will stay too close to it");
    TRY(engine_load_part(lane, p->trial_slices, p->trial_rows, progress, error));
    slab_arrays part;
    const astra_solver_options options = engine_arrays(lane, &part);
    holdout trial;
    astra_status status = holdout_init(&trial, lane->op, &part.sinogram, &part.volume, &options,
                                       (guesser){engine_guess, lane}, error);
    if (status == ASTRA_OK)
        status = run_trials(run, &trial, progress, error);
    holdout_release(&trial);
    return status;
}

static void tell_choice(const job *run, const char *flag, double value, const astra_curve *curve) {
    if (curve->count == 0)
        return;
    const double miss = miss_with(curve, value);
    NOTE(run->observer,
         "chose --%s %.6g, which misses the held-out views by %.3g%%; tried %" PRId64
         " from %.3g to %.3g",
         flag, value, 100 * miss, curve->count, curve->values[0], curve->values[curve->count - 1]);
    if (is_doubtful(miss))
        WARN(run->observer,
             "--%s %.6g is doubtful: the slices that were tried show only air or noise; check the "
             "picture, or give a number, such as the choice for some --slices through the sample",
             flag, value);
}

static astra_status settle_choices(job *run, const astra_progress *progress, astra_error *error) {
    problem *p = &run->problem;
    const checkpoint *done = &run->done;
    if (!checkpoint_has_choices(done)) {
        const astra_status status = choose(run, progress, error);
        if (status != ASTRA_OK) { /* half a curve is no work to keep */
            curve_release(&run->done.regularization_curve);
            curve_release(&run->done.iterations_curve);
            return status;
        }
        TRY(job_save(run, error));
    }
    run->settings->iterations = done->iterations;
    if (p->chooses_regularization)
        p->solver.regularization = run->settings->regularization = done->regularization;
    tell_choice(run, "regularization", done->regularization, &done->regularization_curve);
    tell_choice(run, "iterations", (double)done->iterations, &done->iterations_curve);
    if (run->asked.iterations == 0 && done->iterations_curve.count > 0)
        run->report.applied |= cure_bit(ASTRA_CURE_ITERATIONS);
    else if (run->asked.iterations == 0 && p->chooses_iterations)
        NOTE(run->observer, "those slices show only air or noise, so --iterations is %" PRId64,
             done->iterations);
    return ASTRA_OK;
}

static astra_status run_to_tolerance(job *run, bool *is_met, const astra_progress *progress,
                                     astra_error *error) {
    const problem *p = &run->problem;
    engine *lane = run->engines;
    TRY(engine_load_part(lane, p->trial_slices, p->trial_rows, progress, error));
    slab_arrays part;
    const astra_solver_options options = engine_arrays(lane, &part);
    TRY(engine_guess(lane, lane->op, &part.sinogram, &part.volume, progress, error));
    astra_solver *solver = NULL;
    TRY(astra_solver_create(lane->op, &part.sinogram, &part.volume, &options, &solver, error));
    const astra_status status =
        astra_solver_run(solver, run->settings->iterations, progress, error);
    *is_met = astra_solver_has_converged(solver);
    run->settings->iterations = astra_solver_iterations(solver);
    astra_solver_destroy(solver);
    return status;
}

/* A resumed run finds the same count again. */
static astra_status settle_tolerance(job *run, const astra_progress *progress, astra_error *error) {
    bool is_met = false;
    TRY(run_to_tolerance(run, &is_met, progress, error));
    run->done.iterations = run->settings->iterations;
    run->done.sums.slabs_short_of_tolerance = !is_met;
    run->problem.solver.tolerance = 0;
    return ASTRA_OK;
}

astra_status job_choose(job *run, const astra_progress *progress, astra_error *error) {
    if (problem_chooses(&run->problem))
        TRY(settle_choices(run, progress, error));
    return problem_tries_tolerance(&run->problem) ? settle_tolerance(run, progress, error)
                                                  : ASTRA_OK;
}

astra_status job_choose_afresh(job *run, const astra_progress *progress, astra_error *error) {
    checkpoint_release(&run->done);
    run->done.iterations = run->settings->iterations;
    return job_choose(run, progress, error);
}
