/* What `info`, `preprocess` and an astra_scan share. */
#pragma once

#include "run/startup/startup.h"

/* inspect.c. It adds to the cures that `info` has. */
void describe_scan(const job_startup *start, astra_scan_info *info);

/* Gives the number of rows that the chain should fill at once, to read all of `rows`. It unpacks
 * the frames if that pays, and they fit in memory or there is a folder for them. */
astra_status views_prepare(const job_startup *start, const correction_chain *chain,
                           astra_range rows, int64_t *slab_rows, const astra_progress *progress,
                           astra_error *error);

/* Fills `slab` with the working rows from `first` on. */
astra_status views_fill(correction_chain *chain, int64_t first, astra_array *slab,
                        const astra_progress *progress, astra_error *error);
