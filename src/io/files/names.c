#include "io/files/names.h"

#include "io/files/files.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

astra_status names_add(name_list *list, const char *name, astra_error *error) {
    MAKE_ROOM(list->names, list->count, list->capacity, error);
    DUPLICATE(list->names[list->count], name, (int64_t)strlen(name) + 1, error);
    ++list->count;
    return ASTRA_OK;
}

int64_t names_find(const name_list *list, const char *name) {
    for (int64_t i = 0; i < list->count; ++i)
        if (strcmp(list->names[i], name) == 0)
            return i;
    return -1;
}

bool is_listed(const char *name, const char *const *list) {
    while (*list && strcmp(*list, name) != 0)
        ++list;
    return *list;
}

void names_release(name_list *list) {
    for (int64_t i = 0; i < list->count; ++i)
        free(list->names[i]);
    free((void *)list->names);
    *list = (name_list){0};
}

static int compare_naturally(const void *left, const void *right) {
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

void names_sort(name_list *list) {
    if (list->count > 0)
        qsort((void *)list->names, (size_t)list->count, sizeof *list->names, compare_naturally);
}

bool is_folder(const char *path) {
    struct stat found;
    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

astra_status names_in_folder(const char *folder, name_list *names, astra_error *error) {
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, versionsort);
    REQUIRE(count >= 0, error, "%s: %s", folder, strerror(errno));
    astra_status status = ASTRA_OK;
    for (int i = 0; i < count; ++i) {
        const char *name = entries[i]->d_name;
        if (status == ASTRA_OK && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            status = names_add(names, name, error);
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

/* A pipe would block whoever opened it. */
static astra_status add_file(name_list *files, const char *path, astra_error *error) {
    struct stat found;
    REQUIRE(stat(path, &found) == 0 && access(path, R_OK) == 0, error, "%s: %s", path,
            strerror(errno));
    REQUIRE(S_ISREG(found.st_mode), error, "%s: not a file; give a plain one", path);
    return names_add(files, path, error);
}

/* Hidden files are such as the ._ copies that macOS leaves. */
astra_status names_find_in_folder(const char *folder, bool (*is_wanted)(const char *path),
                                  name_list *files, astra_error *error) {
    SCOPED(names_release) name_list names = {0};
    TRY(names_in_folder(folder, &names, error));
    for (int64_t i = 0; i < names.count; ++i) {
        const file_path path = file_in(folder, names.names[i]);
        if (names.names[i][0] != '.' && is_wanted(path.text))
            TRY(add_file(files, path.text, error));
    }
    return ASTRA_OK;
}

astra_status names_find_files(const char *name, name_list *files, astra_error *error) {
    if (!is_pattern(name))
        return add_file(files, name, error);
    SCOPED(globfree) glob_t matches = {0};
    TRY(glob(name, GLOB_NOSORT, NULL, &matches) == 0
            ? ASTRA_OK
            : FAIL(error, ASTRA_BAD_INPUT, "%s: no file matches", name));
    for (size_t i = 0; i < matches.gl_pathc; ++i)
        TRY(add_file(files, matches.gl_pathv[i], error));
    names_sort(files);
    return ASTRA_OK;
}

bool is_pattern(const char *name) {
    return access(name, F_OK) != 0 && strpbrk(name, "*?[");
}

astra_status names_find_in_subfolders(const char *folder, bool (*is_wanted)(const char *path),
                                      name_list *files, astra_error *error) {
    SCOPED(names_release) name_list names = {0};
    TRY(names_in_folder(folder, &names, error));
    for (int64_t i = 0; i < names.count; ++i) {
        const file_path path = file_in(folder, names.names[i]);
        if (names.names[i][0] != '.' && is_folder(path.text) && access(path.text, R_OK | X_OK) == 0)
            TRY(names_find_in_folder(path.text, is_wanted, files, error));
    }
    return ASTRA_OK;
}
