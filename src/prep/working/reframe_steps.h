/* Steps that move pixels. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

#include <float.h>

/* Over the output, as astra_reframing says. */
typedef struct reframe_step {
    span in, out;
    span moves; /* [1][input view, column shift, row shift][view] */
    int64_t first_row, first_column;
    int row_bin, column_bin;
    bool bins_intensity, flip_rows, flip_columns;
} reframe_step;

/* The taps of Keys' cubic, which is exact for parabolas. A whole shift needs only one. */
typedef struct cubic_taps {
    int first, count;
    float weights[4];
} cubic_taps;

SHARED_INLINE cubic_taps cubic_taps_of(float shift) {
    const float whole = floorf(shift), t = shift - whole, u = 1 - t;
    const cubic_taps one = {(int)whole, 1, {1, 0, 0, 0}},
                     four = {(int)whole - 1,
                             4,
                             {-0.5F * t * u * u, 1 + t * t * (1.5F * t - 2.5F),
                              1 + u * u * (1.5F * u - 2.5F), -0.5F * u * t * t}};
    return t == 0 ? one : four;
}

SHARED_INLINE float shifted_value(const span *in, int64_t row, int64_t view, int64_t column,
                                  const cubic_taps *up, const cubic_taps *across) {
    float sum = 0;
    for (int i = 0; i < 4; ++i)
        for (int k = 0; k < 4; ++k)
            if (i < up->count && k < across->count)
                sum += up->weights[i] * across->weights[k] *
                       *span_at(in, clamped(row + up->first + i, in->slices), view,
                                clamped(column + across->first + k, in->columns));
    return sum;
}

SHARED_INLINE void reframe_at(const reframe_step *s, int64_t row, int64_t view, int64_t c) {
    const int64_t from = (int64_t)*span_at(&s->moves, 0, 0, view),
                  low = s->first_row + (s->flip_rows ? s->out.slices - 1 - row : row) * s->row_bin,
                  left = s->first_column +
                         (s->flip_columns ? s->out.columns - 1 - c : c) * s->column_bin;
    const cubic_taps across = cubic_taps_of(*span_at(&s->moves, 0, 1, view)),
                     up = cubic_taps_of(*span_at(&s->moves, 0, 2, view));
    float sum = 0;
    for (int i = 0; i < s->row_bin; ++i)
        for (int k = 0; k < s->column_bin; ++k) {
            const float p = shifted_value(&s->in, low + i, from, left + k, &up, &across);
            sum += s->bins_intensity ? expf(-p) : p;
        }
    const float mean = sum / ((float)s->row_bin * (float)s->column_bin);
    *span_at(&s->out, row, view, c) =
        s->bins_intensity ? -logf(smaller(larger(mean, FLT_MIN), FLT_MAX)) : mean;
}
