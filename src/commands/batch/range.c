/* One range for the integers of a whole series. It must be known before the first volume is
 * written, so it spans the automatic ranges of a few scans, and the folder keeps it for all the
 * others. */
#include "commands/batch/batch.h"

#include <stdlib.h>

enum { SAMPLED_VOLUMES = 8 };

static astra_status sample(batch *self, const batch_item *item, recon_job *job,
                           const astra_progress *progress, astra_error *error) {
    const file_path path = batch_output(self, item);
    const astra_settings settings = batch_settings_alone(item);
    TRY(batch_open_job(item->scan, &settings, path.text, NULL, job, error));
    progress = heartbeat_start(&job->start->beat, progress);
    TRY(job_prepare(job, path.text, true, progress, error));
    TRY(job_start_first_worker(job, error));
    TRY(job_choose(job, progress, error));
    TRY(job_measure_range(job, progress, error));
    const double *own = job->output.volume.range;
    self->shared_range[0] = fmin(self->shared_range[0], own[0]);
    self->shared_range[1] = fmax(self->shared_range[1], own[1]);
    return ASTRA_OK;
}

/* A scan that fails will again in its turn, and the next stands in for it. */
static astra_status sample_series(batch *self, job_startup *start, const astra_progress *progress,
                                  astra_error *error) {
    const int64_t samples = min64(self->count, SAMPLED_VOLUMES);
    for (int64_t i = 0, next = 0; i < samples; ++i) {
        astra_status status = ASTRA_BAD_INPUT;
        next = max64(next, i * (self->count - 1) / max64(samples - 1, 1));
        for (; next < self->count && status != ASTRA_OK; ++next) {
            if (!shares_range(&self->items[next].settings))
                continue;
            recon_job job = {start};
            status = sample(self, &self->items[next], &job, progress, NULL);
            job_release(&job, status);
            startup_close(start);
            if (status == ASTRA_CANCELLED)
                return FAIL(error, status, "cancelled");
        }
    }
    return ASTRA_OK;
}

static bool load_range(batch *self, const char *path) {
    json_t *kept = record_load(path);
    self->shared_range[0] = number_of(kept, "low");
    self->shared_range[1] = number_of(kept, "high");
    json_decref(kept);
    return self->shared_range[0] < self->shared_range[1];
}

/* Several processes may have sampled at once, on unlike devices. All take the first to be saved. */
static astra_status find_range(batch *self, const char *path, const astra_progress *progress,
                               astra_error *error) {
    OWNED(free) job_startup *start = NULL;
    ALLOCATE(start, 1, error);
    TRY(sample_series(self, start, progress, error));
    if (isnan(self->shared_range[0]))
        return ASTRA_OK;
    const astra_status status = record_save_first(
        path, json_pack("{s:f, s:f}", "low", self->shared_range[0], "high", self->shared_range[1]),
        error);
    return load_range(self, path) ? ASTRA_OK : status;
}

static astra_status range_path(const batch *self, stamp_rule rule, file_path *path,
                               astra_error *error) {
    request_stamp stamp;
    TRY(stamp_request(&self->base, rule, 0, &stamp, error));
    char name[64];
    text_format(name, sizeof name, "range-%s.json", stamp.text);
    *path = file_in(self->folder.state.text, name);
    return ASTRA_OK;
}

astra_status batch_share_range(batch *self, const astra_progress *progress, astra_error *error) {
    bool is_shared = false;
    for (int64_t i = 0; i < self->count; ++i)
        is_shared |= shares_range(&self->items[i].settings);
    if (!is_shared)
        return ASTRA_OK;
    file_path path;
    TRY(range_path(self, STAMP_VERSION_1, &path, error));
    if (size_of_file(path.text) < 0 || self->redoes_version_1)
        TRY(range_path(self, STAMP_CURRENT, &path, error));
    if (!load_range(self, path.text) && !self->base.dry_run)
        TRY(find_range(self, path.text, progress, error));
    if (!isnan(self->shared_range[0]))
        NOTE(&self->log.observer, "the integers of all the volumes span %.4g to %.4g",
             self->shared_range[0], self->shared_range[1]);
    return ASTRA_OK;
}
