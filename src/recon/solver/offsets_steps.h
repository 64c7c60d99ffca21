/* The offset that best explains a column's residuals is their mean. So a solver needs no array of
 * these unknowns: it takes that mean out of the residuals before they are weighed, and again before
 * they are projected back. Together the steps are a symmetric matrix with eigenvalues up to 1. */
#pragma once

#include "recon/solver/solver_steps.h"

typedef struct offset_terms {
    subset_rays rays;
    span lines;         /* [row][mean, offset][column] */
    bool is_projection; /* so the residuals are its values less the data */
} offset_terms;

/* Over {1, rows, columns}, like the next. */
typedef offset_terms column_mean_step;

SHARED_INLINE void column_mean_at(const offset_terms *s, int64_t slice, int64_t row, int64_t c) {
    const subset_rays *r = &s->rays;
    float sum = 0;
    for (int64_t line = 0; line < r->values.lines; ++line) {
        const int64_t view = view_of_line(r, line);
        if (is_kept(&r->mask, row, view, c))
            sum += *span_at(&r->values, row, line, c) -
                   (s->is_projection ? *span_at(&r->data, row, view, c) : 0);
    }
    *span_at(&s->lines, row, 0, c) = sum / (float)r->values.lines;
}

/* Only what is narrower than a triangular window is free, and not wholly: the rest of the mean is
 * all that the data know of what is concentric in the sample. */
typedef offset_terms column_offset_step;

SHARED_INLINE void column_offset_at(const offset_terms *s, int64_t slice, int64_t row, int64_t c) {
    const int64_t REACH = 32;
    const float FREEDOM = 0.85F, *means = span_at(&s->lines, row, 0, 0);
    float sum = 0;
    for (int64_t k = max64(c - REACH, 0); k < min64(c + REACH, s->lines.columns); ++k)
        sum += (float)(REACH - max64(k - c, c - k)) * (means[c] - means[k]);
    *span_at(&s->lines, row, 1, c) = FREEDOM * sum / (float)(REACH * REACH);
}

/* Over the rays. */
typedef offset_terms take_offset_step;

SHARED_INLINE void take_offset_at(const offset_terms *s, int64_t row, int64_t line, int64_t c) {
    if (is_kept(&s->rays.mask, row, view_of_line(&s->rays, line), c))
        *span_at(&s->rays.values, row, line, c) -= *span_at(&s->lines, row, 1, c);
}
