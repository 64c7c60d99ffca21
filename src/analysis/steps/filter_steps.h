/* The steps of masking, smoothing and the distance transform. */
#pragma once

#include "backend/lattice.h"
#include "backend/order.h"
#include "backend/racing.h"

#include <math.h>

/* A copy in which NaN marks what the mask leaves out. */
typedef struct masked_step {
    span in, mask, out;
    float for_nan; /* that the mask keeps */
} masked_step;

SHARED_INLINE void masked_at(const masked_step *s, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&s->in, z, y, x);
    *span_at(&s->out, z, y, x) = !is_kept(&s->mask, z, y, x) ? NAN
                                 : isnan(value)              ? s->for_nan
                                                             : value;
}

/* Of the finite values that the mask keeps, as the upper halves of their sort_key; 0 for none. */
typedef struct extreme_keys {
    uint32_t lowest, highest; /* the first as its complement */
    uint32_t has_others;
} extreme_keys;

/* Over the volume, or every `line_step`th line of it: counts the voxels by their smoothed value,
 * from `low` on, and adds up their own values in fixed point. */
enum { LEVELS = 256 };

typedef struct level_sums_step {
    span values, smoothed;
    int64_t line_step;
    double low, per_level, origin, scale;
    wide_word *counts, *sums;
} level_sums_step;

SHARED_INLINE void level_sums_at(const level_sums_step *s, int64_t z, int64_t y, int64_t x) {
    const double level = (*span_at(&s->smoothed, z, y, x) - s->low) * s->per_level;
    if ((z * s->values.lines + y) % s->line_step != 0 || !(level >= 0))
        return;
    const int bin = level < LEVELS ? (int)level : LEVELS - 1;
    racing_add_wide(&s->counts[bin], 1);
    racing_add_rounded(&s->sums[bin], (*span_at(&s->values, z, y, x) - s->origin) * s->scale);
}

typedef struct extremes_step {
    span values, mask;
    extreme_keys *keys;
} extremes_step;

SHARED_INLINE void extremes_at(const extremes_step *s, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&s->values, z, y, x);
    const uint32_t key = (uint32_t)(sort_key(value, 0) >> 32);
    if (!is_kept(&s->mask, z, y, x))
        return;
    if (isfinite(value)) {
        racing_raise(&s->keys->lowest, ~key);
        racing_raise(&s->keys->highest, key);
    } else {
        racing_raise(&s->keys->has_others, true);
    }
}

/* With the mirror between voxels, as often as need be. */
SHARED_INLINE int reflected(int index, int count) {
    while (index < 0 || index >= count)
        index = index < 0 ? -1 - index : 2 * count - 1 - index;
    return index;
}

typedef struct blur_step {
    span in, out;
    int axis, radius;
    const float *weights; /* from the middle outward */
} blur_step;

SHARED_INLINE float step_from(float own, float other) {
    return isnan(other) ? 0 : other - own;
}

/* It adds differences from the middle, so what is flat stays exactly so, and a NaN adds nothing. */
SHARED_INLINE void blur_at(const blur_step *s, int64_t z, int64_t y, int64_t x) {
    const int at = (int)(s->axis == 0   ? z
                         : s->axis == 1 ? y
                                        : x),
              count = (int)(s->axis == 0   ? s->in.slices
                            : s->axis == 1 ? s->in.lines
                                           : s->in.columns);
    const int64_t stride = s->axis == 0 ? s->in.slice_stride : s->axis == 1 ? s->in.line_stride : 1;
    const float *own = span_at(&s->in, z, y, x), *first = own - at * stride;
    float change = 0;
    if (at >= s->radius && at + s->radius < count)
        for (int k = s->radius; k > 0; --k)
            change += s->weights[k] *
                      (step_from(*own, own[-k * stride]) + step_from(*own, own[k * stride]));
    else
        for (int k = s->radius; k > 0; --k)
            change += s->weights[k] * (step_from(*own, first[reflected(at - k, count) * stride]) +
                                       step_from(*own, first[reflected(at + k, count) * stride]));
    *span_at(&s->out, z, y, x) = *own + change;
}

