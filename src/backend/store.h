/* The arithmetic of a projection's last write. */
#pragma once

#include "base/span.h"

/* astra_store, with its arrays checked and resolved. */
typedef struct span_store {
    span out, weight, addend;
    float scale, min, max;
} span_store;

/* A NaN stays a NaN. */
SHARED_INLINE float store_bounded(const span_store *store, float value) {
    value = value < store->min ? store->min : value;
    return value > store->max ? store->max : value;
}

/* What belongs in `out` at this place, given the projection there. */
SHARED_INLINE float store_result(const span_store *store, int64_t slice, int64_t line,
                                 int64_t column, float projection) {
    float value = store->scale * projection;
    if (store->weight.data)
        value *= *span_at(&store->weight, slice, line, column);
    if (store->addend.data)
        value += *span_at(&store->addend, slice, line, column);
    return store_bounded(store, value);
}

SHARED_INLINE void store_put(const span_store *store, int64_t slice, int64_t line, int64_t column,
                             float projection) {
    *span_at(&store->out, slice, line, column) =
        store_result(store, slice, line, column, projection);
}
