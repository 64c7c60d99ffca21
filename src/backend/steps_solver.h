/* The steps of the solvers that src/recon describes. */
#ifndef BACKEND_STEPS_SOLVER_H
#define BACKEND_STEPS_SOLVER_H

#include "backend/formulas.h"
#include "backend/steps_prior.h"

/* The values that a voxel may take. */
typedef struct voxel_limits {
    span mask;
    float min, max;
} voxel_limits;

/* A NaN stays one. */
SHARED_INLINE float within_limits(const voxel_limits *l, float value) {
    value = value < l->min ? l->min : value;
    return value > l->max ? l->max : value;
}

/* Some of a sinogram's views, side by side. Steps that take one run over its `values`. */
typedef struct subset_rays {
    span values;
    span views; /* [1][1][line]: which they are; absent for all of them */
    span data, mask;
    bool weighs_photons;
} subset_rays;

SHARED_INLINE int64_t view_of_line(const subset_rays *r, int64_t line) {
    return r->views.data ? (int64_t)r->views.data[line] : line;
}

/* How much a ray counts: not at all if it is masked, and else fully, or by its transmission. */
SHARED_INLINE float ray_weight(const subset_rays *r, int64_t row, int64_t view, int64_t c) {
    if (!is_kept(&r->mask, row, view, c))
        return 0;
    return r->weighs_photons ? expf(-larger(*span_at(&r->data, row, view, c), 0)) : 1;
}

/* Takes the data. */
typedef subset_rays pick_step;

SHARED_INLINE void pick_at(const subset_rays *s, int64_t row, int64_t line, int64_t c) {
    *span_at(&s->values, row, line, c) = *span_at(&s->data, row, view_of_line(s, line), c);
}

/* Multiplies by the weights. */
typedef subset_rays weigh_step;

SHARED_INLINE void weigh_at(const subset_rays *s, int64_t row, int64_t line, int64_t c) {
    *span_at(&s->values, row, line, c) *= ray_weight(s, row, view_of_line(s, line), c);
}

/* Summed: weighs residuals, and gives their weighted squares. */
typedef subset_rays misfit_step;

SHARED_INLINE double misfit_at(const subset_rays *s, int64_t row, int64_t line, int64_t c) {
    float *value = span_at(&s->values, row, line, c);
    const float residual = *value;
    *value *= ray_weight(s, row, view_of_line(s, line), c);
    return (double)*value * residual;
}

/* A subset's projection, and another array of the whole sinogram's, or a scalar for each row. */
typedef struct ray_update {
    subset_rays rays;
    span other;
    float gain;
} ray_update;

/* SART: A x becomes  other (b - A x). */
typedef ray_update shortfall_step;

SHARED_INLINE void shortfall_at(const ray_update *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = view_of_line(&s->rays, line);
    float *value = span_at(&s->rays.values, row, line, c);
    *value = *span_at(&s->other, row, view, c) * (*span_at(&s->rays.data, row, view, c) - *value);
}

/* MLEM: A x becomes  (b + shift) / (A x + shift) - 1,  where shift = gain other. */
typedef ray_update ratio_step;

SHARED_INLINE void ratio_at(const ray_update *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = view_of_line(&s->rays, line);
    const float shift = s->gain * *span_at(&s->other, row, 0, 0),
                measured = larger(*span_at(&s->rays.data, row, view, c), -shift);
    float *value = span_at(&s->rays.values, row, line, c);
    *value = is_kept(&s->rays.mask, row, view, c)
                 ? guarded_divide(measured - *value, *value + shift)
                 : 0;
}

/* TV: `other` moves by `gain` of the way to the weighted residual, and A x becomes that move. */
typedef ray_update relax_step;

SHARED_INLINE void relax_at(const ray_update *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = view_of_line(&s->rays, line);
    float *value = span_at(&s->rays.values, row, line, c), *dual = span_at(&s->other, row, view, c);
    const float residual = *value - *span_at(&s->rays.data, row, view, c);
    *value = s->gain * (ray_weight(&s->rays, row, view, c) * residual - *dual);
    *dual += *value;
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
                pull = s->field.x.data
                           ? *span_at(&s->weights, z, 0, 0) * field_pull(&s->field, z, y, x)
                           : 0,
                step = is_kept(&s->limits.mask, z, y, x) ? *span_at(&s->steps, z, 0, 0) : 0,
                next = within_limits(&s->limits,
                                     last - step * (gradient + s->subsets * change + pull));
    *span_at(&s->x, z, y, x) = next;
    *span_at(&s->gradient, z, y, x) = gradient;
    *span_at(&s->change, z, y, x) = 2 * next - last;
}

/* Damped CGLS, over its scalars: alpha = (alpha - damping <x, p>) / (|q|^2 + damping |p|^2). */
typedef struct damped_step {
    span alpha, q_norm, p_norm, overlap, damping;
} damped_step;

SHARED_INLINE void damped_at(const damped_step *s, int64_t part, int64_t line, int64_t column) {
    float *alpha = span_at(&s->alpha, part, line, column);
    const double q = *span_at(&s->q_norm, part, line, column),
                 p = *span_at(&s->p_norm, part, line, column),
                 damping = *span_at(&s->damping, part, 0, 0), curvature = q * q + damping * p * p,
                 descent = *alpha - damping * *span_at(&s->overlap, part, line, column);
    *alpha = curvature == 0 ? 0 : (float)(descent / curvature);
}

#endif
