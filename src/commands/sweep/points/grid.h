/* The settings that a sweep varies, and its points. */
#pragma once

#include "io/files/names.h"

#include <astra_c/sweep.h>

enum { MOST_AXES = 16 };

typedef struct sweep_axis {
    const astra_option *option;
    name_list values; /* as its flag would take them */
    int64_t stride;   /* from the points of one value to those of the next */
} sweep_axis;

typedef struct sweep_grid {
    sweep_axis axes[MOST_AXES];
    int count;
    int64_t points;
} sweep_grid;

/* Even after a failure, release it. */
astra_status sweep_grid_parse(const char *const *varied, int64_t count, sweep_grid *made,
                              astra_error *error);
void sweep_grid_release(sweep_grid *self);

static inline int64_t axis_place(const sweep_axis *axis, int64_t point) {
    return point / axis->stride % axis->values.count;
}

static inline const char *axis_value(const sweep_axis *axis, int64_t point) {
    return axis->values.names[axis_place(axis, point)];
}

/* Whether the point has the lowest or the highest of three or more numbers. */
bool axis_is_at_end(const sweep_axis *axis, int64_t point);

bool sweep_grid_varies(const sweep_grid *self, const astra_option *option);

/* They borrow text from the grid. */
astra_settings sweep_grid_settings(const sweep_grid *self, const astra_settings *base,
                                   int64_t point);

/* Such as "--center=63.5 --filter=hann". */
void sweep_grid_flags(const sweep_grid *self, int64_t point, char *text, size_t size);

/* How many of its options have one of these traits. */
int sweep_grid_count(const sweep_grid *grid, unsigned traits);

/* Whether it varies the geometry alone, and more than the centre. One slice may not feel that, and
 * resampling flatters its entropy. So each point is scored by a trial volume of the whole scan. */
bool sweep_scores_geometry(const sweep_grid *grid);
