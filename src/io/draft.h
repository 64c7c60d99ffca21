/* An output is written under a temporary name beside its own, and renamed once it is whole. */
#ifndef IO_DRAFT_H
#define IO_DRAFT_H

#include "io/files.h"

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

/* An `is_ours` for names that only we use. */
bool is_any_file(const char *path);

/* Refuses what would fail at the end, and creates the temporary file. It borrows `path`. */
astra_status draft_begin(draft *file, const char *path, draft_terms terms, astra_error *error);

/* Puts the written file on the disk, and under its name. */
astra_status draft_publish(draft *file, astra_error *error);

/* Removes the temporary file, if there still is one. A zeroed draft is fine. */
void draft_discard(draft *file);

/* The parts that a placement shares. The second reads errno. `place` is anything on the disk. */
astra_status draft_check_existing(const char *path, draft_terms terms, astra_error *error);
astra_status draft_cannot_create(const char *path, astra_error *error);
astra_status draft_check_size(const char *path, int64_t bytes, astra_error *error);
astra_status draft_check_room(const char *path, const char *place, int64_t bytes,
                              astra_error *error);
bool take_name(const char *temporary, const char *path, bool may_replace);

/* Whether two paths name one file, or would once it existed. */
bool same_file(const char *a, const char *b);

#endif
