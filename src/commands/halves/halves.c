#include "commands/halves/halves.h"

#include "commands/halves/shells.h"
#include "io/text/text.h"
#include "io/writers/formats.h"

#include <unistd.h>

file_path halves_name(const char *whole, int half) {
    size_t stem = strlen(whole);
    while (stem > 1 && whole[stem - 1] == '/')
        --stem;
    file_path path, made;
    text_format(path.text, sizeof path.text, "%.*s", (int)stem, whole);
    if (has_suffix(path.text, ".ome.zarr") || has_suffix(path.text, ".ome.tif"))
        stem = (size_t)(strrchr(path.text, '.') - path.text) - strlen(".ome");
    else if (format_by_suffix(path.text))
        stem = (size_t)(strrchr(path.text, '.') - path.text);
    text_format(made.text, sizeof made.text, "%.*s_%s%s", (int)stem, path.text,
                half ? "odd" : "even", path.text + stem);
    return made;
}

bool halves_include(const char *whole, const char *name) {
    const size_t stem = strcspn(whole, ".");
    return strncmp(whole, name, stem) == 0 && (strcmp(halves_name(whole, 0).text, name) == 0 ||
                                               strcmp(halves_name(whole, 1).text, name) == 0);
}

astra_status halves_check(const recon_job *whole, const char *output, astra_error *error) {
    if (!whole->start->request.halves)
        return ASTRA_OK;
    REQUIRE(whole->start->scan.acquisition.views >= 2, error, "--halves needs two views or more");
    volume_spec volume = problem_volume(&whole->sketch);
    volume.overwrite |= whole->replaces_own;
    for (int half = 0; half < 2 && job_leads(whole); ++half) {
        const placement place = placement_of(halves_name(output, half).text, &volume);
        if (!is_folder(work_folder_for(place.path.text).path.text)) /* else its own job will say */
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

/* It cannot be moved. */
typedef struct half_job {
    open_scan scan;
    scan_calibration calibration;
    bool *darkened;
    file_path path, guess;
    recon_job job;
} half_job;

static void half_job_release(half_job *self, astra_status status) {
    if (self->job.start)
        job_release(&self->job, status);
    scan_release_derived(&self->scan);
    free(self->darkened);
}

static astra_status run_half(half_job *self, const recon_job *whole, int half, astra_error *error) {
    job_startup *start = whole->start;
    const scan_calibration *of_all = whole->problem.calibration;
    const int64_t count = (of_all->scan.acquisition.views + 1 - half) / 2;
    OWNED(free) int64_t *views = NULL;
    ALLOCATE(views, count, error);
    for (int64_t i = 0; i < count; ++i)
        views[i] = 2 * i + half;
    TRY(scan_derive_views(&self->scan, &of_all->scan, views, count, error));
    if (of_all->seen.darkened)
        TRY(pick_darkened(of_all, views, count, &self->darkened, error));
    self->calibration = *of_all;
    self->calibration.seen.darkened = self->darkened;
    self->calibration.scan = self->scan;
    self->calibration.scan.observer = start->observer;
    start->calibration = &self->calibration;
    start->request.init = *self->guess.text ? self->guess.text : start->request.init;
    self->job.start = start;
    self->job.replaces_own = whole->replaces_own;
    TRY(job_open(&self->job, self->path.text, error));
    return job_run(&self->job, self->path.text, error);
}

/* One first guess would give both its noise. So each takes that file's own half, or else starts
 * afresh. */
static void find_guesses(const recon_job *whole, astra_settings *request, half_job both[2]) {
    if (!request->init || starts_from_fbp(request))
        return;
    const file_path even = halves_name(request->init, 0), odd = halves_name(request->init, 1);
    if (access(even.text, F_OK) == 0 && access(odd.text, F_OK) == 0) {
        both[0].guess = even;
        both[1].guess = odd;
        return;
    }
    const bool has_fbp = whole->problem.weighting.arc > 0;
    NOTE(whole->start->observer, "%s has no halves, so these start from %s, to be independent",
         request->init, has_fbp ? "FBP" : "zero");
    request->init = has_fbp ? "fbp" : NULL;
    request->time_regularization = 0;
}

static astra_status compare(recon_job *whole, const char *output, astra_error *error) {
    const volume_spec *volume = &whole->output.volume;
    SCOPED(volume_close) stored_volume even = {0}, odd = {0};
    TRY(volume_open(halves_name(output, 0).text, false, &even, error));
    TRY(volume_open(halves_name(output, 1).text, false, &odd, error));
    TRY(shells_correlate(&even, &odd, volume->voxel_size, &whole->shell_correlation, error));
    const double resolution = shells_resolution(&whole->shell_correlation);
    whole->resolution = resolution;
    NOTE(whole->start->observer,
         "wrote %s and %s, which agree down to a period of %.3g %s, or %.3g voxels", even.path.text,
         odd.path.text, resolution, volume->length_unit, resolution / volume->voxel_size[2]);
    return ASTRA_OK;
}

/* The whole has said all that they would, but for their progress. Both keep their work folders
 * until the end, so that a run that is stopped knows the first as its own. */
astra_status halves_run(recon_job *whole, const char *output, astra_error *error) {
    job_startup *start = whole->start;
    if (!start->request.halves || start->request.dry_run)
        return ASTRA_OK;
    OWNED(free) half_job *both = NULL;
    ALLOCATE(both, 2, error);
    const astra_settings request = start->request;
    const astra_observer *observer = start->observer;
    const astra_progress *progress = observer_progress(observer),
                         *at_end = PROGRESS_BETWEEN(progress, 1, 1);
    const astra_observer quiet = {at_end ? *at_end : (astra_progress){0}};
    astra_status status = ASTRA_OK;
    job_release_workers(whole);
    start->request = half_request(whole);
    find_guesses(whole, &start->request, both);
    start->observer = &quiet;
    for (int half = 0; half < 2 && status == ASTRA_OK; ++half) {
        both[half].path = halves_name(output, half);
        status = run_half(&both[half], whole, half, error);
        job_release_workers(&both[half].job);
    }
    start->calibration = whole->problem.calibration;
    start->request = request;
    start->observer = observer;
    if (status == ASTRA_OK)
        status = job_meet(whole, heartbeat_start(&start->beat, progress), error);
    if (status == ASTRA_OK && job_leads(whole))
        status = compare(whole, output, error);
    half_job_release(&both[0], status);
    half_job_release(&both[1], status);
    return status;
}
