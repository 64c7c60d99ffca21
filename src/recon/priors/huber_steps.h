/* The gradient of Huber's prior. */
#pragma once

#include "recon/priors/slope_steps.h"

/* Summed over the volume: adds the gradient of  weight huber(|slope|),  and gives that. The
 * function is t^2 / 2 up to 1, and t - 1/2 beyond. */
typedef struct huber_step {
    span x, gradient, weights;
    voxel_slope scale;
    span below, above; /* the slices beside a slab, or absent */
} huber_step;

SHARED_INLINE double huber_at(const huber_step *s, int64_t z, int64_t y, int64_t x) {
    const voxel_slope k = s->scale, own = slope_at(&s->x, &s->above, k, z, y, x),
                      capped = slope_capped(own);
    const float weight = *span_at(&s->weights, z, 0, 0),
                left = x > 0 ? slope_capped(slope_at(&s->x, &s->above, k, z, y, x - 1)).x : 0,
                before = y > 0 ? slope_capped(slope_at(&s->x, &s->above, k, z, y - 1, x)).y : 0,
                below = k.z == 0        ? 0
                        : z > 0         ? slope_capped(slope_at(&s->x, &s->above, k, z - 1, y, x)).z
                        : s->below.data ? slope_capped(slope_at(&s->below, &s->x, k, 0, y, x)).z
                                        : 0;
    *span_at(&s->gradient, z, y, x) +=
        weight * (k.x * (left - capped.x) + k.y * (before - capped.y) + k.z * (below - capped.z));
    const float squared = slope_squared(own);
    return weight * (squared < 1 ? squared / 2 : sqrtf(squared) - 0.5F);
}
