/* A name of its own for each volume. One that was begun keeps its name, whatever scans arrive. */
#include "commands/batch/batch.h"
#include "commands/halves/halves.h"
#include "io/text/text.h"

#include <stdlib.h>

/* The longest stem of a name, which leaves room for an entry, a number and a suffix. */
enum { LONGEST_STEM = 160 };

file_path stem_path(const char *source) {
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

const char *tail_of(const char *path, int parts) {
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

static const char *suffix_of(const batch_item *item) {
    const char *suffix = format_of(item->settings.output_format)->suffixes[0];
    return suffix ? suffix : "";
}

/* Volumes that differ only in their settings are told apart by their order. */
static void identify(batch *self, batch_item *item) {
    char real[PATH_MAX], text[PATH_MAX + sizeof item->label + 8];
    text_format(text, sizeof text, "%s\n%s%s", realpath(item->scan, real) ? real : item->scan,
                item->label, suffix_of(item));
    item->owner = stamp_of(text);
    for (const batch_item *earlier = self->items; earlier < item; ++earlier)
        if (strcmp(earlier->owner.text, item->owner.text) == 0)
            item->owner = stamp_of(earlier->owner.text);
}

static void recall_name(batch *self, char *record_name) {
    const size_t length = strlen(record_name);
    if (!has_suffix(record_name, RECORD_SUFFIX))
        return;
    json_t *record = record_load(file_in(records_folder(self).text, record_name).text);
    const char *owner = text_of(record, "owner");
    record_name[length - strlen(RECORD_SUFFIX)] = '\0';
    for (batch_item *item = self->items; item < self->items + self->count; ++item)
        if (!*item->name && strcmp(item->owner.text, owner) == 0)
            text_format(item->name, sizeof item->name, "%s", record_name);
    json_decref(record);
}

static astra_status recall_names(batch *self, astra_error *error) {
    const file_path folder = records_folder(self);
    SCOPED(names_release) name_list records = {0};
    if (is_folder(folder.text))
        TRY(names_in_folder(folder.text, &records, error));
    names_sort(&records);
    for (int64_t i = 0; i < records.count; ++i)
        recall_name(self, records.names[i]);
    return ASTRA_OK;
}

static bool is_taken(const batch *self, const char *name) {
    for (const batch_item *item = self->items; item < self->items + self->count; ++item) {
        if (strcmp(item->name, name) == 0)
            return true;
        if (item->settings.halves && *item->name && halves_include(item->name, name))
            return true;
    }
    return strcmp(name, TABLE_NAME) == 0 || strcmp(name, PAGE_NAME) == 0;
}

/* Whether an earlier command gave the name to another scan, which is still there. */
static bool is_another_scan_s(const batch *self, const batch_item *item, const char *name) {
    char record_name[sizeof item->name + sizeof RECORD_SUFFIX], own[PATH_MAX], other[PATH_MAX];
    text_format(record_name, sizeof record_name, "%s" RECORD_SUFFIX, name);
    json_t *record = record_load(file_in(records_folder(self).text, record_name).text);
    const bool differs = realpath(text_of(json_object_get(record, "done"), "scan"), other) &&
                         realpath(item->scan, own) && strcmp(own, other) != 0;
    json_decref(record);
    return differs && size_of_file(file_in(self->folder.path, name).text) >= 0;
}

static bool is_free(const batch *self, const batch_item *item, const char *name) {
    bool is = !is_taken(self, name) && !is_another_scan_s(self, item, name);
    for (int half = 0; half < 2 && item->settings.halves; ++half) {
        const file_path own = halves_name(name, half);
        is &= !is_taken(self, own.text) && !is_another_scan_s(self, item, own.text);
    }
    return is;
}

static void take_free_name(const batch *self, batch_item *item, const char *of_scan) {
    char stem[sizeof item->name], name[sizeof item->name];
    of_scan += max64((int64_t)strlen(of_scan) - LONGEST_STEM, 0);
    text_format(stem, sizeof stem, "%s%s", *of_scan ? of_scan : "scan", item->label);
    for (char *c = stem; *c; ++c)
        *c = (char)(*c == '/' || (*c == '.' && c == stem) ? '_' : *c);
    text_format(name, sizeof name, "%s%s", stem, suffix_of(item));
    for (int number = 2; !is_free(self, item, name); ++number)
        text_format(name, sizeof name, "%s_%d%s", stem, number, suffix_of(item));
    memcpy(item->name, name, sizeof name);
}

static astra_status name_items(batch *self, name_list *paths, const char **stems,
                               astra_error *error) {
    for (int64_t i = 0; i < self->scans.count; ++i)
        TRY(names_add(paths, stem_path(self->scans.names[i]).text, error));
    TRY(find_stems(paths, stems, error));
    for (int64_t i = 0; i < self->count; ++i)
        identify(self, &self->items[i]);
    TRY(recall_names(self, error));
    for (batch_item *item = self->items; item < self->items + self->count; ++item)
        if (!*item->name)
            take_free_name(self, item, stems[names_find(&self->scans, item->scan)]);
    return ASTRA_OK;
}

astra_status batch_name_items(batch *self, astra_error *error) {
    name_list paths = {0};
    const char **stems = host_allocate(self->scans.count, sizeof *stems, error);
    const astra_status status =
        stems ? name_items(self, &paths, stems, error) : ASTRA_OUT_OF_MEMORY;
    names_release(&paths);
    free((void *)stems);
    return status;
}
