/* The dual step of total variation. */
#pragma once

#include "recon/priors/slope_steps.h"

#include <string.h>

/* Total variation's dual: a slope of length 1 or less at each voxel. That bound lets one word hold
 * it, in fixed point: 16 bits each for x and y, or in 3D 11, 11 and 10. Its rounding moves a voxel
 * by a thousandth of what the prior may in one step, and does not add up. */
typedef struct dual_field {
    span words; /* absent where there is no prior */
    span below; /* the slice before a slab's, or absent */
    voxel_slope scale;
} dual_field;

/* Where an axis lies in a word. */
typedef struct dual_bits {
    int first, count;
} dual_bits;

SHARED_INLINE dual_bits dual_bits_of(const dual_field *p, int axis) {
    const int each = p->scale.z != 0 ? 11 : 16;
    const dual_bits bits = {axis < 2 ? axis * each : 22, axis < 2 ? each : 10};
    return bits;
}

SHARED_INLINE float dual_unit(dual_bits bits) {
    return (float)((1 << (bits.count - 1)) - 1);
}

SHARED_INLINE float dual_at(const dual_field *p, const float *place, int axis) {
    const dual_bits bits = dual_bits_of(p, axis);
    uint32_t word = 0;
    memcpy(&word, place, sizeof word);
    return (float)((int32_t)(word << (32 - bits.first - bits.count)) >> (32 - bits.count)) *
           (1 / dual_unit(bits));
}

/* A NaN, which comes only from a volume that has them, becomes -1. */
SHARED_INLINE uint32_t dual_packed(const dual_field *p, float value, int axis) {
    const dual_bits bits = dual_bits_of(p, axis);
    const float kept = value > -1 ? value : -1;
    const int32_t whole = (int32_t)(kept * dual_unit(bits) + copysignf(0.5F, kept));
    return (uint32_t)whole << (32 - bits.count) >> (32 - bits.count) << bits.first;
}

/* The transpose of slope_at. The field is zero wherever every slope is. */
SHARED_INLINE float field_pull(const dual_field *p, int64_t z, int64_t y, int64_t x) {
    const float *own = span_at(&p->words, z, y, x);
    const float flat =
        p->scale.x * ((x > 0 ? dual_at(p, own - 1, 0) : 0) - dual_at(p, own, 0)) +
        p->scale.y * ((y > 0 ? dual_at(p, own - p->words.line_stride, 1) : 0) - dual_at(p, own, 1));
    if (p->scale.z == 0)
        return flat;
    const float below = z > 0           ? dual_at(p, own - p->words.slice_stride, 2)
                        : p->below.data ? dual_at(p, span_at(&p->below, 0, y, x), 2)
                                        : 0;
    return flat + p->scale.z * (below - dual_at(p, own, 2));
}

/* Over the field: field = cap(field + step * slope). */
typedef struct ascend_step {
    dual_field field;
    span volume, above, steps;
} ascend_step;

SHARED_INLINE void ascend_at(const ascend_step *s, int64_t z, int64_t y, int64_t x) {
    const dual_field *p = &s->field;
    float *own = span_at(&p->words, z, y, x);
    const bool is_3d = p->scale.z != 0;
    const float step = *span_at(&s->steps, z, 0, 0);
    const voxel_slope rise = slope_at(&s->volume, &s->above, p->scale, z, y, x),
                      moved = {dual_at(p, own, 0) + step * rise.x,
                               dual_at(p, own, 1) + step * rise.y,
                               is_3d ? dual_at(p, own, 2) + step * rise.z : 0},
                      capped = slope_capped(moved);
    const uint32_t word = dual_packed(p, capped.x, 0) | dual_packed(p, capped.y, 1) |
                          (is_3d ? dual_packed(p, capped.z, 2) : 0);
    memcpy(own, &word, sizeof word);
}
