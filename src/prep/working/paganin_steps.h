/* The steps about the two FFTs of Paganin's filter. It is real and even, so one complex image
 * carries two views: one as its real part, and the next as its imaginary part. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

typedef struct view_pairs {
    span x;
    float *images; /* [pair][height][width][2] */
    int64_t height, width, first_view;
} view_pairs;

SHARED_INLINE float *pair_pixel(const view_pairs *s, int64_t pair, int64_t y, int64_t x) {
    return s->images + 2 * ((pair * s->height + y) * s->width + x);
}

/* The transform wraps round, so the padding's second half lies before the first pixel. */
SHARED_INLINE int64_t nearest_measured(int64_t index, int64_t count, int64_t length) {
    return index - count < length - index ? min64(index, count - 1) : 0;
}

/* Over {pairs, height, width}: the transmission, with its edges repeated. */
typedef view_pairs pad_pair_step;

SHARED_INLINE void pad_pair_at(const view_pairs *s, int64_t pair, int64_t y, int64_t x) {
    const int64_t row = nearest_measured(y, s->x.slices, s->height),
                  c = nearest_measured(x, s->x.columns, s->width), view = s->first_view + 2 * pair;
    const float real = *span_at(&s->x, row, view, c),
                imaginary = *span_at(&s->x, row, min64(view + 1, s->x.lines - 1), c);
    pair_pixel(s, pair, y, x)[0] = expf(-real);
    pair_pixel(s, pair, y, x)[1] = expf(-imaginary);
}

/* Over the same: divides by 1 + l^2 k^2, and by the inverse FFT's gain. */
typedef struct damp_step {
    view_pairs pairs;
    float per_row, per_column; /* l k, for one step of frequency */
} damp_step;

SHARED_INLINE void damp_at(const damp_step *s, int64_t pair, int64_t y, int64_t x) {
    const view_pairs *p = &s->pairs;
    const float up = s->per_row * (float)min64(y, p->height - y),
                across = s->per_column * (float)min64(x, p->width - x);
    const float gain = 1 / ((1 + up * up + across * across) * (float)(p->height * p->width));
    pair_pixel(p, pair, y, x)[0] *= gain;
    pair_pixel(p, pair, y, x)[1] *= gain;
}

/* Over {rows, views of these pairs, columns}. Below a millionth, the FFT's rounding is all. */
typedef view_pairs crop_pair_step;

SHARED_INLINE void crop_pair_at(const view_pairs *s, int64_t row, int64_t view, int64_t c) {
    *span_at(&s->x, row, s->first_view + view, c) =
        -logf(larger(pair_pixel(s, view / 2, row, c)[view % 2], 1e-6F));
}
