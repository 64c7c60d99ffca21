/* The step of FBP for views that climb. */
#pragma once

#include "base/span.h"

/* Over the output: takes some views, each from a row of its own on. Within `kept`, rows beyond the
 * input repeat its edge; the rest are zeros. */
typedef struct follow_rows_step {
    span in, out;
    span places; /* [1][2][line]: the view, and its first row */
    astra_range kept;
} follow_rows_step;

SHARED_INLINE void follow_rows_at(const follow_rows_step *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = (int64_t)*span_at(&s->places, 0, 0, line),
                  from = (int64_t)*span_at(&s->places, 0, 1, line) + row;
    *span_at(&s->out, row, line, c) = from >= s->kept.first && from < s->kept.end
                                          ? *span_at(&s->in, clamped(from, s->in.slices), view, c)
                                          : 0;
}
