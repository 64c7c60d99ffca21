/* Choosing among the scans that a file or a folder holds. */
#include "io/layout/layout.h"
#include "io/text/text.h"

bool entry_lies_in(const char *path, const char *group) {
    path += strspn(path, "/");
    group += strspn(group, "/");
    const size_t length = strlen(group) - has_suffix(group, "/");
    return strncmp(path, group, length) == 0 && strchr("/", path[length]);
}

entry_words entries_in_words(const name_list *entries) {
    entry_words list = {""};
    for (int64_t i = 0; i < entries->count; ++i)
        text_append(list.text, sizeof list.text, "%s%" PRId64 " %s", i ? ", " : "", i,
                    *entries->names[i] ? entries->names[i] : "/");
    return list;
}

astra_status find_wanted_entry(const scan_file *scan, const name_list *entries, int64_t *chosen,
                               astra_error *error) {
    const char *wanted = scan->settings->entry;
    int64_t named = 0, numbered = -1;
    for (int64_t i = 0; i < entries->count; ++i) {
        char index[24];
        text_format(index, sizeof index, "%" PRId64, i);
        numbered = strcmp(wanted, index) == 0 ? i : numbered;
        if (entry_lies_in(entries->names[i], wanted) ||
            strcmp(base_name(entries->names[i]), wanted) == 0) {
            *chosen = i;
            ++named;
        }
    }
    *chosen = named == 1 ? *chosen : numbered;
    REQUIRE(*chosen >= 0, error, "%s: --entry %s is not one of its scans, which are: %s",
            scan->path, wanted, entries->count ? entries_in_words(entries).text : "none");
    return ASTRA_OK;
}
