/* Settles `--iterations auto` and `--regularization auto` on a few slices, before the first slab.
 */
#include "pipeline/job.h"
#include "recon/holdout.h"

static astra_status run_trials(job *run, holdout *trial, const astra_progress *progress,
                               astra_error *error) {
    const problem *p = &run->problem;
    checkpoint *done = &run->done;
    /* Beside a sum over rays, the same prior weighs more against fewer views. */
    const double unit = (double)p->geometry->views / (double)trial->training.op->geometry->views;
    double weight = or_else(run->settings->regularization, 0);
    if (p->chooses_regularization)
        TRY(choose_regularization(trial, done->iterations, unit, &weight,
                                  &done->regularization_curve, progress, error));
    done->regularization = weight;
    trial->options.regularization = weight * unit;
    return p->chooses_iterations ? choose_iterations(trial, &done->iterations,
                                                     &done->iterations_curve, progress, error)
                                 : ASTRA_OK;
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
    int64_t chosen = 0;
    while (chosen + 1 < curve->count && curve->values[chosen] < value)
        ++chosen;
    NOTE(run->observer,
         "chose --%s %.6g, which misses the held-out views by %.3g%%; tried %" PRId64
         " from %.3g to %.3g",
         flag, value, 100 * curve->errors[chosen], curve->count, curve->values[0],
         curve->values[curve->count - 1]);
}

astra_status job_choose(job *run, const astra_progress *progress, astra_error *error) {
    problem *p = &run->problem;
    const checkpoint *done = &run->done;
    if (!problem_chooses(p))
        return ASTRA_OK;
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
    return ASTRA_OK;
}
