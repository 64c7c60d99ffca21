/* Bright specks and spots that last one view. */
#pragma once

#include "prep/stored/flat_field_steps.h"

enum { WIDEST_SPOT = 7 };

/* Over the sinogram. */
typedef struct zinger_step {
    span in, out;
    float drop; /* in attenuation */
} zinger_step;

SHARED_INLINE const float *line_near(const span *x, int64_t row, int64_t view) {
    return span_at(x, row, mirrored(view, x->lines), 0);
}

SHARED_INLINE float median_about(const float *line, int64_t columns, int64_t c) {
    float near[NEIGHBOURS];
    for (int k = 0; k < NEIGHBOURS; ++k)
        near[k] = line[mirrored(c + k - NEIGHBOURS / 2, columns)];
    return median_of_few(near, NEIGHBOURS);
}

/* How far a sample lies below the ends of the widest spot about it. */
SHARED_INLINE float dip_at(const float *line, int64_t columns, int64_t c) {
    return smaller(line[mirrored(c - WIDEST_SPOT, columns)],
                   line[mirrored(c + WIDEST_SPOT, columns)]) -
           line[c];
}

/* Where views are few, a pore moves by more than its width from one to the next. But it is in both
 * of those, no further off than the turn can take it. */
SHARED_INLINE bool is_passing_pore(const span *x, int64_t row, int64_t view, int64_t c,
                                   float depth) {
    const float dip = dip_at(span_at(x, row, view, 0), x->columns, c);
    const int64_t reach = 1 + 3 * x->columns / x->lines;
    int sightings = 0;
    for (int side = -1; side <= 1; side += 2) {
        const float *other = line_near(x, row, view + side);
        bool is_seen = false;
        for (int64_t k = max64(c - reach, 0); k <= min64(c + reach, x->columns - 1); ++k)
            is_seen |= dip_at(other, x->columns, k) > dip / 2;
        sightings += is_seen;
    }
    return dip > depth / 4 && sightings == 2;
}

/* The sample as the four nearest views have it. Another spot may have struck one of those. */
SHARED_INLINE float usual_in_time(const span *x, int64_t row, int64_t view, int64_t c) {
    const float before = line_near(x, row, view - 1)[c], after = line_near(x, row, view + 1)[c];
    return smaller(larger(before, after),
                   larger(smaller(before, after),
                          smaller(line_near(x, row, view - 2)[c], line_near(x, row, view + 2)[c])));
}

/* Whether the sample belongs to a spot of any width. An edge that passes is no extreme in time, and
 * a flash of the whole beam is none along the row. A gap that opens for one view has no calm rim:
 * the sample changes there too. */
SHARED_INLINE bool is_in_spot(const span *x, int64_t row, int64_t view, int64_t c, float drop) {
    const float *line = span_at(x, row, view, 0), depth = usual_in_time(x, row, view, c) - line[c];
    if (depth <= drop)
        return false;
    enum { WINDOW_COLUMNS = 2 * WIDEST_SPOT + 1 };
    const int64_t first = max64(min64(c - WIDEST_SPOT, x->columns - WINDOW_COLUMNS), 0);
    const float *before = line_near(x, row, view - 1), *after = line_near(x, row, view + 1);
    int calm = 0, darker = 0;
    for (int64_t k = first; k < min64(first + WINDOW_COLUMNS, x->columns); ++k) {
        const float own = usual_in_time(x, row, view, k) - line[k];
        calm += fabsf(own) < depth / 3 && fabsf(before[k] - after[k]) < depth / 2;
        darker += own < -depth / 2;
    }
    return calm > WINDOW_COLUMNS / 4 && darker == 0 && !is_passing_pore(x, row, view, c, depth);
}

/* A speck of up to three pixels stands out of its row too, so it can be told at half the depth. */
SHARED_INLINE void zinger_at(const zinger_step *s, int64_t row, int64_t view, int64_t c) {
    const float *line = span_at(&s->in, row, view, 0), before = line_near(&s->in, row, view - 1)[c],
                after = line_near(&s->in, row, view + 1)[c], limit = line[c] + s->drop;
    if (before <= limit && after <= limit)
        return;
    const float in_row =
        before > limit && after > limit ? median_about(line, s->in.columns, c) : -FLT_MAX;
    float guesses[] = {in_row, before, after};
    if (in_row > line[c] + s->drop / 2)
        *span_at(&s->out, row, view, c) = median_of_few(guesses, 3);
    else if (is_in_spot(&s->in, row, view, c, 2 * s->drop))
        *span_at(&s->out, row, view, c) =
            larger(usual_in_time(&s->in, row, view, c), (before + after) / 2);
}
