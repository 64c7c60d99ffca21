/* Replaces the rays that cross dense parts, after Meyer et al., Medical Physics 37 (2010) 5482.
 * What a line has beyond the prior's projection is smooth, so that is bridged. It is a difference
 * rather than their ratio, which has no meaning in air. */
#pragma once

#include "base/span.h"

/* Over {1, rows, views}. */
typedef struct bridge_shadow_step {
    span x, shadow, prior; /* the last may be absent */
    float kept;            /* the share of the shadow that is put back */
} bridge_shadow_step;

/* The mean of a few clear rays from `c` on, since one's noise would cross the whole shadow. */
SHARED_INLINE float level_beside(const float *x, const float *shadow, const float *prior,
                                 int64_t columns, int64_t c, int64_t step) {
    float sum = 0;
    int count = 0;
    for (; count < 3 && c >= 0 && c < columns && !(shadow[c] > 0); c += step, ++count)
        sum += x[c] - (prior ? prior[c] : 0);
    return count > 0 ? sum / (float)count : NAN;
}

SHARED_INLINE void bridge_shadow_at(const bridge_shadow_step *s, int64_t slice, int64_t row,
                                    int64_t view) {
    const int64_t columns = s->x.columns;
    const float *shadow = span_at(&s->shadow, row, view, 0),
                *prior = s->prior.data ? span_at(&s->prior, row, view, 0) : NULL;
    float *x = span_at(&s->x, row, view, 0);
    for (int64_t first = 0, end; first < columns; first = end + 1) {
        for (end = first; end < columns && shadow[end] > 0;)
            ++end;
        if (end == first || end - first == columns)
            continue;
        float left = level_beside(x, shadow, prior, columns, first - 1, -1),
              right = level_beside(x, shadow, prior, columns, end, 1);
        left = isnan(left) ? right : left;
        right = isnan(right) ? left : right;
        for (int64_t c = first; c < end; ++c)
            x[c] = left + (right - left) * (float)(c - first + 2) / (float)(end - first + 3) +
                   (prior ? prior[c] : 0) + s->kept * shadow[c];
    }
}
