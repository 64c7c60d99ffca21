/* Bright specks that last one view. */
#pragma once

#include "prep/stored/flat_field_steps.h"

/* Over the sinogram. A fringe or a pore lasts for several views, and an edge is no extreme of its
 * row, so neither passes both tests. */
typedef struct zinger_step {
    span in, out;
    float drop; /* in attenuation */
} zinger_step;

SHARED_INLINE void zinger_at(const zinger_step *s, int64_t row, int64_t view, int64_t c) {
    const float *line = span_at(&s->in, row, view, 0),
                *before = span_at(&s->in, row, mirrored(view - 1, s->in.lines), 0),
                *after = span_at(&s->in, row, mirrored(view + 1, s->in.lines), 0);
    const float limit = line[c] + s->drop;
    if (before[c] <= limit || after[c] <= limit)
        return;
    float near[NEIGHBOURS];
    for (int k = 0; k < NEIGHBOURS; ++k)
        near[k] = line[mirrored(c + k - NEIGHBOURS / 2, s->in.columns)];
    float guesses[] = {median_of_few(near, NEIGHBOURS), before[c], after[c]};
    if (guesses[0] > line[c] + s->drop / 2)
        *span_at(&s->out, row, view, c) = median_of_few(guesses, 3);
}
