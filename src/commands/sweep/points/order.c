#include "commands/sweep/points/order.h"

#include "options/option.h"
#include "problem/problem.h"

#include <stdlib.h>

/* Centres that differ by less than one such part of a pixel count as the same. */
enum { PIXEL_PARTS = 1000000 };

static bool is_chosen(const astra_settings *s) {
    return chooses_iterations(s) || s->regularization == ASTRA_AUTO ||
           (s->prior_dimensions == ASTRA_PRIOR_3D && s->tolerance > 0);
}

/* The first level that two points cannot share if they differ in this option; SHARING_LEVELS if it
 * is none. A centre that is searched for, padding, metal and an automatic choice each depend on
 * more. */
static sharing level_of(const astra_option *option, const astra_settings *s, bool is_truncated) {
    const bool has_center = !isnan(s->setup.center), pads_unasked = isnan(s->pad) && is_truncated,
               is_center = option->offset == offsetof(astra_settings, setup.center);
    if ((pads_unasked && option_has(option, AFFECTS_PADDING)) ||
        (is_center && (!has_center || or_else(s->pad, 1) != 1)))
        return SHARES_SCAN;
    if (may_remove_metal(s) && (is_center || option_stage_of(option) <= STAGE_CORRECTION))
        return SHARES_SCAN;
    switch (option_stage_of(option)) {
    case STAGE_CLEANING:
        return has_center ? SHARES_ROWS : SHARES_SCAN;
    case STAGE_CORRECTION:
        return SHARES_ROWS;
    case STAGE_METHOD:
        return SHARES_WORKER;
    case STAGE_VARIANT:
        return is_chosen(s) ? SHARES_WORKER : SHARES_RUN;
    case STAGE_ITERATIONS:
        return is_chosen(s) ? SHARES_WORKER : SHARING_LEVELS;
    default:
        return SHARES_SCAN;
    }
}

/* A key numbers the values of the flags at its level, with a digit of 0 for each of the others. A
 * flag that the algorithm has no use for parts no points. */
static sweep_point describe(const sweep_grid *grid, int64_t row, const astra_settings *asked,
                            const astra_settings *s, bool is_truncated) {
    sweep_point point = {row, {0}, s->setup.center, s->regularization, s->filter, s->iterations};
    for (const sweep_axis *axis = grid->axes; axis < grid->axes + grid->count; ++axis) {
        const sharing own =
            sweep_scores_geometry(grid) ? SHARES_SCAN : level_of(axis->option, s, is_truncated);
        const bool counts =
            option_is_same(axis->option, s, asked) || option_is_set(axis->option, s);
        for (sharing level = 0; level < SHARING_LEVELS; ++level)
            point.keys[level] = point.keys[level] * (axis->values.count + 1) +
                                (level == own && counts ? axis_place(axis, row) + 1 : 0);
    }
    /* It is opened with the scan, and FBP has no use for it. */
    point.keys[SHARES_SCAN] = 2 * point.keys[SHARES_SCAN] + (s->sinogram_mask != NULL);
    const double pixels = or_else(s->setup.center, 0) / (double)given_or(s->bin, 1);
    point.keys[SHARES_MATRIX] = llround((pixels - floor(pixels)) * PIXEL_PARTS) % PIXEL_PARTS;
    return point;
}

static int compare_points(const void *left, const void *right) {
    const sweep_point *a = left, *b = right;
    for (sharing level = 0; level < SHARING_LEVELS; ++level)
        if (a->keys[level] != b->keys[level])
            return a->keys[level] < b->keys[level] ? -1 : 1;
    if (a->iterations != b->iterations)
        return a->iterations < b->iterations ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

astra_status sweep_order(const sweep_grid *grid, const astra_settings *base, bool is_truncated,
                         const astra_observer *observer, sweep_point **points, astra_error *error) {
    ALLOCATE(*points, grid->points, error);
    for (int64_t row = 0; row < grid->points; ++row) {
        const astra_settings asked = sweep_grid_settings(grid, base, row);
        astra_settings resolved = asked;
        TRY(request_resolve_method(&resolved, observer, error));
        (*points)[row] = describe(grid, row, &asked, &resolved, is_truncated);
    }
    qsort(*points, (size_t)grid->points, sizeof **points, compare_points);
    return ASTRA_OK;
}

static bool share(const sweep_point *a, const sweep_point *b, sharing level) {
    return memcmp(a->keys, b->keys, sizeof *a->keys * (level + 1)) == 0;
}

astra_range sweep_sharers(const sweep_point *points, int64_t place, astra_range within,
                          sharing level) {
    astra_range found = {place, place + 1};
    while (found.first > within.first && share(&points[place], &points[found.first - 1], level))
        --found.first;
    while (found.end < within.end && share(&points[place], &points[found.end], level))
        ++found.end;
    return found;
}

int64_t sweep_count_wanted(const sweep_point *points, astra_range among) {
    int64_t count = 0;
    for (int64_t i = among.first; i < among.end; ++i)
        count += points[i].is_wanted;
    return count;
}

/* In passes over the data, roughly. Only a solver has a weight, or is given iterations. */
static int64_t cost_of_run(const sweep_point *last) {
    enum { USUAL_PASSES = 30 };
    return last->iterations > 0                               ? last->iterations
           : last->iterations || !isnan(last->regularization) ? USUAL_PASSES
                                                              : 1;
}

/* A run goes to the shard that its middle falls in, on a line of all the costs. */
astra_range sweep_shard(const sweep_point *points, int64_t count, int64_t shard, int64_t shards) {
    const astra_range all = {0, count};
    double total = 0, before = 0;
    for (astra_range run = {0}; run.end < count;) {
        run = sweep_sharers(points, run.end, all, SHARES_RUN);
        total += (double)cost_of_run(&points[run.end - 1]);
    }
    astra_range own = {0};
    for (astra_range run = {0}; run.end < count;) {
        run = sweep_sharers(points, run.end, all, SHARES_RUN);
        const double cost = (double)cost_of_run(&points[run.end - 1]);
        const int64_t owner = (int64_t)((before + cost / 2) / total * (double)shards);
        own =
            (astra_range){owner < shard ? run.end : own.first, owner <= shard ? run.end : own.end};
        before += cost;
    }
    return own;
}
