/* The arithmetic of textures, written once for every device. */
#pragma once

#include "base/math/half.h"
#include "base/span.h"

#include <astra_c/texture.h>
#include <math.h>

/* Texels, with their pitches filled in, and how to read them. */
typedef struct texture_plan {
    astra_texture_kind kind;
    astra_texels texels;
    astra_sampler sampler;
} texture_plan;

/* Positions come from `at` where that has data, and else from `map`. */
typedef struct sample_request {
    span out, at[3];
    astra_affine map;
    int channel;
} sample_request;

SHARED_INLINE int texel_type_bytes(astra_value_type type) {
    if (type == ASTRA_VALUE_INT8 || type == ASTRA_VALUE_UINT8)
        return 1;
    return type == ASTRA_VALUE_FLOAT16 || type == ASTRA_VALUE_INT16 || type == ASTRA_VALUE_UINT16
               ? 2
               : 4;
}

SHARED_INLINE bool texel_type_is_float(astra_value_type type) {
    return type == ASTRA_VALUE_FLOAT32 || type == ASTRA_VALUE_FLOAT16;
}

SHARED_INLINE bool texel_type_is_signed(astra_value_type type) {
    return type == ASTRA_VALUE_INT8 || type == ASTRA_VALUE_INT16 || type == ASTRA_VALUE_INT32;
}

SHARED_INLINE int64_t texel_bytes(const astra_texels *texels) {
    return (int64_t)texels->channels * texel_type_bytes(texels->type);
}

SHARED_INLINE float texel_value(const astra_texels *t, int64_t slice, int64_t line, int64_t index) {
    const void *at = (const char *)t->data + slice * t->slice_pitch + line * t->line_pitch;
    switch (t->type) {
    case ASTRA_VALUE_FLOAT16:
        return half_to_float(((const uint16_t *)at)[index]);
    case ASTRA_VALUE_INT8:
        return ((const int8_t *)at)[index];
    case ASTRA_VALUE_UINT8:
        return ((const uint8_t *)at)[index];
    case ASTRA_VALUE_INT16:
        return ((const int16_t *)at)[index];
    case ASTRA_VALUE_UINT16:
        return ((const uint16_t *)at)[index];
    case ASTRA_VALUE_INT32:
        return (float)((const int32_t *)at)[index];
    case ASTRA_VALUE_UINT32:
        return (float)((const uint32_t *)at)[index];
    default:
        return ((const float *)at)[index];
    }
}

/* Texels like these, of another type, without padding at `data`. */
static inline astra_texels texels_packed(astra_texels like, astra_value_type type,
                                         const void *data) {
    like.data = data;
    like.type = type;
    like.line_pitch = like.shape.columns * texel_bytes(&like);
    like.slice_pitch = like.line_pitch * like.shape.lines;
    return like;
}

/* How many axes positions have, and how many of those are interpolated. */
SHARED_INLINE int texture_axes(astra_texture_kind kind) {
    return kind == ASTRA_TEXTURE_1D ? 1 : kind == ASTRA_TEXTURE_2D ? 2 : 3;
}

SHARED_INLINE int texture_smooth_axes(astra_texture_kind kind) {
    return kind == ASTRA_TEXTURE_LAYERED ? 2 : texture_axes(kind);
}

SHARED_INLINE int64_t texture_size(const astra_texels *texels, int axis) {
    return axis == 0   ? texels->shape.columns
           : axis == 1 ? texels->shape.lines
                       : texels->shape.slices;
}

SHARED_INLINE double sample_position(const texture_plan *plan, const sample_request *request,
                                     int axis, int64_t slice, int64_t line, int64_t column) {
    if (axis >= texture_axes(plan->kind))
        return 0;
    if (request->at[0].data)
        return *span_at(&request->at[axis], slice, line, column);
    const double *row = axis == 0 ? request->map.x : axis == 1 ? request->map.y : request->map.z;
    return row[0] * (double)column + row[1] * (double)line + row[2] * (double)slice + row[3];
}

/* The texels along one axis that a position draws on. Those outside have been moved to the edge,
 * and in border mode have no weight. */
typedef struct axis_taps {
    int count, index[4];
    float weight[4];
} axis_taps;

SHARED_INLINE axis_taps axis_taps_at(const texture_plan *plan, int axis, double position) {
    const astra_interpolation how = axis < texture_smooth_axes(plan->kind)
                                        ? plan->sampler.interpolation
                                        : ASTRA_INTERPOLATION_NEAREST;
    const int size = (int)texture_size(&plan->texels, axis);
    const double near = position > -3 ? (position < size + 2 ? position : size + 2) : -3;
    const double below = floor(how == ASTRA_INTERPOLATION_NEAREST ? near + 0.5 : near);
    const float f = (float)(near - below), g = 1 - f;
    const axis_taps nearest = {1, {0}, {1}}, linear = {2, {0}, {g, f}},
                    cubic = {4,
                             {0},
                             {g * g * g / 6, 2.0F / 3 - f * f * (1 - f / 2),
                              2.0F / 3 - g * g * (1 - g / 2), f * f * f / 6}};
    axis_taps taps = how == ASTRA_INTERPOLATION_NEAREST  ? nearest
                     : how == ASTRA_INTERPOLATION_LINEAR ? linear
                                                         : cubic;
    for (int k = 0; k < 4; ++k) {
        const int index = (int)below - (how == ASTRA_INTERPOLATION_CUBIC) + k;
        taps.index[k] = index < 0 ? 0 : (index < size ? index : size - 1);
        if (taps.index[k] != index && plan->sampler.addressing == ASTRA_ADDRESSING_BORDER)
            taps.weight[k] = 0;
    }
    return taps;
}

/* The lines along one axis of packed floats: line (outer, inner) starts at
 * (outer * length * stride + inner), and its elements are `stride` apart. */
typedef struct spline_lines {
    int64_t outers, length, stride;
} spline_lines;

static inline spline_lines spline_lines_along(const astra_texels *texels, int axis) {
    spline_lines lines = {1, texture_size(texels, axis), texels->channels};
    for (int other = 0; other < 3; ++other)
        if (other != axis)
            *(other < axis ? &lines.stride : &lines.outers) *= texture_size(texels, other);
    return lines;
}

/* Turns `together` neighbouring lines of values x into B-spline coefficients c, by elimination:
 *
 *     (c[i - 1] + 4 c[i] + c[i + 1]) / 6 = x[i],   with c outside as the addressing gives it. */
SHARED_INLINE void spline_prefilter(float *x, spline_lines lines, int64_t together,
                                    astra_addressing addressing) {
    enum { SETTLED = 10 }; /* from here on, the pivots are the same in float */
    const float edge = addressing == ASTRA_ADDRESSING_CLAMP ? 1 : 0;
    const int64_t last = lines.length - 1, stride = lines.stride;
    float pivots[SETTLED] = {4 + edge};
    for (int i = 1; i < SETTLED; ++i)
        pivots[i] = 4 - 1 / pivots[i - 1];
    for (int64_t i = 0; i <= last; ++i) {
        const float scale = 1 / (pivots[min64(i, SETTLED - 1)] + (i == last ? edge : 0));
        for (float *c = x + i * stride; c < x + i * stride + together; ++c)
            *c = (6 * *c - (i > 0 ? c[-stride] : 0)) * scale;
    }
    for (int64_t i = last - 1; i >= 0; --i) {
        const float scale = 1 / pivots[min64(i, SETTLED - 1)];
        for (float *c = x + i * stride; c < x + i * stride + together; ++c)
            *c -= c[stride] * scale;
    }
}