/* The squared distances before any axis: infinity inside, and 0 outside. */
typedef struct inside_step {
    span in;
    const uint32_t *labels; /* that stand in for `in`, if there are any */
    span out;
} inside_step;

SHARED_INLINE void inside_at(const inside_step *s, int64_t z, int64_t y, int64_t x) {
    const bool is_inside = s->labels ? s->labels[voxel_at(span_shape(s->out), z, y, x)] != 0
                                     : *span_at(&s->in, z, y, x) > 0;
    *span_at(&s->out, z, y, x) = is_inside ? INFINITY : 0;
}

/* out[i] = the least of in[j] + weight (i - j)^2 along a line, by the lower envelope of those
 * parabolas (Felzenszwalb and Huttenlocher, 2012). It runs over the lines' first voxels. */
typedef struct envelope_step {
    astra_shape shape;
    const float *in;
    float *out;
    uint32_t *stack; /* of the j that are on the envelope; it has the volume's layout */
    int64_t length, stride;
    double weight;
} envelope_step;

typedef struct parabola {
    double at, height;
} parabola;

SHARED_INLINE parabola stacked_parabola(const envelope_step *s, voxel_id first, int64_t place) {
    const uint32_t at = s->stack[first + place * s->stride];
    const parabola found = {(double)at, s->in[first + at * s->stride]};
    return found;
}

SHARED_INLINE double parabola_value(parabola p, double weight, double at) {
    return p.height + weight * ((at - p.at) * (at - p.at));
}

/* Whether the middle one is nowhere the lowest of the three. */
SHARED_INLINE bool is_hidden(parabola left, parabola middle, parabola right, double weight) {
    const double before = middle.at - left.at, after = right.at - middle.at;
    return (middle.height - left.height) * after + (middle.height - right.height) * before >=
           weight * before * after * (before + after);
}

SHARED_INLINE int64_t stack_envelope(const envelope_step *s, voxel_id first) {
    int64_t count = 0;
    parabola below = {0, 0}, top = {0, 0};
    for (int64_t i = 0; i < s->length; ++i) {
        const parabola next = {(double)i, s->in[first + i * s->stride]};
        if (next.height == INFINITY)
            continue;
        while (count > 1 && is_hidden(below, top, next, s->weight)) {
            top = below;
            if (--count > 1)
                below = stacked_parabola(s, first, count - 2);
        }
        s->stack[first + count++ * s->stride] = (uint32_t)i;
        below = top;
        top = next;
    }
    return count;
}

SHARED_INLINE void envelope_at(const envelope_step *s, int64_t z, int64_t y, int64_t x) {
    const voxel_id first = voxel_at(s->shape, z, y, x);
    int64_t left = stack_envelope(s, first);
    const parabola none = {0, INFINITY};
    parabola own = none, next = left > 0 ? stacked_parabola(s, first, left - 1) : none;
    for (int64_t i = s->length - 1; i >= 0; --i) {
        const double at = (double)i;
        while (left > 0 &&
               parabola_value(next, s->weight, at) <= parabola_value(own, s->weight, at)) {
            own = next;
            if (--left > 0)
                next = stacked_parabola(s, first, left - 1);
        }
        s->out[first + i * s->stride] = (float)parabola_value(own, s->weight, at);
    }
}

/* From squared distances to `unit` times the distance; or to `outside` where that is 0. */
typedef struct distance_step {
    span squares, out;
    float unit, outside;
} distance_step;

SHARED_INLINE void distance_at(const distance_step *s, int64_t z, int64_t y, int64_t x) {
    const float square = *span_at(&s->squares, z, y, x);
    *span_at(&s->out, z, y, x) = square > 0 ? s->unit * sqrtf(square) : s->outside;
}
