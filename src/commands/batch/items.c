/* From the scans that were named to the volumes that are to be made. */
#include "commands/batch/batch.h"
#include "io/readers/readers.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_ENTRY = 48 };

static astra_status add_scan(batch *self, const char *source, astra_error *error) {
    REQUIRE(source && *source && strlen(source) < PATH_MAX, error,
            "a scan's name is empty, or too long");
    REQUIRE(self->scans.count < ASTRA_MOST_VOLUMES, error,
            "there are more scans than the limit of %d", ASTRA_MOST_VOLUMES);
    return names_find(&self->scans, source) < 0 ? names_add(&self->scans, source, error) : ASTRA_OK;
}

/* A pattern of images is one scan, as it is for reconstruct. Any other is many. */
static astra_status add_matches(batch *self, const char *source, astra_error *error) {
    SCOPED(globfree) glob_t found = {0};
    SCOPED(names_release) name_list scans = {0};
    if (source && is_pattern(source) && glob(source, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; ++i)
            if (!image_reader_of(found.gl_pathv[i]))
                TRY(names_add(&scans, found.gl_pathv[i], error));
    if (scans.count == 0)
        return add_scan(self, source, error);
    if ((size_t)scans.count < found.gl_pathc)
        WARN(&self->log.observer,
             "the images that %s matches are left out, as it also matches %s; if they are a scan, "
             "name them alone",
             source, scans.names[0]);
    names_sort(&scans);
    for (int64_t i = 0; i < scans.count; ++i)
        TRY(add_scan(self, scans.names[i], error));
    return ASTRA_OK;
}

static astra_status add_item(batch *self, batch_item item, astra_error *error) {
    REQUIRE(self->count < ASTRA_MOST_VOLUMES, error,
            "the batch has more volumes than the limit of %d; take fewer scans, or a longer stride "
            "in --series",
            ASTRA_MOST_VOLUMES);
    astra_output_format *format = &item.settings.output_format;
    *format = *format ? *format : ASTRA_FORMAT_HDF5;
    item.chain = self->count == 0 ? 0 : self->items[self->count - 1].chain + !item.follows;
    MAKE_ROOM(self->items, self->count, self->capacity, error);
    self->items[self->count++] = item;
    return ASTRA_OK;
}

/* A scan that cannot be opened has no views. */
static astra_status count_views(const batch_item *item, int64_t *views, astra_error *error) {
    SCOPED(scan_file_close) scan_file file = {0};
    bool is_open = false;
    TRY(answer_of(scan_file_open(&file, item->scan, &item->settings, NULL, NULL), &is_open, error));
    *views = is_open ? file.views : 0;
    return ASTRA_OK;
}

/* The runs lie within --views. Where not even one does, that one is refused in its turn. */
static astra_status add_series(batch *self, const batch_item *whole, astra_error *error) {
    const int64_t length = self->options.series_length,
                  stride = given_or(self->options.series_stride, length);
    if (length == 0)
        return add_item(self, *whole, error);
    const astra_stride asked = whole->settings.views;
    int64_t end = asked.end;
    if (end == 0)
        TRY(count_views(whole, &end, error));
    REQUIRE(!asked.end || asked.first + length <= asked.end, error,
            "--series takes %" PRId64 " views at a time, but --views spans only %" PRId64, length,
            asked.end - asked.first);
    for (int64_t run = 0, first = asked.first; run == 0 || first + length <= end;
         ++run, first += stride) {
        batch_item item = *whole;
        item.settings.views = (astra_stride){first, first + length, asked.step};
        item.follows =
            run > 0 && (self->options.warm_start || whole->settings.time_regularization > 0);
        if (run == 0 && (!whole->settings.init || starts_from_fbp(&whole->settings)))
            item.settings.time_regularization = 0;
        text_format(item.label, sizeof item.label, "%s_%04" PRId64, whole->label, run);
        TRY(add_item(self, item, error));
    }
    return ASTRA_OK;
}

static astra_status add_entries(batch *self, batch_item whole, astra_error *error) {
    if (whole.settings.entry ? strcmp(whole.settings.entry, "all") != 0
                             : whole.settings.data != NULL)
        return add_series(self, &whole, error);
    whole.settings.entry = NULL;
    const int64_t first = self->entries.count;
    TRY(scan_file_list_entries(whole.scan, &self->entries, error));
    if (self->entries.count - first < 2)
        return add_series(self, &whole, error);
    for (int64_t i = first; i < self->entries.count; ++i) {
        batch_item item = whole;
        const char *entry = item.settings.entry = self->entries.names[i];
        text_format(item.label, sizeof item.label, "_%.*s", LONGEST_ENTRY,
                    entry + strspn(entry, "/"));
        TRY(add_series(self, &item, error));
    }
    return ASTRA_OK;
}

typedef struct row_use {
    bool is_a_path; /* of one of the scans, so that it names no other */
    bool is_used;
} row_use;

/* A table's row names a scan by the end of its path, with or without its suffix. */
static bool ends_with(const char *source, const char *stemmed, const char *cell) {
    int parts = 1;
    for (const char *c = cell; *c; ++c)
        parts += *c == '/';
    return strcmp(cell, source) == 0 || strcmp(cell, tail_of(source, parts)) == 0 ||
           strcmp(cell, tail_of(stemmed, parts)) == 0;
}

static bool is_path_of_a_scan(const batch *self, const char *cell) {
    if (names_find(&self->scans, cell) >= 0)
        return true;
    if (access(cell, F_OK) != 0)
        return false;
    for (int64_t i = 0; i < self->scans.count; ++i)
        if (same_file(cell, self->scans.names[i]))
            return true;
    return false;
}

/* A scan is a volume for each of its rows, or one if it has none. */
static astra_status add_rows(batch *self, const char *source, row_use *uses, astra_error *error) {
    batch_item item = {source, self->base};
    const file_path stemmed = stem_path(source);
    bool has_row = false;
    for (int64_t i = 0; i < self->table.count; ++i) {
        const char *cell = self->table.rows[i].scan;
        if (uses[i].is_a_path ? strcmp(cell, source) != 0 && !same_file(cell, source)
                              : !ends_with(source, stemmed.text, cell))
            continue;
        has_row = uses[i].is_used = true;
        item.settings = self->table.rows[i].settings;
        TRY(add_entries(self, item, error));
    }
    return has_row ? ASTRA_OK : add_entries(self, item, error);
}

static void warn_of_unused_rows(const batch *self, const row_use *uses) {
    const table_row *first = NULL;
    int64_t count = 0;
    for (int64_t i = self->table.count - 1; i >= 0; --i)
        if (!uses[i].is_used) {
            first = &self->table.rows[i];
            ++count;
        }
    if (first)
        WARN(&self->log.observer,
             "rows of %s that name none of the scans, and have no effect: %" PRId64
             "; the first is \"%s\", on line %" PRId64,
             self->options.table, count, first->scan, first->line);
    if (self->options.table && self->table.count == 0)
        WARN(&self->log.observer, "%s has no rows under its heading, and has no effect",
             self->options.table);
}

astra_status batch_list_items(batch *self, const char *const *scans, int64_t count,
                              const astra_progress *progress, astra_error *error) {
    if (self->options.table)
        TRY(batch_table_read(self->options.table, &self->base, &self->table, error));
    for (int64_t i = 0; i < count; ++i)
        TRY(add_matches(self, scans[i], error));
    for (int64_t i = 0; i < self->table.count && count == 0; ++i)
        TRY(add_scan(self, self->table.rows[i].scan, error));
    REQUIRE(self->scans.count > 0, error,
            "there are no scans; name some, or list them in a --table");
    OWNED(free) row_use *uses = NULL;
    ALLOCATE(uses, self->table.count + 1, error);
    for (int64_t i = 0; i < self->table.count; ++i)
        uses[i].is_a_path = is_path_of_a_scan(self, self->table.rows[i].scan);
    for (int64_t i = 0; i < self->scans.count; ++i) {
        TRY(add_rows(self, self->scans.names[i], uses, error));
        TRY(progress_report(progress, 0, error));
    }
    warn_of_unused_rows(self, uses);
    return ASTRA_OK;
}

/* A scan that cannot be opened fails in its turn. */
static astra_status check_guess(const batch *self, const batch_item *first, astra_error *error) {
    job_startup start;
    recon_job job = {&start};
    bool is_open = false;
    const astra_status status =
        answer_of(batch_open_job(first->scan, &first->settings, batch_output(self, first).text,
                                 NULL, &job, NULL),
                  &is_open, error);
    const recon_problem *p = &job.sketch;
    const char *obstacle =
        !is_open ? NULL
        : p->acquisition.heights || p->geometry->climbs
            ? "those of a helix lie at different heights; leave out --warm-start and "
              "--time-regularization"
        : count_of(problem_side_slices(p)) > count_of(p->box.slices)
            ? "the beam or a 3D prior ties --slices to others, which it lacks; leave out --slices"
            : NULL;
    job_release(&job, status);
    startup_close(&start);
    TRY(status);
    REQUIRE(!obstacle, error, "%s: a volume cannot start from the last, as %s", first->scan,
            obstacle);
    return ASTRA_OK;
}

astra_status batch_link_items(batch *self, astra_error *error) {
    for (batch_item *item = self->items; item < self->items + self->count; ++item)
        if (item->follows) {
            if (!item[-1].follows)
                TRY(check_guess(self, item - 1, error));
            TRY(names_add(&self->guesses, batch_output(self, item - 1).text, error));
            item->settings.init = self->guesses.names[self->guesses.count - 1];
        }
    return ASTRA_OK;
}

astra_settings batch_settings_alone(const batch_item *item) {
    astra_settings settings = item->settings;
    if (item->follows) {
        settings.init = NULL;
        settings.time_regularization = 0;
    }
    return settings;
}
