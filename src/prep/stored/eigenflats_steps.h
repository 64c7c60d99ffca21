/* Divides each view by what its own beam had beyond the mean flat. */
#pragma once

#include "base/math/quick.h"
#include "base/span.h"

/* Over the sinogram. */
typedef struct follow_beam_step {
    span x, eigenflats, weights; /* [row][eigenflat][column], and [1][view][eigenflat] */
} follow_beam_step;

SHARED_INLINE void follow_beam_at(const follow_beam_step *s, int64_t row, int64_t view, int64_t c) {
    float beam = 1;
    for (int64_t k = 0; k < s->eigenflats.lines; ++k)
        beam += *span_at(&s->weights, 0, view, k) * *span_at(&s->eigenflats, row, k, c);
    *span_at(&s->x, row, view, c) += logf(larger(beam, 0.1F));
}
