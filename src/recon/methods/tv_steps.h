/* The steps of the primal-dual method. */
#pragma once

#include "recon/priors/total_variation_steps.h"
#include "recon/solver/solver_steps.h"

/* TV: `other` moves by `gain` of the way to the weighted residual, and A x becomes that move. */
typedef ray_update relax_step;

SHARED_INLINE void relax_at(const ray_update *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = view_of_line(&s->rays, line);
    float *value = span_at(&s->rays.values, row, line, c), *dual = span_at(&s->other, row, view, c);
    const float residual = *value - *span_at(&s->rays.data, row, view, c);
    *value = s->gain * (ray_weight(&s->rays, row, view, c) * residual - *dual);
    *dual += *value;
}

/* TV, over the volume. `change` is one subset's, in the data's gradient; it becomes 2 x - last x.
 */
typedef struct descend_step {
    span x, gradient, change, steps, weights;
    float subsets;
    dual_field field;
    voxel_limits limits;
} descend_step;

SHARED_INLINE void descend_at(const descend_step *s, int64_t z, int64_t y, int64_t x) {
    const float last = *span_at(&s->x, z, y, x), change = *span_at(&s->change, z, y, x),
                gradient = *span_at(&s->gradient, z, y, x) + change,
                pull = s->field.words.data
                           ? *span_at(&s->weights, z, 0, 0) * field_pull(&s->field, z, y, x)
                           : 0,
                step = is_kept(&s->limits.mask, z, y, x) ? *span_at(&s->steps, z, 0, 0) : 0,
                next = within_limits(&s->limits,
                                     last - step * (gradient + s->subsets * change + pull));
    *span_at(&s->x, z, y, x) = next;
    *span_at(&s->gradient, z, y, x) = gradient;
    *span_at(&s->change, z, y, x) = 2 * next - last;
}
