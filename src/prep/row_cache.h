/* Corrected rows that are kept on the host, for runs that would read the same ones again. */
#pragma once

#include "prep/chain.h"

/* It starts zeroed. Clear it when the corrections change. */
typedef struct row_cache {
    struct kept_rows *first;
    int64_t bytes, room;
    int64_t fills; /* that it had to leave to a chain */
} row_cache;

/* chain_fill, unless it has those rows. It keeps them if there is room. */
astra_status row_cache_fill(row_cache *self, correction_chain *chain, row_choice rows,
                            astra_array *out, const astra_progress *progress, astra_error *error);
void row_cache_clear(row_cache *self);
