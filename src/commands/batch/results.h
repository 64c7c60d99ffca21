/* What a merge finds in a batch's records, and the files that show it. */
#pragma once

#include "commands/batch/batch.h"
#include "commands/results/markup.h"

/* From the worst to the best. */
typedef enum volume_state { VOLUME_FAILED, VOLUME_MISSING, VOLUME_DONE } volume_state;

typedef struct volume_result {
    const char *name, *scan, *entry;
    char views[64];
    volume_state state;
    json_t *record;
    const json_t *done;  /* that part of it, or NULL */
    const char *problem; /* why it is not done, or "" */
    name_list warnings;
    double center, drift, jump; /* from the median of all, and from that of its neighbours */
    bool has_jumped;
} volume_result;

typedef struct batch_results {
    const batch *of;
    volume_result *volumes; /* those that earlier batches left in the folder, and then its own */
    int64_t count;
    name_list texts; /* that those of the earlier ones borrow */
    const volume_result **worst_first;
} batch_results;

/* A text_printer of batch_results. */
text_printer print_batch_page;
