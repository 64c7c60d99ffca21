/* A folder of slices is written under a temporary name, like a draft, and takes its place once it
 * is whole. In a folder that exists, only earlier slices of ours are replaced. */
#ifndef IO_FOLDER_DRAFT_H
#define IO_FOLDER_DRAFT_H

#include "io/draft.h"

typedef struct folder_draft {
    char path[PATH_MAX], temporary[PATH_MAX]; /* the second is "" when there is nothing to remove */
    draft_terms terms;
    bool existed;
} folder_draft;

astra_status folder_draft_begin(folder_draft *folder, const char *path, draft_terms terms,
                                astra_error *error);

/* Where to write this slice, for now. */
void folder_draft_slice(const folder_draft *folder, int64_t number, char path[PATH_MAX]);

astra_status folder_draft_publish(folder_draft *folder, astra_error *error);

/* A zeroed one is fine. */
void folder_draft_discard(folder_draft *folder);

#endif
