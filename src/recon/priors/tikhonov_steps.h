/* The gradient of Tikhonov's prior. */
#pragma once

#include "base/span.h"

/* Summed over the volume: adds the gradient of  weight x^2 / 2,  and gives that. */
typedef struct tikhonov_step {
    span x, gradient, weights;
} tikhonov_step;

SHARED_INLINE double tikhonov_at(const tikhonov_step *s, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&s->x, z, y, x), pull = *span_at(&s->weights, z, 0, 0) * value;
    *span_at(&s->gradient, z, y, x) += pull;
    return pull * value / 2;
}
