/* Steps that move pixels. */
#pragma once

#include "backend/order.h"
#include "base/math/cubic.h"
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
