#include "commands/halves/halves.h"

#include "commands/halves/shells.h"
#include "io/writers/formats.h"

/* NAME.h5 gives NAME_even.h5, and a folder's name has no suffix. */
static file_path half_path(const recon_job *whole, const char *output, int half) {
    const volume_spec volume = problem_volume(&whole->sketch);
    const file_path path = placement_of(output, &volume).path;
    const char *dot = format_by_suffix(path.text) ? strrchr(path.text, '.') : NULL;
    const int stem = (int)(dot ? dot - path.text : (ptrdiff_t)strlen(path.text));
    file_path made;
    text_format(made.text, sizeof made.text, "%.*s_%s%s", stem, path.text, half ? "odd" : "even",
                path.text + stem);
    return made;
}

astra_status halves_check(const recon_job *whole, const char *output, astra_error *error) {
    if (!whole->start->request.halves)
        return ASTRA_OK;
    REQUIRE(whole->start->scan.acquisition.views >= 2, error, "--halves needs two views or more");
    volume_spec volume = problem_volume(&whole->sketch);
    volume.overwrite |= whole->replaces_own;
    for (int half = 0; half < 2 && job_leads(whole); ++half) {
        const placement place = placement_of(half_path(whole, output, half).text, &volume);
        TRY(placement_check(&place, error));
    }
    return ASTRA_OK;
}

static astra_settings half_request(const recon_job *whole) {
    const astra_settings chosen = job_report(whole).settings;
    astra_settings request = whole->start->request;
    request.halves = false;
    request.preview = request.report = NULL;
    request.tolerance = NAN;
    request.iterations = chosen.iterations;
    request.regularization = chosen.regularization;
    memcpy(request.levels, chosen.levels, sizeof request.levels);
    return request;
}

static astra_status pick_darkened(const scan_calibration *of_all, const int64_t *views,
                                  int64_t count, bool **made, astra_error *error) {
    const acquisition_geometry all = scan_unbinned(&of_all->scan);
    ALLOCATE(*made, of_all->seen.rows.count * count * all.columns, error);
    for (int64_t line = 0; line < of_all->seen.rows.count * count; ++line)
        memcpy(*made + line * all.columns,
               of_all->seen.darkened +
                   (line / count * all.views + views[line % count]) * all.columns,
               (size_t)all.columns);
    return ASTRA_OK;
}

/* The whole has said all that they would, but for their progress. */
static astra_status run_half(const recon_job *whole, const char *output, int half,
                             astra_error *error) {
    job_startup *start = whole->start;
    const scan_calibration *of_all = whole->problem.calibration;
    const int64_t count = (of_all->scan.acquisition.views + 1 - half) / 2;
    OWNED(free) int64_t *views = NULL;
    ALLOCATE(views, count, error);
    for (int64_t i = 0; i < count; ++i)
        views[i] = 2 * i + half;
    SCOPED(scan_release_derived) open_scan scan = {0};
    TRY(scan_derive_views(&scan, &of_all->scan, views, count, error));
    scan_calibration calibration = *of_all;
    OWNED(free) bool *darkened = NULL;
    if (of_all->seen.darkened)
        TRY(pick_darkened(of_all, views, count, &darkened, error));
    calibration.seen.darkened = darkened;
    calibration.scan = scan;
    calibration.scan.observer = start->observer;
    start->calibration = &calibration;

    const file_path path = half_path(whole, output, half);
    recon_job job = {start, .replaces_own = whole->replaces_own};
    astra_status status = job_open(&job, path.text, error);
    if (status == ASTRA_OK)
        status = job_run(&job, path.text, error);
    job_release(&job, status);
    start->calibration = of_all;
    return status;
}

static astra_status compare(recon_job *whole, const char *output, astra_error *error) {
    const volume_spec *volume = &whole->output.volume;
    SCOPED(volume_close) stored_volume even = {0}, odd = {0};
    TRY(volume_open(half_path(whole, output, 0).text, false, &even, error));
    TRY(volume_open(half_path(whole, output, 1).text, false, &odd, error));
    TRY(shells_correlate(&even, &odd, volume->voxel_size, &whole->shell_correlation, error));
    const double resolution = shells_resolution(&whole->shell_correlation);
    whole->resolution = resolution;
    NOTE(whole->start->observer,
         "wrote %s and %s, which agree down to a period of %.3g %s, or %.3g voxels", even.path.text,
         odd.path.text, resolution, volume->length_unit, resolution / volume->voxel_size[2]);
    return ASTRA_OK;
}

astra_status halves_run(recon_job *whole, const char *output, astra_error *error) {
    job_startup *start = whole->start;
    if (!start->request.halves || start->request.dry_run)
        return ASTRA_OK;
    const astra_settings request = start->request;
    const astra_observer *observer = start->observer;
    const astra_progress *progress = observer_progress(observer);
    astra_status status = ASTRA_OK;
    job_release_workers(whole);
    start->request = half_request(whole);
    for (int half = 0; half < 2 && status == ASTRA_OK; ++half) {
        const astra_progress *at_end = PROGRESS_BETWEEN(progress, 1, 1);
        const astra_observer quiet = {at_end ? *at_end : (astra_progress){0}};
        start->observer = &quiet;
        status = run_half(whole, output, half, error);
        start->observer = observer;
    }
    start->request = request;
    TRY(status);
    TRY(job_meet(whole, heartbeat_start(&start->beat, progress), error));
    return job_leads(whole) ? compare(whole, output, error) : ASTRA_OK;
}
