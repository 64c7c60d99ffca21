/* An output is written under a temporary name beside its own, and renamed once it is whole. */
#pragma once

#include "io/files/files.h"

typedef struct temp_file {
    const char *path;
    char temporary[PATH_MAX]; /* "" when there is no file to remove */
    bool may_replace;
} temp_file;

typedef struct replace_rules {
    int64_t bytes; /* about what the file will need */
    bool overwrite;
    /* Only a file that this accepts, or an empty one, is ever replaced. */
    bool (*is_ours)(const char *path, const char *kind);
    const char *kind; /* the name of one of our formats, for those that tell several apart */
    bool is_tree;     /* a folder, which is replaced whole */
} replace_rules;

/* An `is_ours` for names that only we use. */
bool is_any_file(const char *path, const char *kind);

/* Refuses what would fail at the end, and creates the temporary file. It borrows `path`. */
astra_status temp_file_begin(temp_file *file, const char *path, replace_rules terms,
                             astra_error *error);

/* Puts the written file on the disk, and under its name. */
astra_status temp_file_publish(temp_file *file, astra_error *error);

/* Removes the temporary file, if there still is one. A zeroed temp_file is fine. */
void temp_file_discard(temp_file *file);

/* The parts of those calls that placement.c needs too. The second reads errno. `place` is any path
 * on the disk in question. */
astra_status check_replaceable(const char *path, replace_rules terms, astra_error *error);
astra_status cannot_create(const char *path, astra_error *error);
astra_status check_file_size(const char *path, int64_t bytes, astra_error *error);
astra_status check_disk_room(const char *path, const char *place, int64_t bytes,
                             astra_error *error);
bool take_name(const char *temporary, const char *path, bool may_replace);

/* Whether two paths name one file, or would once it existed. */
bool same_file(const char *a, const char *b);

/* Opens a new file that loses its name at once, so that no kind of stop leaves it behind. Gives -1,
 * with errno, if it cannot. */
int nameless_file_in(const char *folder);
