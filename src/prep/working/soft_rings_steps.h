/* Steps that find soft rings in a row's own slice, and the stripes that would draw them.
 *
 * A stripe on one side of the axis draws a ring in the half of the slice where its rays are
 * tangents, so a radius has a sign, and each sign has its own arc. Lengths are in that slice's
 * voxels, each of which is RING_BIN columns wide at the axis. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

enum { RING_BIN = 2, RING_SECTORS = 24, RING_LAGS = 3 };

/* Over the output. Its first columns lie before the input's, and repeat the edge like its last. */
typedef struct bin_views_step {
    span in, out;
    int64_t margin, views_in_bin;
} bin_views_step;

SHARED_INLINE void bin_views_at(const bin_views_step *s, int64_t row, int64_t view, int64_t c) {
    float sum = 0;
    for (int64_t i = view * s->views_in_bin; i < (view + 1) * s->views_in_bin; ++i)
        for (int k = 0; k < RING_BIN; ++k)
            sum += *span_at(&s->in, row, i, clamped((c - s->margin) * RING_BIN + k, s->in.columns));
    *span_at(&s->out, row, view, c) = sum / (float)(RING_BIN * s->views_in_bin);
}

/* Over the means, as [row][sector][radius], with the axis in the middle of both them and the slice.
 */
typedef struct sector_mean_step {
    span slices, means;
    float first_angle, sector_angle;
} sector_mean_step;

SHARED_INLINE void sector_mean_at(const sector_mean_step *s, int64_t row, int64_t sector,
                                  int64_t i) {
    const float radius = (float)i - (float)(s->means.columns - 1) / 2,
                middle = (float)(s->slices.columns - 1) / 2,
                count = 4 + floorf(fabsf(radius) * s->sector_angle), step = s->sector_angle / count,
                first = s->first_angle + (float)sector * s->sector_angle + step / 2,
                cosine = cosf(step), sine = sinf(step);
    float x = radius * cosf(first), y = radius * sinf(first), sum = 0;
    for (int k = 0; k < (int)count; ++k) {
        const float left = floorf(middle + x), low = floorf(middle + y), u = middle + x - left,
                    v = middle + y - low;
        const float *below = span_at(&s->slices, row, (int64_t)low, (int64_t)left),
                    *above = below + s->slices.line_stride;
        sum += (1 - v) * (below[0] + u * (below[1] - below[0])) +
               v * (above[0] + u * (above[1] - above[0]));
        const float turned = x * cosine - y * sine;
        y = x * sine + y * cosine;
        x = turned;
    }
    *span_at(&s->means, row, sector, i) = sum / count;
}

SHARED_INLINE int64_t ring_lag(int64_t index) {
    return INT64_C(1) << index;
}

/* Over {rows, lags, radii}: the rise from each radius to one that is a lag further on. A ring has
 * the same in all sectors, and the sample has one in only a few, which are clipped. */
typedef struct ring_rise_step {
    span means, rises; /* the second is [row][lag][these lines][radius] */
} ring_rise_step;

enum {
    RISE_VALUE,
    RISE_DOUBT,   /* its standard error, if the sectors were independent */
    RISE_DISCORD, /* half of what it differs by between the two halves of the arc */
    RISE_LINES
};

SHARED_INLINE void ring_rise_at(const ring_rise_step *s, int64_t row, int64_t lag, int64_t i) {
    const int64_t further = min64(i + ring_lag(lag), s->means.columns - 1);
    float rises[RING_SECTORS], sorted[RING_SECTORS], halves[2] = {0};
    for (int k = 0; k < RING_SECTORS; ++k)
        sorted[k] = rises[k] =
            *span_at(&s->means, row, k, further) - *span_at(&s->means, row, k, i);
    const float upper = median_of_few(sorted, RING_SECTORS),
                median = (sorted[RING_SECTORS / 2 - 1] + upper) / 2,
                spread = sorted[3 * RING_SECTORS / 4 - 1] - sorted[RING_SECTORS / 4];
    for (int k = 0; k < RING_SECTORS; ++k)
        halves[2 * k / RING_SECTORS] +=
            smaller(larger(rises[k] - median, -spread / 2), spread / 2) / (float)RING_SECTORS;
    *span_at(&s->rises, row, RISE_LINES * lag + RISE_VALUE, i) = median + halves[0] + halves[1];
    *span_at(&s->rises, row, RISE_LINES * lag + RISE_DOUBT, i) =
        spread / sqrtf((float)RING_SECTORS);
    *span_at(&s->rises, row, RISE_LINES * lag + RISE_DISCORD, i) = halves[0] - halves[1];
}

/* Over {1, rows, columns}: Abel's transform of the rings. What differs between the two arcs varies
 * round the ring as a cosine does, so a ray meets it with both signs. */
typedef struct ring_shadow_step {
    span rings, offsets; /* [row][1][radius], and [row][1][column] */
    span laterals;       /* [1][1][column]: how far its rays pass beside the axis */
} ring_shadow_step;

SHARED_INLINE void ring_shadow_at(const ring_shadow_step *s, int64_t slice, int64_t row,
                                  int64_t c) {
    const int64_t reach = s->rings.columns / 2;
    const float *rings = span_at(&s->rings, row, 0, reach),
                beside = *span_at(&s->laterals, 0, 0, c);
    float sum = 0;
    for (int64_t along = 0; along < 2 * reach; ++along) {
        const float y = ((float)along + 0.5F) / 2, radius = sqrtf(beside * beside + y * y);
        const int64_t i = (int64_t)radius;
        if (i >= reach)
            break;
        const float t = radius - (float)i, one = rings[i] + t * (rings[i + 1] - rings[i]),
                    other = rings[-i] + t * (rings[-i - 1] - rings[-i]);
        sum += (one + other + (one - other) * beside / radius) / 2;
    }
    *span_at(&s->offsets, row, 0, c) = sum;
}
