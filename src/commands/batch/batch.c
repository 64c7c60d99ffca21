/* The whole batch: refuses settings that no scan could take, makes the volumes that are missing,
 * and merges. */
#include "commands/batch/batch.h"

#include "options/option.h"

#include <stdlib.h>

static astra_status check_request(batch *self, astra_error *error) {
    const astra_batch_options *o = &self->options;
    CHECK_ROOM(&self->options, astra_batch_options, error);
    TRY(settings_check(&self->base, error));
    TRY(part_check(o->part, error));
    REQUIRE(o->series_length >= 0 && o->series_stride >= 0 && o->series_length <= MOST_FRAMES &&
                o->series_stride <= MOST_FRAMES,
            error, "the length and the stride of --series must be from 1 to %d views", MOST_FRAMES);
    REQUIRE(!o->warm_start ||
                (o->series_length > 0 && method_iterates(method_of(self->base.algorithm))),
            error, "--warm-start needs --series, and an --algorithm that iterates");
    if (self->base.preview)
        WARN(&self->log.observer, "--preview has no effect: the page has a picture of each volume");
    if (self->base.report)
        WARN(&self->log.observer,
             "--report has no effect: each volume has its own, in the folder " REPORTS_NAME);
    self->base.preview = self->base.report = NULL;
    return ASTRA_OK;
}

static astra_status check_items(const batch *self, astra_error *error) {
    REQUIRE(!self->base.arrays || !self->base.arrays->views.data, error,
            "a batch takes its views from files, and not from an array");
    for (const batch_item *item = self->items; item < self->items + self->count; ++item) {
        astra_settings request;
        astra_error why;
        const astra_status status = request_make(
            &item->settings, (request_terms){.volume_path = item->name}, NULL, &request, &why);
        if (status != ASTRA_OK)
            return FAIL(error, status, "for %s: %s", item->scan, why.message);
    }
    return ASTRA_OK;
}

static astra_status plan(batch *self, const astra_progress *progress, astra_error *error) {
    const int64_t shards = max64(self->options.part.shards, 1);
    double longest = 1;
    for (int64_t shard = 0; shard < min64(shards, self->count); ++shard) {
        self->report.plan.seconds = 0;
        TRY(batch_plan(self, shard, shards, progress, error));
        longest = fmax(longest, self->report.plan.seconds);
    }
    self->report.plan.seconds = longest;
    self->report.volumes = self->count;
    return ASTRA_OK;
}

/* For a shard, a volume that another process is making counts as done. */
static astra_status judge(const batch *self, astra_error *error) {
    const astra_batch_report *r = &self->report;
    const bool is_shard = self->options.part.shards > 0;
    if (r->failed == 0 && (is_shard || r->missing == 0))
        return ASTRA_OK;
    char missing[64] = "";
    if (r->missing > 0)
        text_format(missing, sizeof missing, ", and %" PRId64 " not done", r->missing);
    return FAIL(error, ASTRA_IO_FAILED, "%" PRId64 " of %" PRId64 " volumes failed%s; %s%s",
                r->failed, r->volumes, missing, is_shard ? "the warnings above say why" : "see ",
                is_shard ? "" : file_in(self->folder.path, PAGE_NAME).text);
}

static astra_status run_batch(batch *self, const char *const *scans, int64_t count,
                              const char *path, const astra_progress *progress,
                              astra_error *error) {
    static const char *const NAMES[] = {TABLE_NAME, PAGE_NAME, NULL};
    const astra_part part = self->options.part;
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    TRY(check_request(self, error));
    TRY(folder_check(&self->folder, path, "batch", NAMES, error));
    TRY(batch_list_items(self, scans, count, at_start, error));
    TRY(batch_name_items(self, error));
    TRY(batch_link_items(self, error));
    TRY(check_items(self, error));
    TRY(records_check_version(self, error));
    if (!self->base.dry_run)
        TRY(records_create(self, error));
    if (!part.only_merges)
        TRY(batch_share_range(self, at_start, error));
    if (self->base.dry_run)
        return plan(self, at_start, error);
    if (!part.only_merges)
        TRY(batch_run(self, part.shard, max64(part.shards, 1), progress, error));
    if (!part.shards)
        TRY(batch_merge(self, error));
    return judge(self, error);
}

astra_status astra_batch(const char *const *scans, int64_t count, const char *folder,
                         const astra_settings *settings, const astra_batch_options *options,
                         const astra_observer *observer, astra_batch_report *report,
                         astra_error *error) {
    REQUIRE(count == 0 || (scans && count > 0), error,
            "%s: scans is NULL, or their count is below 0", __func__);
    REQUIRE_GIVEN(folder, error);
    batch self = {settings ? *settings : astra_settings_defaults(),
                  options ? *options : (astra_batch_options){0}, .shared_range = {NAN, NAN}};
    journal_init(&self.log, observer);
    const astra_status status =
        run_batch(&self, scans, count, folder, observer_progress(observer), error);
    if (report)
        *report = self.report;
    free(self.items);
    names_release(&self.entries);
    names_release(&self.scans);
    names_release(&self.guesses);
    batch_table_release(&self.table);
    journal_release(&self.log);
    return status;
}
