/* The steps of the discrete method. */
#pragma once

#include "recon/priors/move_steps.h"

#include <astra_c/solver.h>

typedef struct level_list {
    int count;
    float values[ASTRA_MOST_LEVELS];
} level_list;

/* The lower of the two levels that a value lies between, or is nearest to. */
SHARED_INLINE int level_below(const level_list *l, float value) {
    int below = 0;
    for (int i = 1; i + 1 < l->count; ++i)
        below += value >= l->values[i];
    return below;
}

SHARED_INLINE int level_nearest(const level_list *l, float value) {
    const int below = level_below(l, value);
    return below + (2 * value > l->values[below] + l->values[below + 1]);
}

/* Over the volume: the proximal step of an arch from each level to the next, as steep as `depth` at
 * its feet. */
typedef struct settle_step {
    voxel_move move;
    level_list levels;
    float depth;
} settle_step;

SHARED_INLINE void settle_at(const settle_step *s, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&s->move.x, z, y, x);
    const int below = level_below(&s->levels, value);
    const float low = s->levels.values[below], high = s->levels.values[below + 1],
                push = move_reach(&s->move, z, y, x) * s->depth * (2 * value - low - high) /
                       (high - low + 1e-30F);
    move_by(&s->move, z, y, x, smaller(larger(value + push, low), high) - value);
}

typedef struct level_step {
    span in, out;
    level_list levels;
    int level;
} level_step;

/* Over the volume. A voxel's neighbours in its slice have a say, which smooths an edge by less than
 * a voxel. */
typedef level_step nearest_level_step;

SHARED_INLINE void nearest_level_at(const level_step *s, int64_t z, int64_t y, int64_t x) {
    const float own = *span_at(&s->in, z, y, x);
    float sum = 0, lowest = own, highest = own;
    for (int i = -1; i <= 1; ++i)
        for (int k = -1; k <= 1; ++k) {
            const float value =
                *span_at(&s->in, z, clamped(y + i, s->in.lines), clamped(x + k, s->in.columns));
            sum += value * (float)((2 - i * i) * (2 - k * k));
            lowest = smaller(lowest, value);
            highest = larger(highest, value);
        }
    /* Between two materials that are not next in value, a mean would be a third. */
    const int low = level_nearest(&s->levels, lowest), high = level_nearest(&s->levels, highest);
    const float *values = s->levels.values;
    *span_at(&s->out, z, y, x) = high - low > 1
                                     ? values[level_nearest(&s->levels, own)]
                                     : values[sum > 8 * (values[low] + values[high]) ? high : low];
}

/* Over the volume: 1 for the voxels that are well within one level, and else 0. */
typedef level_step mark_level_step;

SHARED_INLINE void mark_level_at(const level_step *s, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&s->in, z, y, x), *values = s->levels.values;
    const int below = level_below(&s->levels, value);
    *span_at(&s->out, z, y, x) =
        (float)(4 * fabsf(value - values[s->level]) < values[below + 1] - values[below]);
}
