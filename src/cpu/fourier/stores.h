/* A projection's last write, a line at a time. */
#pragma once

#include "backend/store.h"
#include "base/math/quick.h"

/* store_put, for `count` columns from `first`, in loops that vectorise. It spoils `values`. */
static inline void store_line(const span_store *store, int64_t slice, int64_t line, int64_t first,
                              float *restrict values, int count) {
    const float scale = store->scale, min = store->min, max = store->max;
    for (int c = 0; c < count; ++c)
        values[c] *= scale;
    if (store->weight.data) {
        const float *weight = span_at(&store->weight, slice, line, first);
        const int64_t step = store->weight.column_stride;
        for (int c = 0; c < count; ++c)
            values[c] *= weight[c * step];
    }
    if (store->addend.data) {
        const float *addend = span_at(&store->addend, slice, line, first);
        const int64_t step = store->addend.column_stride;
        for (int c = 0; c < count; ++c)
            values[c] += addend[c * step];
    }
    float *out = span_at(&store->out, slice, line, first);
    for (int c = 0; c < count; ++c)
        out[c] = smaller(max, larger(min, values[c]));
}
