/* Steps that measure a sinogram's stripes, and remove them. prep/stored/stripes.c judges the
 * measures.
 *
 * A column's curvature is its second difference across the row. A stripe has one in all views,
 * while an edge of the sample visits a column in only a few. So views are averaged in groups,
 * against noise, and the groups that stand out are clipped, against edges. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

#include <astra_c/prep.h>

enum { MOST_GROUPS = 31, MEDIAN_RUN = 256 };

/* The lines of a row's measures. */
enum {
    MEASURE_CURVATURE, /* the clipped mean over the groups */
    MEASURE_DOUBT,     /* its standard error */
    MEASURE_ACTIVITY,  /* the mean change from one view to the next, in the calmer groups */
    MEASURE_ERRATIC,   /* how far the column strays from its neighbours, beyond a fixed offset */
    MEASURES
};

typedef struct stripe_measures {
    span x, means, changes, measures; /* the middle two are [row][group][column] */
} stripe_measures;

/* Over the means. */
typedef stripe_measures average_step;

SHARED_INLINE void average_at(const stripe_measures *s, int64_t row, int64_t group, int64_t c) {
    const int64_t first = group * s->x.lines / s->means.lines,
                  end = (group + 1) * s->x.lines / s->means.lines;
    float sum = 0, change = 0, last = *span_at(&s->x, row, max64(first - 1, 0), c);
    for (int64_t view = first; view < end; ++view) {
        const float value = *span_at(&s->x, row, view, c);
        sum += value;
        change += fabsf(value - last);
        last = value;
    }
    *span_at(&s->means, row, group, c) = sum / (float)(end - first);
    *span_at(&s->changes, row, group, c) = change / (float)s->x.lines;
}

SHARED_INLINE float second_difference(const span *means, int64_t row, int64_t group, int64_t c) {
    const float *line = span_at(means, row, group, 0);
    return c > 0 && c < means->columns - 1 ? (line[c - 1] - line[c]) + (line[c + 1] - line[c]) : 0;
}

/* Over {1, rows, columns}, like the next. */
typedef stripe_measures curvature_step;

SHARED_INLINE void curvature_at(const stripe_measures *s, int64_t slice, int64_t row, int64_t c) {
    const int groups = (int)s->means.lines;
    float curvatures[MOST_GROUPS] = {0}, changes[MOST_GROUPS] = {0}, activity = 0;
    for (int group = 0; group < groups; ++group) {
        curvatures[group] = second_difference(&s->means, row, group, c);
        changes[group] = *span_at(&s->changes, row, group, c);
    }
    /* A sheet that turns edge on stirs its columns as a flicker does, but only for a while. */
    (void)median_of_few(changes, groups);
    const int calm = groups - groups / 4;
    for (int group = 0; group < calm; ++group)
        activity += changes[group] * (float)groups / (float)calm;
    const float median = median_of_few(curvatures, groups),
                spread = curvatures[3 * groups / 4] - curvatures[groups / 4];
    /* Unlike the median, this is linear where there is only noise, and so still a second
     * difference. */
    float sum = 0;
    for (int group = 0; group < groups; ++group)
        sum += smaller(larger(curvatures[group] - median, -2 * spread), 2 * spread);
    *span_at(&s->measures, row, MEASURE_CURVATURE, c) = median + sum / (float)groups;
    *span_at(&s->measures, row, MEASURE_DOUBT, c) = spread / sqrtf((float)groups);
    *span_at(&s->measures, row, MEASURE_ACTIVITY, c) = activity;
}

/* An error e in one column adds -2 e to its curvature and e to each neighbour's; all three must say
 * so. */
typedef stripe_measures erratic_step;

SHARED_INLINE void erratic_at(const stripe_measures *s, int64_t slice, int64_t row, int64_t c) {
    const int groups = (int)s->means.lines;
    float errors[MOST_GROUPS] = {0};
    for (int group = 0; group < groups && c >= 2 && c < s->x.columns - 2; ++group) {
        float low = INFINITY, high = -INFINITY;
        for (int64_t k = c - 1; k <= c + 1; ++k) {
            const float curvature = second_difference(&s->means, row, group, k) -
                                    *span_at(&s->measures, row, MEASURE_CURVATURE, k);
            const float error = k == c ? -curvature / 2 : curvature;
            low = smaller(low, error);
            high = larger(high, error);
        }
        errors[group] = low > high / 2 ? low : high < low / 2 ? -high : 0;
    }
    *span_at(&s->measures, row, MEASURE_ERRATIC, c) = median_of_few(errors, groups);
}

