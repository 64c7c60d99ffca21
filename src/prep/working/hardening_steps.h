/* The polynomial of beam hardening. */
#pragma once

#include "base/span.h"

#include <astra_c/option.h>

/* Over the sinogram. */
typedef struct hardening_step {
    span x;
    float factors[ASTRA_MOST_NUMBERS];
} hardening_step;

SHARED_INLINE void hardening_at(const hardening_step *s, int64_t row, int64_t view, int64_t c) {
    float *p = span_at(&s->x, row, view, c), sum = 0;
    for (int k = ASTRA_MOST_NUMBERS - 1; k >= 0; --k)
        sum = (sum + s->factors[k]) * *p;
    *p = sum;
}
