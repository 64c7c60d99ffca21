/* Corrected rows that are kept on the host, for runs that would read the same ones again. */
#ifndef PIPELINE_ROW_CACHE_H
#define PIPELINE_ROW_CACHE_H

#include "pipeline/feed.h"

/* It starts zeroed. Clear it when the corrections change. */
typedef struct row_cache {
    struct kept_rows *first;
    int64_t bytes, room;
    int64_t fills; /* that it had to leave to a feed */
} row_cache;

/* feed_fill, unless it has those rows. It keeps them if there is room. */
astra_status row_cache_fill(row_cache *self, feed *source, row_choice rows, astra_array *out,
                            const astra_progress *progress, astra_error *error);
void row_cache_clear(row_cache *self);

#endif
