#include "prep/row_cache.h"

#include <stdlib.h>

typedef struct kept_rows {
    struct kept_rows *next;
    row_choice rows;
    float values[];
} kept_rows;

astra_status row_cache_fill(row_cache *self, correction_chain *chain, row_choice rows,
                            astra_array *out, const astra_progress *progress, astra_error *error) {
    for (const kept_rows *kept = self->first; kept; kept = kept->next)
        if (memcmp(&kept->rows, &rows, sizeof rows) == 0)
            return astra_array_upload(out, kept->values, error);
    TRY(chain_fill(chain, rows, out, progress, error));
    ++self->fills;
    const int64_t bytes = (int64_t)sizeof(kept_rows) +
                          rows.count * out->span.lines * out->span.columns * (int64_t)sizeof(float);
    if (self->bytes + bytes > self->room)
        return ASTRA_OK;
    kept_rows *kept = host_reserve(bytes, error);
    if (!kept)
        return ASTRA_OUT_OF_MEMORY;
    kept->next = self->first;
    kept->rows = rows;
    self->first = kept;
    self->bytes += bytes;
    return astra_array_download(out, kept->values, error);
}

void row_cache_clear(row_cache *self) {
    for (kept_rows *next = NULL; self->first; self->first = next) {
        next = self->first->next;
        free(self->first);
    }
    self->bytes = 0;
}
