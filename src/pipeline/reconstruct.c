#include "pipeline/job.h"

#include <stdlib.h>

astra_status astra_reconstruct_together(const astra_team *team, const char *scan_path,
                                        const char *output_path, const astra_settings *settings,
                                        const astra_observer *observer, astra_report *report,
                                        astra_error *error) {
    REQUIRE_GIVEN(scan_path, error);
    REQUIRE_GIVEN(output_path, error);
    job run;
    job_init(&run, settings, observer);
    astra_status status = job_join(&run, team, error);
    if (status == ASTRA_OK)
        status = job_open(&run, scan_path, output_path, error);
    if (status == ASTRA_OK)
        status = job_run(&run, output_path, error);
    job_release(&run, status);
    if (status != ASTRA_OK || !report)
        astra_report_release(&run.report);
    if (report)
        *report = run.report;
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
}
