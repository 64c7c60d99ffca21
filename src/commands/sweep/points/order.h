/* A sweep's points, in the order that puts those which can share work side by side. */
#pragma once

#include "commands/sweep/points/grid.h"

/* What points may have in common. Each level takes those before it too. */
typedef enum sharing {
    SHARES_SCAN,   /* opened and checked */
    SHARES_ROWS,   /* corrected */
    SHARES_WORKER, /* all but the centre, the weight and the filter */
    SHARES_MATRIX, /* their centres are whole pixels apart, so they fit in one slab */
    SHARES_RUN,    /* they differ only in their iterations */
    SHARING_LEVELS
} sharing;

typedef struct sweep_point {
    int64_t row; /* in the results */
    int64_t keys[SHARING_LEVELS];
    double center, regularization; /* these four as they were asked for */
    astra_filter filter;
    int64_t iterations;

    bool is_wanted; /* by this call, and not done yet */
} sweep_point;

/* Refuses a point whose algorithm cannot have its settings. Even after a failure, free them. */
astra_status sweep_order(const sweep_grid *grid, const astra_settings *base, bool is_truncated,
                         const astra_observer *observer, sweep_point **points, astra_error *error);

/* Of the points `within`, those that share this much with the one in `place`. */
astra_range sweep_sharers(const sweep_point *points, int64_t place, astra_range within,
                          sharing level);

int64_t sweep_count_wanted(const sweep_point *points, astra_range among);

/* About as much work as any other shard has. It parts no run. */
astra_range sweep_shard(const sweep_point *points, int64_t count, int64_t shard, int64_t shards);
