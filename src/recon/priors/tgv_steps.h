/* The steps of total generalized variation:  the least over w of  |slope - w| + reach |E w|,  where
 * E is the symmetric part of w's own slopes. */
#pragma once

#include "recon/priors/total_variation_steps.h"

/* Each is a field for each axis. The last holds the dual of E w, as two numbers of 16 bits in a
 * word. */
enum { TGV_TREND, TGV_EXTRAPOLATED, TGV_DUAL, TGV_GROUPS };

typedef struct tgv_fields {
    span own, below, above; /* the last two are a team's slices, or absent */
    int axes;
    int64_t lines; /* of one */
} tgv_fields;

SHARED_INLINE float *tgv_at(const tgv_fields *f, const span *in, int group, int axis, int64_t z,
                            int64_t y, int64_t x) {
    return span_at(in, z, (group * f->axes + axis) * f->lines + y, x);
}

/* Which half of which word holds element (i, j): xx, xy, yy, xz, yz, zz. */
SHARED_INLINE int tgv_half(int i, int j) {
    return i > j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
}

SHARED_INLINE float tgv_dual(const tgv_fields *f, const span *in, int half, int64_t z, int64_t y,
                             int64_t x) {
    const uint32_t word = word_at(tgv_at(f, in, TGV_DUAL, half / 2, z, y, x));
    return (float)(int16_t)(word >> 16 * (half % 2)) * (1.0F / 32767);
}

typedef struct tgv_step {
    tgv_fields fields;
    dual_field field;
    span steps; /* of that field */
    float reach;
} tgv_step;

/* A trend's step, as a share of a voxel's. */
#define TGV_TREND_SHARE 0.1F

/* Over the volume. */
typedef tgv_step follow_trend_step;

SHARED_INLINE void follow_trend_at(const tgv_step *s, int64_t z, int64_t y, int64_t x) {
    const tgv_fields *f = &s->fields;
    const voxel_slope p = dual_at(&s->field, z, y, x), scale = s->field.scale;
    const float dual_step = *span_at(&s->steps, z, 0, 0), duals[] = {p.x, p.y, p.z},
                scales[] = {scale.x, scale.y, scale.z},
                step = dual_step > 0 ? TGV_TREND_SHARE / (4 * slope_squared(scale) * dual_step) : 0;
    const bool has_next[] = {x + 1 < f->own.columns, y + 1 < f->lines,
                             z + 1 < f->own.slices || f->above.data},
               has_before[] = {x > 0, y > 0, z > 0 || f->below.data};
    for (int i = 0; i < f->axes && i < 3; ++i) {
        float pull = 0;
        for (int j = 0; j < f->axes && j < 3; ++j) {
            const bool is_below = j == 2 && z == 0;
            const float before =
                has_before[j] ? tgv_dual(f, is_below ? &f->below : &f->own, tgv_half(i, j),
                                         is_below ? 0 : z - (j == 2), y - (j == 1), x - (j == 0))
                              : 0;
            pull += scales[j] *
                    (before - (has_next[j] ? tgv_dual(f, &f->own, tgv_half(i, j), z, y, x) : 0));
        }
        float *trend = tgv_at(f, &f->own, TGV_TREND, i, z, y, x);
        const float move = step * (duals[i] - s->reach * pull);
        *trend += move;
        *tgv_at(f, &f->own, TGV_EXTRAPOLATED, i, z, y, x) = *trend + move;
    }
}

SHARED_INLINE span tgv_extrapolated(const tgv_fields *f, span in, int axis) {
    in.data = in.data ? tgv_at(f, &in, TGV_EXTRAPOLATED, axis, 0, 0, 0) : NULL;
    in.lines = f->lines;
    return in;
}

/* Over the volume: dual = cap(dual + step * E w). */
typedef tgv_step ascend_bends_step;

SHARED_INLINE void ascend_bends_at(const tgv_step *s, int64_t z, int64_t y, int64_t x) {
    const tgv_fields *f = &s->fields;
    const float step = 0.9F * *span_at(&s->steps, z, 0, 0) / (TGV_TREND_SHARE * s->reach);
    float slopes[3][3] = {{0}}, duals[6] = {0}, squared = 0;
    for (int i = 0; i < f->axes; ++i) {
        const span own = tgv_extrapolated(f, f->own, i), above = tgv_extrapolated(f, f->above, i);
        const voxel_slope rise = slope_at(&own, &above, s->field.scale, z, y, x);
        slopes[i][0] = rise.x;
        slopes[i][1] = rise.y;
        slopes[i][2] = rise.z;
    }
    for (int i = 0; i < f->axes; ++i)
        for (int j = 0; j <= i; ++j) {
            const int half = tgv_half(i, j);
            duals[half] =
                tgv_dual(f, &f->own, half, z, y, x) + step * (slopes[i][j] + slopes[j][i]) / 2;
            squared += (i == j ? 1.0F : 2.0F) * duals[half] * duals[half];
        }
    const float scale = quick_over_root(32767, larger(squared, 1));
    for (int word = 0; word < f->axes; ++word) {
        uint32_t both = 0;
        for (int half = 0; half < 2; ++half) {
            const float value = larger(scale * duals[2 * word + half], -32767);
            both |= (uint32_t)(uint16_t)(int32_t)(value + copysignf(0.5F, value)) << 16 * half;
        }
        word_put(tgv_at(f, &f->own, TGV_DUAL, word, z, y, x), both);
    }
}

/* Over the field: as ascend, for the slope less its trend. */
typedef struct ascend_trend_step {
    ascend_step plain;
    tgv_fields fields;
} ascend_trend_step;

SHARED_INLINE void ascend_trend_at(const ascend_trend_step *t, int64_t z, int64_t y, int64_t x) {
    const ascend_step *s = &t->plain;
    const tgv_fields *f = &t->fields;
    const voxel_slope trend = {*tgv_at(f, &f->own, TGV_EXTRAPOLATED, 0, z, y, x),
                               *tgv_at(f, &f->own, TGV_EXTRAPOLATED, 1, z, y, x),
                               f->axes > 2 ? *tgv_at(f, &f->own, TGV_EXTRAPOLATED, 2, z, y, x) : 0},
                      rise = slope_step(slope_at(&s->volume, &s->above, s->field.scale, z, y, x),
                                        -1, within_faces(s, trend, z, y, x));
    dual_put(
        &s->field, z, y, x,
        slope_capped(slope_step(dual_at(&s->field, z, y, x), *span_at(&s->steps, z, 0, 0), rise)));
}
