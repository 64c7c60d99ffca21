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

/* The whole number that stands for 1, and its inverse. */
SHARED_INLINE float dual_unit(const dual_field *p, int axis) {
    return axis == 2 ? 511.0F : p->scale.z != 0 ? 1023.0F : 32767.0F;
}

SHARED_INLINE float dual_place(const dual_field *p, int axis) {
    return axis == 2 ? 1.0F / 511 : p->scale.z != 0 ? 1.0F / 1023 : 1.0F / 32767;
}

SHARED_INLINE uint32_t word_at(const float *place) {
    const float held = *place; /* or a GPU would copy it byte by byte */
    uint32_t word = 0;
    memcpy(&word, &held, sizeof word);
    return word;
}

/* In units of its last place. */
SHARED_INLINE int32_t dual_in(const dual_field *p, uint32_t word, int axis) {
    const dual_bits bits = dual_bits_of(p, axis);
    return (int32_t)(word << (32 - bits.first - bits.count)) >> (32 - bits.count);
}

/* A NaN, which comes only from a volume that has them, becomes -1. */
SHARED_INLINE uint32_t dual_packed(const dual_field *p, float value, int axis) {
    const dual_bits bits = dual_bits_of(p, axis);
    const float kept = value > -1 ? value : -1;
    const int32_t whole = (int32_t)(kept * dual_unit(p, axis) + copysignf(0.5F, kept));
    return (uint32_t)whole << (32 - bits.count) >> (32 - bits.count) << bits.first;
}

/* The transpose of slope_at. The field is zero wherever every slope is. It has no branch before its
 * loads, each of which would else wait for the last on a GPU. */
SHARED_INLINE float field_pull(const dual_field *p, int64_t z, int64_t y, int64_t x) {
    const float *own = span_at(&p->words, z, y, x);
    const bool has_before[] = {x > 0, y > 0, p->scale.z != 0 && (z > 0 || p->below.data)};
    const uint32_t word = word_at(own),
                   before[] = {word_at(own - has_before[0]),
                               word_at(own - has_before[1] * p->words.line_stride),
                               word_at(!has_before[2] ? own
                                       : z > 0        ? own - p->words.slice_stride
                                                      : span_at(&p->below, 0, y, x))};
    const float scales[] = {p->scale.x, p->scale.y, p->scale.z};
    float pull = 0;
    for (int axis = 0; axis < 3; ++axis)
        pull +=
            scales[axis] * dual_place(p, axis) *
            (float)(dual_in(p, has_before[axis] ? before[axis] : 0, axis) - dual_in(p, word, axis));
    return pull;
}

SHARED_INLINE voxel_slope dual_at(const dual_field *p, int64_t z, int64_t y, int64_t x) {
    const uint32_t word = word_at(span_at(&p->words, z, y, x));
    const voxel_slope dual = {(float)dual_in(p, word, 0) * dual_place(p, 0),
                              (float)dual_in(p, word, 1) * dual_place(p, 1),
                              p->scale.z != 0 ? (float)dual_in(p, word, 2) * dual_place(p, 2) : 0};
    return dual;
}

SHARED_INLINE void word_put(float *place, uint32_t word) {
    float held = 0;
    memcpy(&held, &word, sizeof held);
    *place = held;
}

SHARED_INLINE void dual_put(const dual_field *p, int64_t z, int64_t y, int64_t x,
                            voxel_slope dual) {
    word_put(span_at(&p->words, z, y, x),
             dual_packed(p, dual.x, 0) | dual_packed(p, dual.y, 1) | dual_packed(p, dual.z, 2));
}

/* Over the field: field = cap(field + step * slope). */
typedef struct ascend_step {
    dual_field field;
    span volume, above, steps;
} ascend_step;

SHARED_INLINE void ascend_at(const ascend_step *s, int64_t z, int64_t y, int64_t x) {
    const voxel_slope rise = slope_at(&s->volume, &s->above, s->field.scale, z, y, x);
    dual_put(
        &s->field, z, y, x,
        slope_capped(slope_step(dual_at(&s->field, z, y, x), *span_at(&s->steps, z, 0, 0), rise)));
}

/* Zeroes the parts that lead out of the volume, as field_pull needs. */
SHARED_INLINE voxel_slope within_faces(const ascend_step *s, voxel_slope v, int64_t z, int64_t y,
                                       int64_t x) {
    const voxel_slope kept = {
        x + 1 < s->volume.columns ? v.x : 0, y + 1 < s->volume.lines ? v.y : 0,
        s->field.scale.z != 0 && (z + 1 < s->volume.slices || s->above.data) ? v.z : 0};
    return kept;
}
