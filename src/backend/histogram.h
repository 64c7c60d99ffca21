#pragma once

#include "base/span.h"

enum { HISTOGRAM_BINS = 4096 };

/* Of the values from `low` to `high`. */
typedef struct histogram_request {
    span values;
    double low, high, bins_per_value;
} histogram_request;

SHARED_INLINE bool is_counted(const histogram_request *request, float value) {
    return value >= request->low && value <= request->high;
}

SHARED_INLINE int histogram_bin(const histogram_request *request, float value) {
    const double bin = (value - request->low) * request->bins_per_value;
    return bin < HISTOGRAM_BINS - 1 ? (int)bin : HISTOGRAM_BINS - 1;
}
