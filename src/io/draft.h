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

/* Whether two paths name one file, or would once it existed. */
bool same_file(const char *a, const char *b);

#endif
