/* The dual step of total variation. */
#pragma once

#include "recon/priors/slope_steps.h"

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
