#include "commands/scan/views.h"

void describe_scan(const job_startup *start, astra_scan_info *info) {
    const open_scan *scan = &start->calibration->scan;
    info->settings = start->request;
    calibration_report(start->calibration, &start->request, &info->settings);
    const scan_file *file = &scan->file;
    const acquisition_geometry *acquisition = &scan->acquisition;
    if (file->lack.status != ASTRA_OK) /* no frames can better what the settings record */
        info->settings.setup.center =
            or_else(info->settings.setup.center, acquisition->seed_center);
    info->layout = file->layout;
    memcpy(info->entry, file->entry.text, sizeof info->entry);
    info->views = scan_file_describe(file, STACK_VIEWS);
    info->flats = scan_file_describe(file, STACK_FLATS);
    info->darks = scan_file_describe(file, STACK_DARKS);
    info->rows = file->rows;
    info->columns = file->columns;
    info->used = (astra_shape){acquisition->rows, acquisition->views, acquisition->columns};
    info->flat_sets = scan_flat_sets(scan);
    memcpy(info->angle_source, scan->angle_source, sizeof info->angle_source);
    info->is_angle_unit_assumed = scan->is_angle_unit_assumed;
    info->orientation = scan->orientation;
    info->center_confidence = start->calibration->center_confidence;
    info->alignment = start->calibration->alignment.summary;
    info->artefacts = start->calibration->seen.artefacts;
    info->applied |= calibration_cures(start->calibration, &start->request);
    info->lowest_angle = INFINITY;
    info->highest_angle = -INFINITY;
    for (int64_t view = 0; acquisition->angles && view < acquisition->views; ++view) {
        info->lowest_angle = fmin(info->lowest_angle, acquisition->angles[view] / DEGREE);
        info->highest_angle = fmax(info->highest_angle, acquisition->angles[view] / DEGREE);
    }
}

/* Refuses what reconstruct would, and else gives the cures that it would apply. */
static astra_status try_problem(const job_startup *start, int64_t *cures, astra_error *error) {
    SCOPED(problem_release) recon_problem problem = {0};
    TRY(problem_make(&problem, &start->request, start->calibration, NULL, error));
    TRY(problem_check_seen(&problem, error));
    *cures = problem_report(&problem).applied;
    return ASTRA_OK;
}

static astra_status examine(job_startup *start, int64_t *cures, astra_error *error) {
    const astra_observer *observer = start->observer;
    const acquisition_geometry *acquisition = &start->scan.acquisition;
    if (acquisition->angles ||
        acquisition_has_vectors(acquisition)) /* settings alone may have neither */
        TRY(acquisition_check_geometry(acquisition, error));
    if (start->scan.file.lack.status != ASTRA_OK) {
        WARN(observer, "%s", start->scan.file.lack.message);
        return ASTRA_OK;
    }
    TRY(startup_check(start, NULL, (check_terms){0}, observer_progress(observer), error));
    scan_warn_of_repairs(&start->measured.scan, start->measured.seen.repairs);

    astra_error why;
    bool is_fine = false;
    TRY(answer_of(try_problem(start, cures, &why), &is_fine, error));
    if (!is_fine)
        WARN(observer, "reconstruct would refuse these settings: %s", why.message);
    return advise_on_arc(start->calibration, &start->request, error);
}

astra_status astra_inspect(const char *path, const astra_settings *settings,
                           const astra_observer *observer, astra_scan_info *info,
                           astra_error *error) {
    REQUIRE_GIVEN(path, error);
    REQUIRE_GIVEN(info, error);
    *info = (astra_scan_info){0};
    SCOPED(startup_close) job_startup start = {0};
    TRY(startup_open(&start, settings, (startup_terms){path, .only_describes = true}, observer,
                     error));
    TRY(examine(&start, &info->applied, error));
    describe_scan(&start, info);
    return ASTRA_OK;
}
