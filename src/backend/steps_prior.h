/* The priors of the solvers. A volume's slope is its forward differences, which are zero at
 * its far faces. */
#ifndef BACKEND_STEPS_PRIOR_H
#define BACKEND_STEPS_PRIOR_H

#include "backend/order.h"
#include "base/span.h"

typedef struct voxel_slope {
    float x, y, z;
} voxel_slope;

SHARED_INLINE float slope_squared(voxel_slope s) {
    return s.x * s.x + s.y * s.y + s.z * s.z;
}

/* Each difference is multiplied by its `scale`. Without one for z, no other slice is read. */
SHARED_INLINE voxel_slope slope_at(const span *v, voxel_slope scale, int64_t z, int64_t y,
                                   int64_t x) {
    const float *at = span_at(v, z, y, x);
    const voxel_slope s = {x + 1 < v->columns ? scale.x * (at[1] - *at) : 0,
                           y + 1 < v->lines ? scale.y * (at[v->line_stride] - *at) : 0,
                           scale.z != 0 && z + 1 < v->slices ? scale.z * (at[v->slice_stride] - *at)
                                                             : 0};
    return s;
}

/* Summed over the volume: adds the gradient of  weight x^2 / 2,  and gives that. */
typedef struct tikhonov_step {
    span x, gradient, weights;
} tikhonov_step;

SHARED_INLINE double tikhonov_at(const tikhonov_step *s, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&s->x, z, y, x), pull = *span_at(&s->weights, z, 0, 0) * value;
    *span_at(&s->gradient, z, y, x) += pull;
    return pull * value / 2;
}

/* The same for  weight huber(|slope|),  which is t^2 / 2 up to 1, and t - 1/2 beyond. */
typedef struct huber_step {
    span x, gradient, weights;
    voxel_slope scale;
} huber_step;

/* A slope, cut to a length of 1 at most. */
SHARED_INLINE voxel_slope slope_capped(voxel_slope s) {
    const float shrink = quick_divide(1, sqrtf(larger(slope_squared(s), 1)));
    const voxel_slope capped = {shrink * s.x, shrink * s.y, shrink * s.z};
    return capped;
}

SHARED_INLINE double huber_at(const huber_step *s, int64_t z, int64_t y, int64_t x) {
    const voxel_slope k = s->scale, own = slope_at(&s->x, k, z, y, x), capped = slope_capped(own);
    const float weight = *span_at(&s->weights, z, 0, 0),
                left = x > 0 ? slope_capped(slope_at(&s->x, k, z, y, x - 1)).x : 0,
                before = y > 0 ? slope_capped(slope_at(&s->x, k, z, y - 1, x)).y : 0,
                below = z > 0 && k.z != 0 ? slope_capped(slope_at(&s->x, k, z - 1, y, x)).z : 0;
    *span_at(&s->gradient, z, y, x) +=
        weight * (k.x * (left - capped.x) + k.y * (before - capped.y) + k.z * (below - capped.z));
    const float squared = slope_squared(own);
    return weight * (squared < 1 ? squared / 2 : sqrtf(squared) - 0.5F);
}

/* Total variation's dual: a slope of length 1 or less at each voxel. Its arrays have one
 * layout, and it has none where there is no prior, or none for z where the prior is 2D. */
typedef struct dual_field {
    span x, y, z;
    voxel_slope scale;
} dual_field;

/* The transpose of slope_at. The field is zero wherever every slope is. */
SHARED_INLINE float field_pull(const dual_field *p, int64_t z, int64_t y, int64_t x) {
    const int64_t at = span_at(&p->x, z, y, x) - p->x.data;
    const float flat =
        p->scale.x * ((x > 0 ? p->x.data[at - 1] : 0) - p->x.data[at]) +
        p->scale.y * ((y > 0 ? p->y.data[at - p->x.line_stride] : 0) - p->y.data[at]);
    return p->z.data ? flat + p->scale.z *
                                  ((z > 0 ? p->z.data[at - p->x.slice_stride] : 0) - p->z.data[at])
                     : flat;
}

/* Over the volume: field = cap(field + step * slope). */
typedef struct ascend_step {
    dual_field field;
    span volume, steps;
} ascend_step;

SHARED_INLINE void ascend_at(const ascend_step *s, int64_t z, int64_t y, int64_t x) {
    const dual_field *p = &s->field;
    const int64_t at = span_at(&p->x, z, y, x) - p->x.data;
    const float step = *span_at(&s->steps, z, 0, 0);
    const voxel_slope rise = slope_at(&s->volume, p->scale, z, y, x),
                      moved = {p->x.data[at] + step * rise.x, p->y.data[at] + step * rise.y,
                               p->z.data ? p->z.data[at] + step * rise.z : 0},
                      capped = slope_capped(moved);
    p->x.data[at] = capped.x;
    p->y.data[at] = capped.y;
    if (p->z.data)
        p->z.data[at] = capped.z;
}

#endif
