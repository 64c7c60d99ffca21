/* The level of the air in each line. */
#pragma once

#include "base/span.h"

#include <astra_c/option.h>

/* Over {1, rows, views}: the mean of a line's air. */
typedef struct air_level_step {
    span x, out;
    astra_range air[2];
} air_level_step;

SHARED_INLINE void air_level_at(const air_level_step *s, int64_t slice, int64_t row, int64_t view) {
    const float *line = span_at(&s->x, row, view, 0);
    float sum = 0, count = 0;
    for (int side = 0; side < 2; ++side)
        for (int64_t c = s->air[side].first; c < s->air[side].end; ++c) {
            sum += line[c];
            ++count;
        }
    *span_at(&s->out, row, view, 0) = sum / count;
}
