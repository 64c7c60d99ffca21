/* The curve that undoes scatter and beam hardening. */
#pragma once

#include "base/math/quick.h"
#include "base/span.h"

#include <astra_c/option.h>

/* Over the sinogram. */
typedef struct hardening_step {
    span x;
    float factors[ASTRA_MOST_NUMBERS], scatter, limit;
} hardening_step;

/* A ray that counted little more than the scatter keeps a tenth of its count, or noise would make
 * it endlessly dense. */
SHARED_INLINE float without_scatter(float p, float scatter) {
    return scatter > 0 ? p - logf(larger(1 - scatter * expf(p), 0.1F) / (1 - scatter)) : p;
}

SHARED_INLINE float linearised(const hardening_step *s, float measured) {
    const float p = without_scatter(measured, s->scatter), within = smaller(p, s->limit);
    float value = 0, slope = 0;
    for (int k = ASTRA_MOST_NUMBERS - 1; k >= 0; --k) {
        slope = slope * within + (float)(k + 1) * s->factors[k];
        value = (value + s->factors[k]) * within;
    }
    return p <= s->limit ? value : value + slope * (p - within);
}

SHARED_INLINE void hardening_at(const hardening_step *s, int64_t row, int64_t view, int64_t c) {
    float *p = span_at(&s->x, row, view, c);
    *p = linearised(s, *p);
}
