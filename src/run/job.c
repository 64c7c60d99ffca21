/* The whole job: refuses early what would fail late, and does the slabs that no earlier run has
 * finished. */
#include "run/job.h"

#include <math.h>
#include <stdlib.h>

static astra_status tell_sums(recon_job *job, astra_error *error) {
    const astra_observer *observer = job->start->observer;
    const tally *sums = &job->done.sums;
    const volume_spec *volume = &job->output.volume;
    scan_warn_of_repairs(problem_scan(&job->problem), sums->repairs);
    if (job->output.is_range_automatic)
        NOTE(observer, "the integers span %.4g to %.4g per %s", volume->range[0], volume->range[1],
             volume->length_unit);
    output_tell_saturation(&job->output, &sums->values);
    if (sums->slabs_short_of_tolerance > 0 && !job->problem.chooses_iterations)
        WARN(observer, "--tolerance %g was not met in %" PRId64 " iterations; raise --iterations",
             job->problem.request.tolerance, sums->longest_run);

    if (sums->longest_run > 0)
        ALLOCATE(job->residuals, sums->longest_run, error);
    for (int64_t i = 0; i < sums->longest_run; ++i)
        job->residuals[i] =
            sums->data_squared > 0 ? sqrt(sums->residuals_squared[i] / sums->data_squared) : 0;
    return ASTRA_OK;
}

/* Moving several files into place is not one step, so the checkpoint says when it has begun. */
static astra_status finish(recon_job *job, const astra_progress *progress, astra_error *error) {
    volume_output *out = &job->output;
    job_release_workers(job);
    const astra_status usable =
        scan_check_usable(problem_scan(&job->problem), job->done.sums.repairs, error);
    if (usable != ASTRA_OK) {
        checkpoint_release(&job->done); /* there is nothing in it to keep */
        return usable;
    }
    TRY(tell_sums(job, error));
    file_stamps now;
    if (identity_of_files(&job->start->scan.file, &now, NULL) != ASTRA_OK ||
        now.by[STAMP_CURRENT] != job->start->input_stamps.by[STAMP_CURRENT])
        WARN(job->start->observer,
             "the files of %s changed while they were read, so the volume may mix old and new "
             "frames; run again once the scan is whole",
             job->start->scan.file.path);
    if (!job->done.placing_stamp && out->is_reopened)
        TRY(output_reopen(out, job->start->scan.file.path, job->done.written, error));
    if (!job->done.placing_stamp)
        TRY(output_finish(out, progress, error));
    TRY(output_preview(out, error));
    if (!job->done.placing_stamp) {
        TRY(placement_clear(&out->place, out->work.path.text, error));
        TRY(placement_stamp(&out->place, out->work.path.text, &job->done.placing_stamp, error));
        TRY(job_save(job, error));
    }
    return placement_move(&out->place, out->work.path.text, error);
}

static void describe_output(recon_job *job, const recon_problem *problem) {
    job->output.volume = problem_volume(problem);
    job->output.volume.overwrite |= job->replaces_own;
}

/* Until the problem is made, it has the sketch's grid. */
static void init_output(recon_job *job, const char *path) {
    const astra_settings *request = &job->start->request;
    job->output = (volume_output){
        .preview = request->preview, request->dry_run, job->start->observer, job_provenance(job)};
    job->output.keeps_cuts = true;
    describe_output(job, &job->sketch);
    output_init(&job->output, path);
    job->output.is_range_automatic |= job->may_widen_range;
    job->start->scratch_home = home_of(job->output.work.path.text);
}

astra_status job_open(recon_job *job, const char *output_path, astra_error *error) {
    TRY(startup_sketch(job->start, &job->start->request, output_path, &job->sketch, error));
    return job_check_divisible(job, error);
}

astra_status job_prepare(recon_job *job, const char *output_path, bool checks_scan,
                         const astra_progress *progress, astra_error *error) {
    job_startup *start = job->start;
    const recon_problem *problem = &job->problem;
    if (!job->output.place.volume)
        init_output(job, output_path);
    TRY(startup_prepare(start, &job->sketch, checks_scan ? &(check_terms){0} : NULL, progress,
                        error));
    problem_release(&job->sketch);

    TRY(problem_make(&job->problem, &start->request, start->calibration, output_path, error));
    TRY(problem_check_seen(problem, error));
    TRY(problem_advise(problem, error));
    TRY(problem_tell_extension(problem, error));
    if (!start->request.dry_run && job_leads(job))
        TRY(side_files_check(&problem->side, problem_side_slices(problem), progress, error));
    describe_output(job, problem);
    job->solver = problem->solver;
    return startup_plan(start, problem, (variant_load){0}, NULL, &job->plan, error);
}

astra_status job_unpack(recon_job *job, const astra_progress *progress, astra_error *error) {
    scan_reads reads;
    TRY(plan_reads(&job->problem, &job->plan, &reads, error));
    return startup_unpack(job->start, &job->plan, reads, 1, progress, error);
}

astra_status job_run(recon_job *job, const char *output_path, astra_error *error) {
    job_startup *start = job->start;
    const astra_progress *progress =
        heartbeat_start(&start->beat, observer_progress(start->observer));
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    init_output(job, output_path);
    if (job_leads(job))
        TRY(job_find_work(job, error));
    TRY(job_prepare(job, output_path, true, at_start, error));
    TRY(placement_check_grid(&job->output.place, error));
    TRY(job_await_leader(job, at_start, error));
    TRY((start->request.dry_run ? job_tell_of_work : job_take_over)(job, error));
    TRY(job_unpack(job, at_start, error));

    const astra_plan summary = plan_summary(&job->problem, &job->plan, &start->unpacked);
    job->spare_memory = start->memory - summary.memory;
    job->is_planned = 1;
    job_tell_plan(job);
    output_advise(&job->output);
    TRY(output_check_room(&job->output, job->resumed_slices,
                          summary.disk - volume_disk_bytes(&job->output.volume), error));
    if (start->request.dry_run)
        return ASTRA_OK;

    TRY(job_choose(job, at_start, error));
    TRY(job_run_workers(job, progress, error));
    return job_leads(job) ? finish(job, PROGRESS_BETWEEN(progress, 1, 1), error) : ASTRA_OK;
}

void job_release(recon_job *job, astra_status status) {
    const bool keeps_work = status != ASTRA_OK && job->output.work.is_held &&
                            (job_has_work(job) || job->has_unread_work);
    if (keeps_work && job->has_taken_over)
        NOTE(job->start->observer,
             "the work so far is kept in %s; the same command goes on from it",
             job->output.work.path.text);
    job_release_workers(job);
    free(job->workers);
    free(job->residuals);
    curve_release(&job->shell_correlation);
    output_release(&job->output, keeps_work);
    checkpoint_release(&job->done);
    problem_release(&job->problem);
    problem_release(&job->sketch);
}
