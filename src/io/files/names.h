/* Lists of names, and the files that a name or a pattern stands for. */
#pragma once

#include "base/size.h"

/* It starts zeroed, and owns its names. Release it even after a failure. */
typedef struct name_list {
    char **names;
    int64_t count, capacity;
} name_list;

astra_status names_add(name_list *list, const char *name, astra_error *error);
void names_release(name_list *list);

/* The name's index in the list, or -1. */
int64_t names_find(const name_list *list, const char *name);

/* For a list that ends with NULL. */
bool is_listed(const char *name, const char *const *list);

/* Into natural order, in which 9 comes before 10. */
void names_sort(name_list *list);

/* The file of that name, or else whatever it matches as a glob, in natural order. It refuses a name
 * that gives none. */
astra_status names_find_files(const char *name, name_list *files, astra_error *error);
/* The paths of those files in a folder that are wanted, which may be none. */
astra_status names_find_in_folder(const char *folder, bool (*is_wanted)(const char *path),
                                  name_list *files, astra_error *error);

/* The same for each folder in it. */
astra_status names_find_in_subfolders(const char *folder, bool (*is_wanted)(const char *path),
                                      name_list *files, astra_error *error);

/* All the names in a folder, but . and .. */
astra_status names_in_folder(const char *folder, name_list *names, astra_error *error);

bool is_folder(const char *path);

/* A glob, and no file's own name. */
bool is_pattern(const char *name);

static inline const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The length of a path's folder, with its last slash. */
static inline int folder_length(const char *path) {
    return (int)(base_name(path) - path);
}
