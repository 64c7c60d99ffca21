/* The steps of L-BFGS, which are all summed. Each gives the dot product that the next one needs. */
#pragma once

#include "recon/solver/solver_steps.h"

typedef struct lbfgs_arrays {
    span x, gradient;
    span trial, trial_gradient; /* the first holds the direction, until it is tried */
    span factors;               /* [problem][1][2] */
    voxel_limits limits;
} lbfgs_arrays;

/* The gradient, where neither the mask nor a bound that it pushes against holds x still. */
SHARED_INLINE float free_gradient(const lbfgs_arrays *a, int64_t z, int64_t y, int64_t x,
                                  bool *is_free) {
    const float value = *span_at(&a->x, z, y, x), gradient = *span_at(&a->gradient, z, y, x);
    *is_free = is_kept(&a->limits.mask, z, y, x) && !(value <= a->limits.min && gradient > 0) &&
               !(value >= a->limits.max && gradient < 0);
    return *is_free ? gradient : 0;
}

/* direction = factor 0 * direction + factor 1 * added, or without `added` the free gradient; and
 * then times any `weights`. Gives its product with `next`. */
typedef struct steer_step {
    lbfgs_arrays arrays;
    span added, next, weights;
} steer_step;

SHARED_INLINE double steer_at(const steer_step *s, int64_t z, int64_t y, int64_t x) {
    const lbfgs_arrays *a = &s->arrays;
    float *direction = span_at(&a->trial, z, y, x);
    const float *factors = span_at(&a->factors, z, 0, 0);
    const float next = s->next.data ? *span_at(&s->next, z, y, x) : 0;
    bool is_free = true;
    *direction = s->added.data ? factors[0] * *direction + factors[1] * *span_at(&s->added, z, y, x)
                               : free_gradient(a, z, y, x, &is_free);
    if (s->weights.data)
        *direction *= *span_at(&s->weights, z, y, x);
    return (double)*direction * (s->next.data ? next : *direction);
}

/* trial = x - factor 0 * direction, within the limits. Gives the gradient times that move. */
typedef lbfgs_arrays trial_step;

SHARED_INLINE double trial_at(const lbfgs_arrays *a, int64_t z, int64_t y, int64_t x) {
    bool is_free = true;
    const float gradient = free_gradient(a, z, y, x, &is_free), from = *span_at(&a->x, z, y, x),
                length = *span_at(&a->factors, z, 0, 0);
    float *trial = span_at(&a->trial, z, y, x);
    *trial = is_free && length != 0 ? within_limits(&a->limits, from - length * *trial) : from;
    return (double)gradient * (*trial - from);
}

/* Records the trial's move and its change in the gradient, or zeros if factor 0 is 0, and gives
 * their product. It takes the trial for x unless factor 1 is 0. */
typedef struct learn_step {
    lbfgs_arrays arrays;
    span move, change;
} learn_step;

SHARED_INLINE double learn_at(const learn_step *s, int64_t z, int64_t y, int64_t x) {
    const lbfgs_arrays *a = &s->arrays;
    const float *factors = span_at(&a->factors, z, 0, 0);
    const bool is_sound = factors[0] != 0, is_taken = factors[1] != 0;
    float *value = span_at(&a->x, z, y, x), *gradient = span_at(&a->gradient, z, y, x);
    const float trial = *span_at(&a->trial, z, y, x), there = *span_at(&a->trial_gradient, z, y, x);
    /* Leaving out what stood still makes the curvature that of the free variables alone. */
    const float move = is_sound ? trial - *value : 0, change = move != 0 ? there - *gradient : 0;
    *span_at(&s->move, z, y, x) = move;
    *span_at(&s->change, z, y, x) = change;
    if (is_taken) {
        *value = trial;
        *gradient = there;
    }
    return (double)move * change;
}
