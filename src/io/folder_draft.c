#include "io/folder_draft.h"

#include "io/names.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_ATTEMPTS = 1000 };

typedef astra_status slice_action(const folder_draft *folder, const char *path, astra_error *error);

static astra_status for_each_slice(const folder_draft *folder, const char *place,
                                   slice_action *action, astra_error *error) {
    name_list names = {0};
    astra_status status = names_in_folder(place, &names, error);
    for (int64_t i = 0; i < names.count && status == ASTRA_OK; ++i) {
        char path[PATH_MAX];
        text_format(path, sizeof path, "%s/%s", place, names.names[i]);
        if (fnmatch("slice_+([0-9]).tif", names.names[i], FNM_EXTMATCH) == 0)
            status = action(folder, path, error);
    }
    names_release(&names);
    return status;
}

static astra_status check_slice(const folder_draft *folder, const char *path, astra_error *error) {
    return draft_check_existing(path, folder->terms, error);
}

static astra_status cannot_finish(const char *path, astra_error *error) {
    return FAIL(error, ASTRA_IO_FAILED, "cannot finish %s: %s", path, strerror(errno));
}

static astra_status flush_slice(const folder_draft *folder, const char *path, astra_error *error) {
    return flush_to_disk(path) ? ASTRA_OK : cannot_finish(folder->path, error);
}

static astra_status remove_slice(const folder_draft *folder, const char *path, astra_error *error) {
    return unlink(path) == 0 ? ASTRA_OK : cannot_finish(path, error);
}

static astra_status move_slice(const folder_draft *folder, const char *path, astra_error *error) {
    char place[PATH_MAX];
    text_format(place, sizeof place, "%s/%s", folder->path, base_name(path));
    return rename(path, place) == 0 ? ASTRA_OK : cannot_finish(place, error);
}

astra_status folder_draft_begin(folder_draft *folder, const char *path, draft_terms terms,
                                astra_error *error) {
    *folder = (folder_draft){.terms = terms, .existed = is_folder(path)};
    text_format(folder->path, sizeof folder->path, "%s", path);
    for (size_t end = strlen(folder->path); end > 1 && folder->path[end - 1] == '/'; --end)
        folder->path[end - 1] = '\0';
    struct stat found;
    REQUIRE(folder->existed || lstat(folder->path, &found) != 0, error,
            "%s exists and is not a folder; choose another name for the TIFF stack", folder->path);
    if (folder->existed)
        TRY(for_each_slice(folder, folder->path, check_slice, error));

    /* A folder that exists may be a disk of its own, so the draft goes inside it. */
    char model[PATH_MAX], name[PATH_MAX];
    text_format(model, sizeof model, "%s%s", folder->path, folder->existed ? "/slices" : "");
    int made = -1;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && made != 0; ++attempt) {
        draft_name(model, attempt, name);
        made = mkdir(name, 0777);
        if (made != 0 && errno != EEXIST)
            break;
    }
    if (made != 0)
        return draft_cannot_create(folder->path, error);
    memcpy(folder->temporary, name, sizeof name);
    return draft_check_room(folder->path, name, terms.bytes, error);
}

void folder_draft_slice(const folder_draft *folder, int64_t number, char path[PATH_MAX]) {
    text_format(path, PATH_MAX, "%s/slice_%05" PRId64 ".tif", folder->temporary, number);
}

astra_status folder_draft_publish(folder_draft *folder, astra_error *error) {
    TRY(for_each_slice(folder, folder->temporary, flush_slice, error));
    if (!folder->existed) {
        if (rename(folder->temporary, folder->path) != 0)
            return cannot_finish(folder->path, error);
        folder->temporary[0] = '\0';
        return ASTRA_OK;
    }
    TRY(for_each_slice(folder, folder->path, check_slice, error));
    TRY(for_each_slice(folder, folder->path, remove_slice, error));
    TRY(for_each_slice(folder, folder->temporary, move_slice, error));
    folder_draft_discard(folder);
    return ASTRA_OK;
}

void folder_draft_discard(folder_draft *folder) {
    if (folder->temporary[0] &&
        for_each_slice(folder, folder->temporary, remove_slice, NULL) == ASTRA_OK)
        (void)rmdir(folder->temporary);
    folder->temporary[0] = '\0';
}
