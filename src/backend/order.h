/* Medians and sorting keys, on any device. No value may be NaN. */
#pragma once

#include "base/math/quick.h"

#include <math.h>

/* Sorts a few values, and gives the middle one. */
SHARED_INLINE float median_of_few(float *values, int count) {
    for (int i = 1; i < count; ++i)
        for (int k = i; k > 0 && values[k] < values[k - 1]; --k) {
            const float lower = values[k];
            values[k] = values[k - 1];
            values[k - 1] = lower;
        }
    return values[count / 2];
}

/* Keys order as their values do, and then as their views. */
SHARED_INLINE uint64_t sort_key(float value, int64_t view) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint64_t)(bits >> 31 ? ~bits : bits | 1U << 31) << 32 | (uint64_t)view;
}

SHARED_INLINE float value_of_key(uint64_t key) {
    const uint32_t ordered = (uint32_t)(key >> 32),
                   bits = ordered >> 31 ? ordered ^ 1U << 31 : ~ordered;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

SHARED_INLINE int64_t view_of_key(uint64_t key) {
    return (int64_t)(uint32_t)key;
}
