/* The steps that several solvers share. */
#pragma once

#include "backend/formulas.h"
#include "backend/order.h"
#include "base/span.h"

/* The values that a voxel may take. */
typedef struct voxel_limits {
    span mask;
    float min, max;
} voxel_limits;

/* A NaN stays a NaN. */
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

/* Copies a subset's rays out of the data. */
typedef subset_rays pick_step;

SHARED_INLINE void pick_at(const subset_rays *s, int64_t row, int64_t line, int64_t c) {
    *span_at(&s->values, row, line, c) = *span_at(&s->data, row, view_of_line(s, line), c);
}

/* Multiplies by the weights. */
typedef subset_rays weigh_step;

SHARED_INLINE void weigh_at(const subset_rays *s, int64_t row, int64_t line, int64_t c) {
    *span_at(&s->values, row, line, c) *= ray_weight(s, row, view_of_line(s, line), c);
}

/* Summed: gives the squares of b - A x, over the rays that are kept. */
typedef subset_rays residual_step;

SHARED_INLINE double residual_at(const subset_rays *s, int64_t row, int64_t line, int64_t c) {
    const int64_t view = view_of_line(s, line);
    const float residual = *span_at(&s->data, row, view, c) - *span_at(&s->values, row, line, c);
    return is_kept(&s->mask, row, view, c) ? (double)residual * residual : 0;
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
