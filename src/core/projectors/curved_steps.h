/* Steps between a curved detector and a flat one, by the tables of geometry/curve.h. */
#pragma once

#include "base/math/cubic.h"
#include "base/math/quick.h"
#include "geometry/curve.h"

/* Some of a detector's pixels. */
typedef struct placed_views {
    span values;
    float first_row, row_step, first_column;
} placed_views;

typedef struct curve_move {
    placed_views in, out;
    span table; /* of the output's columns */
    span in_table;
} curve_move;

typedef struct pixel_place {
    float row, column;
} pixel_place;

/* Where a pixel of `from` lies among those of `to`. */
SHARED_INLINE pixel_place curve_place(const span *table, const placed_views *from,
                                      const placed_views *to, int64_t row, int64_t view,
                                      int64_t c) {
    const float pivot = *span_at(table, CURVE_PIVOT, view, c),
                own = from->first_row + (float)row * from->row_step;
    const pixel_place place = {
        (pivot + (own - pivot) * *span_at(table, CURVE_SCALE, view, c) - to->first_row) /
            to->row_step,
        *span_at(table, CURVE_COLUMN, view, c) - to->first_column};
    return place;
}

/* Over the flat views, whose edges repeat the curved ones'. */
typedef curve_move flatten_step;

SHARED_INLINE void flatten_at(const curve_move *s, int64_t row, int64_t view, int64_t c) {
    const pixel_place at = curve_place(&s->table, &s->out, &s->in, row, view, c);
    const cubic_taps up = cubic_taps_of(at.row), across = cubic_taps_of(at.column);
    *span_at(&s->out.values, row, view, c) = shifted_value(&s->in.values, 0, view, 0, &up, &across);
}

SHARED_INLINE float curve_weight(pixel_place at, int64_t row, int64_t column) {
    return larger(1 - fabsf(at.row - (float)row), 0) *
           larger(1 - fabsf(at.column - (float)column), 0);
}

/* Over the curved views. It is linear, so that no weight is below zero. */
typedef curve_move bend_step;

SHARED_INLINE void bend_at(const curve_move *s, int64_t row, int64_t view, int64_t c) {
    const pixel_place at = curve_place(&s->table, &s->out, &s->in, row, view, c);
    const int64_t low = (int64_t)at.row, left = (int64_t)at.column;
    float sum = 0;
    for (int64_t r = low; r < min64(low + 2, s->in.values.slices); ++r)
        for (int64_t k = left; k < min64(left + 2, s->in.values.columns); ++k)
            sum += curve_weight(at, r, k) * *span_at(&s->in.values, r, view, k);
    *span_at(&s->out.values, row, view, c) = sum;
}

/* Its transpose, over the flat views. Curved pixels lie at least half a flat one apart. */
typedef curve_move bend_back_step;

SHARED_INLINE void bend_back_at(const curve_move *s, int64_t row, int64_t view, int64_t c) {
    const int64_t left =
        (int64_t)floorf(curve_place(&s->table, &s->out, &s->in, row, view, c).column);
    float sum = 0;
    for (int64_t k = max64(left - 1, 0); k < min64(left + 3, s->in.values.columns); ++k) {
        const float first = curve_place(&s->in_table, &s->in, &s->out, 0, view, k).row;
        const int64_t low =
            (int64_t)floorf(((float)row - first) / *span_at(&s->in_table, CURVE_SCALE, view, k));
        for (int64_t r = max64(low, 0); r < min64(low + 2, s->in.values.slices); ++r)
            sum += curve_weight(curve_place(&s->in_table, &s->in, &s->out, r, view, k), row, c) *
                   *span_at(&s->in.values, r, view, k);
    }
    *span_at(&s->out.values, row, view, c) = sum;
}
