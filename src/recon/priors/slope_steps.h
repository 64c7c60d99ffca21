/* What the priors on slopes share. A volume's slope is its forward differences, which are zero at
 * its far faces. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

typedef struct voxel_slope {
    float x, y, z;
} voxel_slope;

SHARED_INLINE float slope_squared(voxel_slope s) {
    return s.x * s.x + s.y * s.y + s.z * s.z;
}

SHARED_INLINE float slope_dot(voxel_slope a, voxel_slope b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

/* a + factor b */
SHARED_INLINE voxel_slope slope_step(voxel_slope a, float factor, voxel_slope b) {
    const voxel_slope sum = {a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z};
    return sum;
}

/* Each difference is multiplied by its `scale`. Without one for z, no other slice is read. Where
 * the volume is a slab, `above` is the slice that follows it. */
SHARED_INLINE voxel_slope slope_at(const span *v, const span *above, voxel_slope scale, int64_t z,
                                   int64_t y, int64_t x) {
    const float *at = span_at(v, z, y, x), *next = scale.z == 0        ? at
                                                   : z + 1 < v->slices ? at + v->slice_stride
                                                   : above->data       ? span_at(above, 0, y, x)
                                                                       : at;
    const voxel_slope s = {scale.x * (at[x + 1 < v->columns] - *at),
                           scale.y * (at[y + 1 < v->lines ? v->line_stride : 0] - *at),
                           scale.z * (*next - *at)};
    return s;
}

/* A slope, cut to a length of 1 at most. */
SHARED_INLINE voxel_slope slope_capped(voxel_slope s) {
    const float shrink = quick_over_root(1, larger(slope_squared(s), 1));
    const voxel_slope capped = {shrink * s.x, shrink * s.y, shrink * s.z};
    return capped;
}
