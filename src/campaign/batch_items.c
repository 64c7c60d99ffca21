/* From the scans that were named to the volumes that are to be made, each with a name of its own.
 */
#include "campaign/batch.h"

#include "io/text.h"
#include "io/tiff.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

/* Of a name, leaving room for an entry, a number and a suffix. */
enum { LONGEST_STEM = 160, LONGEST_ENTRY = 48 };

static bool is_pattern(const char *source) {
    return access(source, F_OK) != 0 && strpbrk(source, "*?[");
}

static astra_status add_scan(batch *self, const char *source, astra_error *error) {
    REQUIRE(source && *source && strlen(source) < PATH_MAX, error,
            "a scan's name is empty, or too long");
    REQUIRE(self->scans.count < ASTRA_MOST_VOLUMES, error,
            "there are more scans than the limit of %d", ASTRA_MOST_VOLUMES);
    return names_find(&self->scans, source) < 0 ? names_add(&self->scans, source, error) : ASTRA_OK;
}

/* A pattern of TIFF files is one scan, as it is for reconstruct. Any other is many. */
static astra_status add_matches(batch *self, const char *source, astra_error *error) {
    glob_t found = {0};
    name_list matches = {0};
    astra_status status = ASTRA_OK;
    if (source && is_pattern(source) && glob(source, GLOB_NOSORT, NULL, &found) == 0 &&
        !has_tiff_suffix(found.gl_pathv[0]))
        for (size_t i = 0; i < found.gl_pathc && status == ASTRA_OK; ++i)
            status = names_add(&matches, found.gl_pathv[i], error);
    globfree(&found);
    names_sort(&matches);
    for (int64_t i = 0; i < max64(matches.count, 1) && status == ASTRA_OK; ++i)
        status = add_scan(self, matches.count ? matches.names[i] : source, error);
    names_release(&matches);
    return status;
}

/* A scan's whole path, less its suffix. A pattern goes by its folder. */
static file_path stem_path(const char *source) {
    file_path path =
        is_pattern(source) && folder_length(source) > 0 ? home_of(source) : file_in(".", "");
    if (!is_pattern(source))
        text_format(path.text, sizeof path.text, "%s", source);
    char real[PATH_MAX];
    const char *name = base_name(path.text);
    const bool has_no_name = !name[strspn(name, ".")];
    if (realpath(has_no_name ? path.text : home_of(path.text).text, real))
        path = has_no_name ? file_in(home_of(real).text, base_name(real)) : file_in(real, name);
    char *dot = strrchr(path.text, '.');
    if (dot && dot > base_name(path.text) && !is_folder(path.text))
        *dot = '\0';
    return path;
}

/* Where its last so many parts begin. */
static const char *tail_of(const char *path, int parts) {
    const char *start = path + strlen(path);
    for (int taken = 0; taken < parts; ++taken) {
        while (start > path && start[-1] == '/')
            --start;
        while (start > path && start[-1] != '/')
            --start;
    }
    return start + strspn(start, "/");
}

/* Each takes one more of its folders for as long as a scan from elsewhere has the same name. */
static astra_status find_stems(const name_list *paths, const char **stems, astra_error *error) {
    bool *collides = NULL;
    ALLOCATE(collides, paths->count, error);
    memset(collides, true, (size_t)paths->count);
    for (int parts = 1; memchr(collides, true, (size_t)paths->count); ++parts) {
        for (int64_t i = 0; i < paths->count; ++i)
            stems[i] = collides[i] ? tail_of(paths->names[i], parts) : stems[i];
        for (int64_t i = 0; i < paths->count; ++i) {
            const bool may_grow = collides[i] && stems[i] != tail_of(paths->names[i], parts + 1);
            collides[i] = false;
            for (int64_t other = 0; other < paths->count && may_grow && !collides[i]; ++other)
                collides[i] = strcmp(stems[i], stems[other]) == 0 &&
                              strcmp(paths->names[i], paths->names[other]) != 0;
        }
    }
    free(collides);
    return ASTRA_OK;
}

static bool is_taken(const batch *self, const char *name) {
    for (int64_t i = 0; i < self->count; ++i)
        if (strcmp(self->items[i].name, name) == 0)
            return true;
    return strcmp(name, TABLE_NAME) == 0 || strcmp(name, PAGE_NAME) == 0;
}

/* It comes with its stem for a name. */
static astra_status add_item(batch *self, batch_item item, astra_error *error) {
    REQUIRE(self->count < ASTRA_MOST_VOLUMES, error,
            "the batch has more volumes than the limit of %d; take fewer scans, or a longer stride "
            "in --series",
            ASTRA_MOST_VOLUMES);
    astra_output_format *format = &item.settings.output_format;
    *format = *format ? *format : ASTRA_FORMAT_HDF5;
    const char *suffix = *format == ASTRA_FORMAT_HDF5   ? ".h5"
                         : *format == ASTRA_FORMAT_TIFF ? ".tif"
                                                        : "";
    char stem[sizeof item.name];
    text_format(stem, sizeof stem, "%s", *item.name ? item.name : "scan");
    for (char *c = stem; *c; ++c)
        *c = (char)(*c == '/' || (*c == '.' && c == stem) ? '_' : *c);
    text_format(item.name, sizeof item.name, "%s%s", stem, suffix);
    for (int number = 2; is_taken(self, item.name); ++number)
        text_format(item.name, sizeof item.name, "%s_%d%s", stem, number, suffix);
    MAKE_ROOM(self->items, self->count, self->capacity, error);
    self->items[self->count++] = item;
    return ASTRA_OK;
}