/* Over the sinogram: a dead column is interpolated between the live ones about it. */
typedef struct inpaint_step {
    span x;
    span live; /* [row][before, after][column]; both are the column itself if it lives */
} inpaint_step;

SHARED_INLINE void inpaint_at(const inpaint_step *s, int64_t row, int64_t view, int64_t c) {
    const float before = *span_at(&s->live, row, 0, c), after = *span_at(&s->live, row, 1, c);
    if (before == (float)c)
        return;
    float *line = span_at(&s->x, row, view, 0);
    const float share = after > before ? ((float)c - before) / (after - before) : 0;
    line[c] = (1 - share) * line[(int64_t)before] + share * line[(int64_t)after];
}

/* Over {rows, runs of MEDIAN_RUN columns, ranks}: each value becomes the median of those of its
 * rank in the columns about it, or moves that way by its column's limit.
 *
 * The window slides along the run and stays sorted. Its size is fixed, and infinities fill it out
 * evenly, so that it needs no branch or index and can live in registers. */
typedef struct sorted_median_step {
    span x;
    const uint64_t *keys; /* [row][column][rank] */
    int reach;
    span limits; /* [row][1][column] */
} sorted_median_step;

enum { WINDOW = ASTRA_WIDEST_RING_WINDOW, MOST_LIMIT_RANKS = 16 };

/* Over {1, rows, columns}. A stripe shifts all of a column's values by like amounts. A thin sheet
 * is a narrow peak in the few views that see it edge on, which the median would cut off. So no
 * value may move by much more than some of the middle ranks would. */
typedef sorted_median_step move_limit_step;

SHARED_INLINE void move_limit_at(const move_limit_step *s, int64_t slice, int64_t row, int64_t c) {
    const int64_t views = s->x.lines, columns = s->x.columns, middle = views - views / 4 * 2,
                  count = min64(middle, MOST_LIMIT_RANKS);
    float sum = 0;
    for (int64_t i = 0; i < count; ++i) {
        const uint64_t *keys = s->keys + row * columns * views + views / 4 + i * middle / count;
        float near[WINDOW];
        for (int k = 0; k <= 2 * s->reach; ++k)
            near[k] = value_of_key(keys[mirrored(c + k - s->reach, columns) * views]);
        sum += fabsf(median_of_few(near, 2 * s->reach + 1) - value_of_key(keys[c * views]));
    }
    *span_at(&s->limits, row, 0, c) = 3 * sum / (float)count;
}

SHARED_INLINE void window_swap(float *sorted, float leaving, float entering) {
    float rest[WINDOW + 1];
    rest[0] = -INFINITY;
    rest[WINDOW] = INFINITY;
    for (int i = 0; i < WINDOW - 1; ++i) {
        const float own = sorted[i], next = sorted[i + 1];
        rest[i + 1] = own < leaving ? own : next;
    }
    for (int i = 0; i < WINDOW; ++i)
        sorted[i] = smaller(larger(rest[i], entering), rest[i + 1]);
}

SHARED_INLINE void sorted_median_at(const sorted_median_step *s, int64_t row, int64_t run,
                                    int64_t rank) {
    const int64_t views = s->x.lines, columns = s->x.columns, first = run * MEDIAN_RUN,
                  end = min64(first + MEDIAN_RUN, columns), reach = s->reach;
    const uint64_t *keys = s->keys + row * columns * views + rank;
    float sorted[WINDOW];
    for (int i = 0; i < WINDOW; ++i)
        sorted[i] = i < WINDOW / 2 - reach ? -INFINITY : INFINITY;
    for (int64_t c = first - 2 * reach; c < end; ++c) {
        window_swap(sorted,
                    c > first ? value_of_key(keys[mirrored(c - reach - 1, columns) * views])
                              : INFINITY,
                    value_of_key(keys[mirrored(c + reach, columns) * views]));
        if (c < first)
            continue;
        const float own = value_of_key(keys[c * views]), limit = *span_at(&s->limits, row, 0, c);
        *span_at(&s->x, row, view_of_key(keys[c * views]), c) =
            smaller(larger(sorted[WINDOW / 2], own - limit), own + limit);
    }
}
