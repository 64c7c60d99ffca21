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
    // Each address is one sum away from the last, as long as the compiler is kept from multiplying.
    const auto for_places = [&](const span &array, auto visit) {
        float *at = span_at(&array, slice + above(0), line, column);
#pragma unroll
        for (int k = 0; k < count; at += (above(k + 1) - above(k)) * array.slice_stride, ++k) {
            asm("" : "+l"(at));
            __builtin_assume(__isGlobal(at));
            if (above(k) < slices)
                visit(k, *at);
        }
    };
    float weights[count], addends[count];
#pragma unroll
    for (int k = 0; k < count; ++k)
        weights[k] = 1, addends[k] = 0;
    if (store.weight.data)
        for_places(store.weight, [&](int k, float weight) { weights[k] = weight; });
    if (store.addend.data)
        for_places(store.addend, [&](int k, float addend) { addends[k] = addend; });
    for_places(store.out, [&](int k, float &out) {
        out = store_bounded(&store, store.scale * sum(k) * weights[k] + addends[k]);
    });
}

// Asks for what a store will read at a place, and beside it, to be brought into the L2 cache.
__device__ inline void store_prefetch(const span_store &store, int slice, int line, int column) {
    if (slice >= store.out.slices || line >= store.out.lines)
        return;
    for (const span *operand : {&store.weight, &store.addend})
        if (operand->data)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(span_at(operand, slice, line, column)));
}