static int64_t count_views(const batch_item *item) {
    scan_file file;
    const int64_t views =
        scan_file_open(&file, item->scan, &item->settings, NULL, NULL) == ASTRA_OK ? file.views : 0;
    scan_file_close(&file);
    return views;
}

/* The runs lie within --views. Where not even one does, that one is refused in its turn. */
static astra_status add_series(batch *self, const batch_item *whole, astra_error *error) {
    const int64_t length = self->options.series_length,
                  stride = given_or(self->options.series_stride, length);
    if (length == 0)
        return add_item(self, *whole, error);
    const astra_stride asked = whole->settings.views;
    const int64_t end = given_or(asked.end, count_views(whole));
    REQUIRE(!asked.end || asked.first + length <= asked.end, error,
            "--series takes %" PRId64 " views at a time, but --views spans only %" PRId64, length,
            asked.end - asked.first);
    for (int64_t run = 0, first = asked.first; run == 0 || first + length <= end;
         ++run, first += stride) {
        batch_item item = *whole;
        item.settings.views = (astra_stride){first, first + length, asked.step};
        text_format(item.name, sizeof item.name, "%s_%04" PRId64, whole->name, run);
        TRY(add_item(self, item, error));
    }
    return ASTRA_OK;
}

static astra_status add_entries(batch *self, batch_item whole, astra_error *error) {
    if (!whole.settings.entry || strcmp(whole.settings.entry, "all") != 0)
        return add_series(self, &whole, error);
    whole.settings.entry = NULL;
    const int64_t first = self->entries.count;
    TRY(scan_file_list_entries(whole.scan, &self->entries, error));
    if (self->entries.count - first < 2)
        return add_series(self, &whole, error);
    for (int64_t i = first; i < self->entries.count; ++i) {
        batch_item item = whole;
        const char *entry = item.settings.entry = self->entries.names[i];
        text_format(item.name, sizeof item.name, "%s_%.*s", whole.name, LONGEST_ENTRY,
                    entry + strspn(entry, "/"));
        TRY(add_series(self, &item, error));
    }
    return ASTRA_OK;
}

/* By its path, or the end of that, with or without its suffix. */
static bool row_names(const char *named, const char *source, const char *stemmed) {
    int parts = 1;
    for (const char *c = named; *c; ++c)
        parts += *c == '/';
    const bool is_a_path = access(named, F_OK) == 0 && access(source, F_OK) == 0;
    return strcmp(named, source) == 0 ||
           (is_a_path ? same_file(named, source)
                      : strcmp(named, tail_of(source, parts)) == 0 ||
                            strcmp(named, tail_of(stemmed, parts)) == 0);
}

/* A scan is a volume for each of its rows, or one if it has none. */
static astra_status add_rows(batch *self, int64_t index, const char *path, const char *stem,
                             bool *is_used, astra_error *error) {
    batch_item item = {self->scans.names[index], self->base};
    text_format(item.name, sizeof item.name, "%s",
                stem + max64((int64_t)strlen(stem) - LONGEST_STEM, 0));
    bool has_row = false;
    for (int64_t i = 0; i < self->table.count; ++i) {
        if (!row_names(self->table.rows[i].scan, item.scan, path))
            continue;
        has_row = is_used[i] = true;
        item.settings = self->table.rows[i].settings;
        TRY(add_entries(self, item, error));
    }
    return has_row ? ASTRA_OK : add_entries(self, item, error);
}

static void warn_of_unused_rows(const batch *self, const bool *is_used) {
    const table_row *first = NULL;
    int64_t count = 0;
    for (int64_t i = self->table.count - 1; i >= 0; --i)
        if (!is_used[i]) {
            first = &self->table.rows[i];
            ++count;
        }
    if (first)
        WARN(&self->log.observer,
             "rows of %s that name none of the scans, and have no effect: %" PRId64
             "; the first is \"%s\", on line %" PRId64,
             self->options.table, count, first->scan, first->line);
}

static astra_status add_scans(batch *self, name_list *paths, const char **stems, bool *is_used,
                              const astra_progress *progress, astra_error *error) {
    for (int64_t i = 0; i < self->scans.count; ++i)
        TRY(names_add(paths, stem_path(self->scans.names[i]).text, error));
    TRY(find_stems(paths, stems, error));
    for (int64_t i = 0; i < self->scans.count; ++i) {
        TRY(add_rows(self, i, paths->names[i], stems[i], is_used, error));
        TRY(progress_report(progress, 0, error));
    }
    warn_of_unused_rows(self, is_used);
    return ASTRA_OK;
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
    name_list paths = {0};
    const char **stems = host_allocate(self->scans.count, sizeof *stems, error);
    bool *is_used = host_allocate(self->table.count + 1, sizeof *is_used, error);
    const astra_status status = stems && is_used
                                    ? add_scans(self, &paths, stems, is_used, progress, error)
                                    : ASTRA_OUT_OF_MEMORY;
    names_release(&paths);
    free((void *)stems);
    free(is_used);
    return status;
}
