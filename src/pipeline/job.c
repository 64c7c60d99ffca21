/* The whole job: settles every choice once, refuses early what would fail late, and then does the
 * slabs that no earlier run has finished. */
#include "pipeline/job.h"

#include <stdlib.h>

static astra_status report_sums(job *run, astra_error *error) {
    astra_report *report = &run->report;
    const tally *sums = &run->done.sums;
    report->repairs = sums->repairs.made;
    scan_warn_of_repairs(&run->scan, sums->repairs);
    const double *range = run->settings->output_range;
    if (run->output.is_range_automatic)
        NOTE(run->observer, "the integers span %.4g to %.4g per %s", range[0], range[1],
             report->length_unit);
    output_tell_saturation(&run->output, sums);
    if (sums->slabs_short_of_tolerance > 0 && !run->problem.chooses_iterations)
        WARN(run->observer,
             "--tolerance %g was not met in %" PRId64 " iterations; raise --iterations",
             run->settings->tolerance, sums->longest_run);
    run->settings->iterations = sums->longest_run;
    TRY(curve_copy(&report->regularization_curve, &run->done.regularization_curve, error));
    TRY(curve_copy(&report->iterations_curve, &run->done.iterations_curve, error));
    if (sums->longest_run > 0)
        ALLOCATE(report->residuals, sums->longest_run, error);
    for (int64_t i = 0; i < sums->longest_run; ++i)
        report->residuals[i] =
            sums->data_squared > 0 ? sqrt(sums->residuals_squared[i] / sums->data_squared) : 0;
    return ASTRA_OK;
}

/* Moving several files into place is not one step, so the checkpoint says when it has begun. */
static astra_status finish(job *run, const astra_progress *progress, astra_error *error) {
    output *out = &run->output;
    job_release_engines(run);
    const astra_status usable = scan_check_usable(&run->scan, run->done.sums.repairs, error);
    if (usable != ASTRA_OK) {
        checkpoint_release(&run->done); /* there is nothing in it to keep */
        return usable;
    }
    TRY(report_sums(run, error));
    file_stamps now;
    if (identity_of_files(&run->scan.file, &now, NULL) != ASTRA_OK ||
        now.by[STAMP_CURRENT] != run->input_stamps.by[STAMP_CURRENT])
        WARN(run->observer,
             "the files of %s changed while they were read, so the volume may mix old and new "
             "frames; run again once the scan is whole",
             run->scan.file.path);
    if (!run->done.placing_stamp && out->is_reopened)
        TRY(output_reopen(out, run->scan.file.path, run->done.written, error));
    if (!run->done.placing_stamp)
        TRY(output_finish(out, progress, error));
    TRY(output_preview(out, error));
    if (!run->done.placing_stamp) {
        TRY(placement_clear(&out->place, out->work.path.text, error));
        TRY(placement_stamp(&out->place, out->work.path.text, &run->done.placing_stamp, error));
        TRY(job_save(run, error));
    }
    return placement_move(&out->place, out->work.path.text, error);
}

void job_init(job *run, const astra_settings *settings, const astra_observer *observer) {
    *run = (job){.report.settings = settings ? *settings : astra_settings_defaults(),
                 .settings = &run->report.settings,
                 .observer = observer,
                 .team = {.size = 1, .size_on_host = 1},
                 .card_sharers = 1};
}

astra_status job_open(job *run, const char *scan_path, const char *output_path,
                      astra_error *error) {
    astra_settings *s = run->settings;
    TRY(settings_check(s, error));
    TRY(job_settle_algorithm(run, error));
    if (output_path)
        TRY(output_settle(s, output_path, run->observer, error));
    TRY(scan_open(&run->scan, scan_path, s, run->observer, error));
    run->scan.memory /= s->memory_limit ? 1 : run->team.size_on_host;
    TRY(identity_of_files(&run->scan.file, &run->input_stamps, error));
    run->scan_stamps = run->input_stamps;
    run->scan_stamps.by[STAMP_CURRENT] =
        identity_of_views(&run->scan, run->input_stamps.by[STAMP_CURRENT]);
    TRY(side_files_open(&run->problem.side, &run->scan, output_path, error));
    TRY(job_settle_geometry(run, error));
    REQUIRE(!output_path || !scan_file_uses(&run->scan.file, output_path), error,
            "%s is the scan itself; choose another name for the output", output_path);
    return job_check_divisible(run, error);
}

astra_status job_prepare(job *run, const astra_progress *progress, astra_error *error) {
    TRY(job_survey(run, progress, error));
    TRY(job_settle_geometry(run, error));
    TRY(box_check_seen(&run->scan, run->problem.geometry, &run->problem.asked, error));
    TRY(job_advise(run, error));
    if (!run->settings->dry_run && job_leads(run))
        TRY(side_files_check(&run->problem.side, problem_side_slices(&run->problem), progress,
                             error));
    return job_plan(run, NULL, error);
}

astra_status job_run(job *run, const char *output_path, astra_error *error) {
    const astra_progress *progress = heartbeat_start(&run->beat, observer_progress(run->observer));
    progress_stage start, end;
    const astra_progress *at_start = progress_between(&start, progress, 0, 0);
    output_init(&run->output, output_path, &run->report, run->observer);
    run->output.is_range_automatic |= run->may_widen_range;
    if (job_leads(run))
        TRY(output_begin(&run->output, &run->done, error));
    TRY(job_prepare(run, at_start, error));
    TRY(placement_check_grid(&run->output.place, error));
    TRY(job_await_leader(run, at_start, error));
    TRY((run->settings->dry_run ? job_tell_of_work : job_take_over)(run, error));
    TRY(job_unpack(run, 1, at_start, error));
    run->spare_memory = run->scan.memory - run->report.plan.memory;
    run->is_planned = 1;
    job_tell_plan(run);
    output_warn_of_format(&run->output);
    TRY(output_check_room(&run->output, run->report.resumed_slices,
                          run->report.plan.disk - sink_bytes(&run->report), error));
    if (run->settings->dry_run) {
        run->settings->iterations =
            run->problem.chooses_iterations ? ASTRA_AUTO : run->settings->iterations;
        return ASTRA_OK;
    }
    TRY(job_choose(run, at_start, error));
    TRY(job_run_lanes(run, progress, error));
    return job_leads(run) ? finish(run, progress_between(&end, progress, 1, 1), error) : ASTRA_OK;
}

void job_release(job *run, astra_status status) {
    const bool keeps_work = status != ASTRA_OK && run->output.work.is_held &&
                            (job_has_work(run) || run->output.has_unread_work);
    if (keeps_work && run->has_taken_over)
        NOTE(run->observer, "the work so far is kept in %s; the same command goes on from it",
             run->output.work.path.text);
    job_release_engines(run);
    free(run->engines);
    output_release(&run->output, keeps_work);
    checkpoint_release(&run->done);
    astra_geometry_destroy(run->problem.geometry);
    side_files_close(&run->problem.side);
    scan_close(&run->scan);
}
