#pragma once

#include <stdint.h>
#include <stdlib.h>

static inline int compare_floats(const void *left, const void *right) {
    const float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* Into rising order. None may be NaN. */
static inline void sort_floats(float *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, compare_floats);
}
