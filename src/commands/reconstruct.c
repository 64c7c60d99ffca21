#include "commands/halves/halves.h"
#include "commands/report/report.h"

#include <stdlib.h>

static astra_status copy_report(const recon_job *job, astra_report *report, astra_error *error) {
    const astra_report lent = job_report(job);
    *report = lent;
    report->residuals = NULL;
    report->regularization_curve = report->iterations_curve = report->shell_correlation =
        (astra_curve){0};
    if (lent.residuals)
        DUPLICATE(report->residuals, lent.residuals, lent.settings.iterations, error);
    TRY(curve_copy(&report->regularization_curve, &lent.regularization_curve, error));
    TRY(curve_copy(&report->shell_correlation, &lent.shell_correlation, error));
    return curve_copy(&report->iterations_curve, &lent.iterations_curve, error);
}

static astra_status run(recon_job *job, const char *output_path, const journal *heard,
                        astra_error *error) {
    const astra_settings *request = &job->start->request;
    const char *page = job_leads(job) ? request->report : NULL;
    TRY(job_open(job, output_path, error));
    if (page)
        TRY(report_check(page, request->dry_run, error));
    TRY(halves_check(job, output_path, error));
    TRY(job_run(job, output_path, error));
    TRY(halves_run(job, output_path, error));
    return page && !request->dry_run ? report_publish(job, heard, page, error) : ASTRA_OK;
}

astra_status astra_reconstruct_together(const astra_team *team, const char *scan_path,
                                        const char *output_path, const astra_settings *settings,
                                        const astra_observer *observer, astra_report *report,
                                        astra_error *error) {
    REQUIRE_GIVEN(scan_path, error);
    REQUIRE_GIVEN(output_path, error);
    job_startup start;
    recon_job job = {&start};
    astra_report made = {0};
    journal heard;
    journal_init(&heard, observer);
    heard.observer.progress = observer ? observer->progress : (astra_progress){0};
    astra_status status = startup_open(
        &start, settings, (startup_terms){scan_path, NULL, {NULL, output_path, team}, output_path},
        settings && settings->report ? &heard.observer : observer, error);
    if (status == ASTRA_OK)
        status = run(&job, output_path, &heard, error);
    if (status == ASTRA_OK && report)
        status = copy_report(&job, &made, error);
    job_release(&job, status);
    startup_close(&start);
    journal_release(&heard);
    if (status != ASTRA_OK)
        astra_report_release(&made);
    if (report)
        *report = made;
    return status;
}

astra_status astra_reconstruct(const char *scan_path, const char *output_path,
                               const astra_settings *settings, const astra_observer *observer,
                               astra_report *report, astra_error *error) {
    return astra_reconstruct_together(NULL, scan_path, output_path, settings, observer, report,
                                      error);
}

void astra_report_release(astra_report *report) {
    if (!report)
        return;
    free(report->residuals);
    report->residuals = NULL;
    curve_release(&report->regularization_curve);
    curve_release(&report->iterations_curve);
    curve_release(&report->shell_correlation);
}
