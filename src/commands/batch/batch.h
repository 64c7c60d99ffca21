/* One call of astra_batch, and its parts. */
#pragma once

#include "commands/batch/table.h"
#include "commands/results/folder.h"
#include "commands/results/journal.h"
#include "run/job.h"

/* One volume that is to be made. */
typedef struct batch_item {
    const char *scan;
    astra_settings settings;
    char label[64];          /* which of the scan's entries and runs it is, as in its name */
    request_stamp owner;     /* who it is to the records, whatever its settings */
    char name[NAME_MAX + 1]; /* of its output */
    /* One that follows starts from the item before. All of such a chain have one number, by which
     * they go to a shard; any other item has its own. */
    bool follows;
    int64_t chain;
} batch_item;

typedef struct batch {
    astra_settings base;
    astra_batch_options options;
    astra_batch_report report;
    journal log;
    results_folder folder;

    batch_table table;
    name_list scans, entries, guesses; /* that the items borrow */
    batch_item *items;
    int64_t count, capacity;
    double shared_range[2];
    bool redoes_version_1; /* the volumes of a batch that was left unfinished with other defaults */
} batch;

static inline file_path batch_output(const batch *self, const batch_item *item) {
    return file_in(self->folder.path, item->name);
}

#define REPORTS_NAME "reports"

static inline file_path batch_report_path(const batch *self, const char *volume) {
    file_path path;
    text_format(path.text, sizeof path.text, "%s/" REPORTS_NAME "/%s.html", self->folder.path,
                volume);
    return path;
}

static inline bool shares_range(const astra_settings *settings) {
    return settings->output_type != ASTRA_OUTPUT_FLOAT32 && is_shared(settings->output_range);
}

/* items.c: lists the volumes. A scan that cannot be read is one, which will fail. */
astra_status batch_list_items(batch *self, const char *const *scans, int64_t count,
                              const astra_progress *progress, astra_error *error);

/* Comes once they are named, and gives each item that follows its --init. */
astra_status batch_link_items(batch *self, astra_error *error);
/* For an item whose forerunner may not be there yet. */
astra_settings batch_settings_alone(const batch_item *item);

/* names.c */

astra_status batch_name_items(batch *self, astra_error *error);

/* A scan's whole path, less its suffix. A pattern goes by its folder. */
file_path stem_path(const char *source);

/* Where a path's last so many parts begin. */
const char *tail_of(const char *path, int parts);

/* record.c; results/folder.h describes the records. */

#define RECORD_SUFFIX ".json"

/* It changes with the settings, with the files that they name, and with `input`. */
astra_status stamp_request(const astra_settings *settings, stamp_rule rule, uint64_t input,
                           request_stamp *stamp, astra_error *error);

/* The stamp of an item as it was asked for, which needs no scan to be opened. */
astra_status stamp_item(const batch_item *item, stamp_rule rule, request_stamp *stamp,
                        astra_error *error);

/* Resolves `redoes_version_1`. */
astra_status records_check_version(batch *self, astra_error *error);

astra_status records_create(const batch *self, astra_error *error);
file_path records_folder(const batch *self);
file_path record_path(const batch *self, const batch_item *item);

/* Sets one part of an item's record, unless `key` is NULL, and drops any earlier failure. It
 * releases `part`. */
astra_status record_update(const batch *self, const batch_item *item, const char *key, json_t *part,
                           astra_error *error);

/* The part "done", for a job that has just finished; NULL for a lack of memory. */
astra_status record_describe(const batch *self, const batch_item *item, const recon_job *job,
                             const journal *heard, json_t **done, astra_error *error);

/* Refuses a finished volume that has been cut short since. One that was only edited passes. */
astra_status record_check_volume(const batch *self, const batch_item *item, const json_t *done,
                                 astra_error *error);

/* The scan that an HDF5 volume says it was made from, or "". */
file_path scan_named_in(const char *volume);

/* run.c: opens a job that has its `start`, and that too. Even after a failure, release both. */
astra_status batch_open_job(const char *scan, const astra_settings *settings, const char *output,
                            const astra_observer *observer, recon_job *job, astra_error *error);

/* range.c: resolves `shared_range`, if an item asks for it. */
astra_status batch_share_range(batch *self, const astra_progress *progress, astra_error *error);

/* run.c: both take every `step`th chain from `first` on, unless it is done. */
astra_status batch_run(batch *self, int64_t first, int64_t step, const astra_progress *progress,
                       astra_error *error);
astra_status batch_plan(batch *self, int64_t first, int64_t step, const astra_progress *progress,
                        astra_error *error);

/* merge.c: writes the table and the page, and counts what is not done. */
astra_status batch_merge(batch *self, astra_error *error);
