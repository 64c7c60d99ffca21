/* Resolves `--iterations auto`, `--regularization auto` and a 3D prior's tolerance on a few slices,
 * before the first slab. */
#include "base/text/number.h"
#include "recon/holdout.h"
#include "run/job.h"

static astra_status run_trials(recon_job *job, holdout *trial, const astra_progress *progress,
                               astra_error *error) {
    const recon_problem *p = &job->problem;
    checkpoint *done = &job->done;
    done->regularization = or_else(p->request.regularization, 0);
    if (p->chooses_regularization)
        TRY(choose_regularization(trial, done->iterations, &done->regularization,
                                  &done->regularization_curve, progress, error));
    if (!p->chooses_iterations)
        return ASTRA_OK;
    return choose_iterations(trial, done->regularization, p->request.iterations == ASTRA_AUTO,
                             &done->iterations, &done->iterations_curve, progress, error);
}

static astra_status choose(recon_job *job, const astra_progress *progress, astra_error *error) {
    const recon_problem *p = &job->problem;
    slab_worker *worker = job->workers;
    NOTE(job->start->observer,
         "choosing %s%s%s on %" PRId64 " slice%s, with one view in %d held out",
         p->chooses_regularization ? "--regularization" : "",
         p->chooses_regularization && p->chooses_iterations ? " and " : "",
         p->chooses_iterations ? "--iterations" : "", p->trial_slices.count,
         p->trial_slices.count == 1 ? "" : "s", HOLDOUT_STRIDE);
    const bool is_in_series = job->follows || p->request.time_regularization > 0;
    if (volume_is_open(&p->side.guess.stored) && !is_in_series)
        WARN(job->start->observer,
             "if --init was made from this scan, it has seen the views that are held "
             "out, so the automatic choice will stay too close to it");
    TRY(worker_load_part(worker, p->trial_slices, p->trial_rows, progress, error));
    slab_arrays part;
    const astra_solver_options options = worker_arrays(worker, &part);
    SCOPED(holdout_release) holdout trial = {0};
    const int64_t copies = plan_trial_copies(p, &job->plan);
    astra_array volumes = array_part(worker->volume, 0, 0, copies * p->trial_slices.count);
    TRY(holdout_init(&trial, worker->op, &part.sinogram, &volumes, copies, &options,
                     (guesser){worker_guess, worker}, error));
    return run_trials(job, &trial, progress, error);
}

static void tell_choice(const recon_job *job, const char *flag, double value,
                        const astra_curve *curve) {
    if (curve->count == 0)
        return;
    const double miss = miss_with(curve, value);
    NOTE(job->start->observer,
         "chose --%s %.6g, which misses the held-out views by %.3g%%; tried %" PRId64
         " from %.3g to %.3g",
         flag, value, 100 * miss, curve->count, curve->values[0], curve->values[curve->count - 1]);
    if (is_doubtful_miss(miss))
        WARN(job->start->observer,
             "--%s %.6g is doubtful: the slices that were tried show only air or noise; check the "
             "picture, or give a number, such as the choice for some --slices through the sample",
             flag, value);
}

static astra_status resolve_choices(recon_job *job, const astra_progress *progress,
                                    astra_error *error) {
    const recon_problem *p = &job->problem;
    const checkpoint *done = &job->done;
    if (!checkpoint_has_choices(done)) {
        const astra_status status = choose(job, progress, error);
        if (status != ASTRA_OK) { /* half a curve is no work to keep */
            curve_release(&job->done.regularization_curve);
            curve_release(&job->done.iterations_curve);
            return status;
        }
        TRY(job_save(job, error));
    }
    job->solver.iterations = done->iterations;
    if (p->chooses_regularization)
        job->solver.options.regularization = done->regularization;
    tell_choice(job, "regularization", done->regularization, &done->regularization_curve);
    tell_choice(job, "iterations", (double)done->iterations, &done->iterations_curve);
    if (p->request.iterations == 0 && p->chooses_iterations && done->iterations_curve.count == 0)
        NOTE(job->start->observer,
             "those slices show only air or noise, so --iterations is %" PRId64, done->iterations);
    return ASTRA_OK;
}

/* On the trial's slices, with all their views. The solver borrows `part`. */
static astra_status run_trial(recon_job *job, int64_t iterations, slab_arrays *part,
                              astra_solver **solver, const astra_progress *progress,
                              astra_error *error) {
    const recon_problem *p = &job->problem;
    slab_worker *worker = job->workers;
    TRY(worker_load_part(worker, p->trial_slices, p->trial_rows, progress, error));
    const astra_solver_options options = worker_arrays(worker, part);
    TRY(worker_guess(worker, worker->op, &part->sinogram, &part->volume, progress, error));
    TRY(astra_solver_create(worker->op, &part->sinogram, &part->volume, &options, solver, error));
    return astra_solver_run(*solver, iterations, progress, error);
}

/* A resumed run finds the same values again. They are rounded, to be given again as the flag. */
static astra_status resolve_levels(recon_job *job, const astra_progress *progress,
                                   astra_error *error) {
    slab_arrays part;
    OWNED(astra_solver_destroy) astra_solver *solver = NULL;
    double *levels = job->solver.levels;
    TRY(run_trial(job, LEVEL_FITTING_PASSES, &part, &solver, progress, error));
    const int64_t count = astra_solver_levels(solver, levels);
    REQUIRE(levels[count - 1] > 0, error,
            "the slices that were tried show no matter to fit --levels to; give their values");
    char listed[128] = "0";
    for (int64_t i = 1; i < count; ++i) {
        levels[i] = number_rounded(levels[i], levels[count - 1], 6);
        text_append(listed, sizeof listed, ",%g", levels[i]);
    }
    job->solver.options.levels = levels;
    NOTE(job->start->observer, "fitted --levels %s", listed);
    return ASTRA_OK;
}

/* A resumed run finds the same count again. */
static astra_status resolve_tolerance(recon_job *job, const astra_progress *progress,
                                      astra_error *error) {
    slab_arrays part;
    OWNED(astra_solver_destroy) astra_solver *solver = NULL;
    TRY(run_trial(job, job->solver.iterations, &part, &solver, progress, error));
    job->done.iterations = job->solver.iterations = astra_solver_iterations(solver);
    job->done.sums.slabs_short_of_tolerance = !astra_solver_has_converged(solver);
    job->solver.options.tolerance = 0;
    return ASTRA_OK;
}

astra_status job_choose(recon_job *job, const astra_progress *progress, astra_error *error) {
    if (!job->done.identity) /* it has no work folder */
        job->done.iterations = job->solver.iterations;
    if (problem_chooses(&job->problem))
        TRY(resolve_choices(job, progress, error));
    if (problem_fits_levels(&job->problem))
        TRY(resolve_levels(job, progress, error));
    if (problem_tries_tolerance(&job->problem))
        TRY(resolve_tolerance(job, progress, error));
    job->has_chosen = true;
    return ASTRA_OK;
}
