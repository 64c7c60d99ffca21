/* The steps that find where the views show air. */
#pragma once

#include "base/span.h"

/* Over the output: 1 for a ray that has only air within so many rows and columns. */
typedef struct show_air_step {
    span data, mask, out;
    float threshold;
    int rows, columns;
} show_air_step;

SHARED_INLINE void show_air_at(const show_air_step *s, int64_t row, int64_t view, int64_t c) {
    bool is_air = true;
    for (int64_t r = max64(row - s->rows, 0); r <= min64(row + s->rows, s->data.slices - 1); ++r)
        for (int64_t k = max64(c - s->columns, 0);
             is_air && k <= min64(c + s->columns, s->data.columns - 1); ++k)
            is_air = is_kept(&s->mask, r, view, k) && *span_at(&s->data, r, view, k) < s->threshold;
    *span_at(&s->out, row, view, c) = (float)is_air;
}

/* Over the volume, which holds the backprojection of those. */
typedef struct carve_step {
    span volume;
    float most;
} carve_step;

SHARED_INLINE void carve_at(const carve_step *s, int64_t z, int64_t y, int64_t x) {
    float *own = span_at(&s->volume, z, y, x);
    *own = (float)(*own < s->most);
}
