/* An output is written under a temporary name beside its own, and renamed once it is whole. */
#ifndef IO_DRAFT_H
#define IO_DRAFT_H

#include "base/error.h"

#include <limits.h>

typedef struct draft {
    const char *path;
    char temporary[PATH_MAX]; /* "" when there is no file to remove */
    bool may_replace;
} draft;

typedef struct draft_terms {
    int64_t bytes; /* about what the file will need */
    bool overwrite;
    /* Only a file that this accepts, or an empty one, is ever replaced. */
    bool (*is_ours)(const char *path);
} draft_terms;

/* Refuses what would fail at the end, and creates the temporary file. It borrows `path`. */
astra_status draft_begin(draft *file, const char *path, draft_terms terms, astra_error *error);

/* Puts the written file on the disk, and under its name. */
astra_status draft_publish(draft *file, astra_error *error);

/* Removes the temporary file, if there still is one. A zeroed draft is fine. */
void draft_discard(draft *file);

/* The parts that a folder_draft shares. The third reads errno. */
astra_status draft_check_existing(const char *path, draft_terms terms, astra_error *error);
void draft_name(const char *path, int attempt, char name[PATH_MAX]);
astra_status draft_cannot_create(const char *path, astra_error *error);
astra_status draft_check_room(const char *path, const char *temporary, int64_t bytes,
                              astra_error *error);
bool flush_to_disk(const char *path);

/* Whether two paths name one file, or would once it existed. */
bool same_file(const char *a, const char *b);

#endif
