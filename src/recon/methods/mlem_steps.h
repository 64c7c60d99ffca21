/* The steps of MLEM. */
#pragma once

#include "recon/solver/solver_steps.h"

/* MLEM: A x becomes  (b + shift) / (A x + shift) - 1,  where shift = gain other. */
typedef ray_update ratio_step;

SHARED_INLINE void ratio_at(const ray_update *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = view_of_line(&s->rays, line);
    const float shift = s->gain * *span_at(&s->other, row, 0, 0),
                measured = larger(*span_at(&s->rays.data, row, view, c), -shift);
    float *value = span_at(&s->rays.values, row, line, c);
    const float predicted = larger(0, *value); /* the Fourier kernel's may ripple below it */
    *value = is_kept(&s->rays.mask, row, view, c)
                 ? guarded_divide(measured - predicted, predicted + shift)
                 : 0;
}

/* MLEM, over the volume: x += x growth, but to no less than  share floors. */
typedef struct grow_step {
    span x, growth, floors;
    float share;
    voxel_limits limits;
} grow_step;

SHARED_INLINE void grow_at(const grow_step *s, int64_t z, int64_t y, int64_t x) {
    float *value = span_at(&s->x, z, y, x);
    const float grown = s->growth.data ? *value + *value * *span_at(&s->growth, z, y, x) : *value,
                least = s->share * *span_at(&s->floors, z, 0, 0);
    *value = within_limits(&s->limits,
                           is_kept(&s->limits.mask, z, y, x) && grown < least ? least : grown);
}
