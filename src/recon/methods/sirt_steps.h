/* The step of SART. */
#pragma once

#include "recon/solver/solver_steps.h"

/* SART: A x becomes  other (b - A x). */
typedef ray_update shortfall_step;

SHARED_INLINE void shortfall_at(const ray_update *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = view_of_line(&s->rays, line);
    float *value = span_at(&s->rays.values, row, line, c);
    *value = *span_at(&s->other, row, view, c) * (*span_at(&s->rays.data, row, view, c) - *value);
}
