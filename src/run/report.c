/* What a job tells its caller, and records in its volume. */
#include "io/hdf5/h5_values.h"
#include "io/writers/volume_file.h"
#include "options/record.h"
#include "run/job.h"

#include <stdio.h>
#include <stdlib.h>

astra_report job_report(const recon_job *job) {
    const recon_problem *problem = &job->problem;
    const checkpoint *done = &job->done;
    astra_report report = problem_report(problem);
    astra_settings *s = &report.settings;
    gpus_report(&job->plan.budget.gpus, job->kernel, s);
    memcpy(s->output_range, job->output.volume.range, sizeof s->output_range);
    report.kernel = job->kernel;
    report.plan = plan_summary(problem, &job->plan, &job->start->unpacked);
    report.resumed_slices = job->resumed_slices;
    report.resumed_iterations = job->resumed_iterations;
    if (!job->has_chosen)
        return report;

    s->iterations = job->residuals ? done->sums.longest_run : job->solver.iterations;
    if (problem->chooses_regularization)
        s->regularization = job->solver.options.regularization;
    if (problem_fits_levels(problem))
        memcpy(s->levels, job->solver.levels,
               sizeof(double) * (size_t)job->solver.options.level_count);
    if (problem->request.iterations == 0 && done->iterations_curve.count > 0)
        report.applied |= cure_bit(ASTRA_CURE_ITERATIONS);
    report.repairs = done->sums.repairs.made;
    report.residuals = job->residuals;
    report.regularization_curve = done->regularization_curve;
    report.iterations_curve = done->iterations_curve;
    report.shell_correlation = job->shell_correlation;
    report.resolution = job->resolution;
    return report;
}

static void write_curve(writer *file, const char *name, const astra_curve *curve) {
    if (curve->count == 0)
        return;
    const h5_path group = path_in(PROCESS_PATH "/", name);
    write_group(file, group.text, "NXcollection");
    write_numbers(file, path_in(group.text, "/values").text, curve->values, curve->count);
    write_numbers(file, path_in(group.text, "/errors").text, curve->errors, curve->count);
}

static void record(const void *job, const char *scan, writer *file) {
    const astra_report own = job_report(job), *report = &own;
    const double dead_pixels = (double)report->repairs.dead_pixels;
    const double bad_samples = (double)report->repairs.bad_samples;
    volume_file_begin_process(file, PROCESS_PATH, "scan", scan);
    write_text(file, PROCESS_PATH "/kernel", astra_kernel_name(report->kernel));
    write_numbers(file, PROCESS_PATH "/dead_pixels", &dead_pixels, 0);
    write_numbers(file, PROCESS_PATH "/bad_samples", &bad_samples, 0);
    if (report->repairs.starved_samples > 0)
        write_numbers(file, PROCESS_PATH "/starved_samples",
                      &(double){(double)report->repairs.starved_samples}, 0);
    if (report->applied)
        write_text(file, PROCESS_PATH "/applied", cures_listed(report->applied).text);
    if (!isnan(report->center_confidence))
        write_numbers(file, PROCESS_PATH "/center_confidence", &report->center_confidence, 0);
    if (report->weights)
        write_text(file, PROCESS_PATH "/weights", report->weights);
    if (report->residuals)
        write_numbers(file, PROCESS_PATH "/residuals", report->residuals,
                      report->settings.iterations);
    calibration_record(((const recon_job *)job)->problem.calibration, file, PROCESS_PATH);
    write_curve(file, "regularization_curve", &report->regularization_curve);
    write_curve(file, "iterations_curve", &report->iterations_curve);
    options_record(astra_settings_options(), &report->settings, file, SETTINGS_PATH);
}

static astra_status list(const void *job, char **text, astra_error *error) {
    const astra_report report = job_report(job);
    char *settings = NULL;
    TRY(options_as_text(astra_settings_options(), &report.settings, "astra_c.", &settings, error));
    const bool is_printed = asprintf(text, report.applied ? "%sastra_c.applied=%s\n" : "%s%s",
                                     settings, cures_listed(report.applied).text) >= 0;
    free(settings);
    *text = is_printed ? *text : NULL;
    return is_printed ? ASTRA_OK : FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

volume_provenance job_provenance(const recon_job *job) {
    return (volume_provenance){record, list, job};
}

void job_tell_plan(const recon_job *job) {
    const job_startup *start = job->start;
    const gpu_set *gpus = &job->plan.budget.gpus;
    const astra_plan plan = plan_summary(&job->problem, &job->plan, &start->unpacked);
    gpus_tell(gpus, &start->request, job->kernel, start->observer);
    char gpu[64] = "";
    if (gpus->count)
        text_format(gpu, sizeof gpu, "%s of GPU memory and ",
                    size_text((double)plan.gpu_memory).text);
    if (start->team.size > 1)
        NOTE(start->observer, "%d ranks share the slabs; the device and the memory are rank %d's",
             start->team.size, start->team.rank);
    if (!start->request.dry_run)
        NOTE(start->observer, "%" PRId64 " slab%s%s, in at most %s%s of RAM", plan.slabs,
             plan.slabs == 1 ? "" : "s", plan.is_tiled ? ", tiled" : "", gpu,
             size_text((double)plan.memory).text);
    if (job->plan.uses_scratch)
        NOTE(start->observer,
             "%s of the solver's arrays do not fit into RAM, so they lie in scratch files, which "
             "each iteration reads and writes; that is about %.0f min in all with a disk of 1 "
             "GB/s",
             size_text(job->plan.scratch_bytes).text,
             ceil(plan_scratch_seconds(&job->problem, &job->plan) / 60));
}
