// A projection's last write, for outputs that lie above one another.
#pragma once

#include "backend/store.h"

#include <initializer_list>

// Stores `sum(k)` at `above(k)` slices from a place, as far as there are slices. All reads come
// first: `out` may be the addend, so the compiler would not overlap them with the writes.
template <int count, class Above, class Sum>
__device__ void store_above(const span_store &store, int slice, int line, int column, Above above,
                            Sum sum) {
    const int slices = int(store.out.slices) - slice;
    const auto read = [&](const span &operand, float absent, float(&values)[count]) {
        const float *first = span_at(&operand, slice, line, column);
#pragma unroll
        for (int k = 0; k < count; ++k)
            values[k] =
                operand.data && above(k) < slices ? first[above(k) * operand.slice_stride] : absent;
    };
    float weights[count], addends[count];
    read(store.weight, 1, weights);
    read(store.addend, 0, addends);
    float *out = span_at(&store.out, slice, line, column);
#pragma unroll
    for (int k = 0; k < count; ++k)
        if (above(k) < slices)
            out[above(k) * store.out.slice_stride] =
                store_bounded(&store, store.scale * sum(k) * weights[k] + addends[k]);
}

// Asks for what a store will read at a place, and beside it, to be brought into the L2 cache.
__device__ inline void store_prefetch(const span_store &store, int slice, int line, int column) {
    if (slice >= store.out.slices || line >= store.out.lines)
        return;
    for (const span *operand : {&store.weight, &store.addend})
        if (operand->data)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(span_at(operand, slice, line, column)));
}
