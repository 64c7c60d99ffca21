/* Scans that are tiles of one larger scan. */
#pragma once

#include "base/math/cubic.h"
#include "commands/stitch/overlap.h"
#include "run/startup/startup.h"

typedef struct mosaic_tile {
    job_startup start;
    correction_chain chain;
    file_path name; /* for messages */
    int64_t *views; /* its own, for each of the mosaic's */

    bool is_placed;
    double place[FRAME_AXES]; /* of its first pixel, in the mosaic's */
    double *levels;           /* that are added to each of the mosaic's views */
    double lowest;            /* of its attenuations, without their noise */
} mosaic_tile;

/* It starts zeroed, cannot be moved, and needs mosaic_release even after a failure. */
typedef struct mosaic {
    const astra_observer *observer;
    const astra_progress *progress; /* that hears a cancel, and stays at the start */
    astra_context *context;
    name_list entries; /* of the tiles, if they are one file's */
    mosaic_tile *tiles;
    int64_t count;
    double *angles; /* that all tiles have */
    /* The sample moved through a cone, so the tiles' frames differ where they overlap. Each then
     * keeps its own views, and only its place in rows counts. */
    bool is_stack;
    astra_shape shape;
} mosaic;

/* tiles.c */

astra_status mosaic_open(mosaic *self, const char *const *scans, int64_t count, const char *output,
                         const astra_settings *settings, astra_error *error);
/* Checks each tile, and finds the views that they share. */
astra_status mosaic_check(mosaic *self, astra_error *error);
/* Checks one as a scan of its own, or as only part of one. */
astra_status tile_check(const mosaic *self, mosaic_tile *tile, bool is_whole, astra_error *error);
void mosaic_release(mosaic *self);

static inline int64_t tile_size(const mosaic_tile *tile, int axis) {
    return axis == ALONG_ROWS ? tile->chain.acquisition.rows : tile->chain.acquisition.columns;
}

/* Makes an array of these rows of a tile, with all its views. */
astra_status tile_read(mosaic_tile *tile, astra_range rows, const astra_progress *progress,
                       astra_array **made, astra_error *error);

/* Some rows of a tile, on other pixels than its own. */
typedef struct moved_tile {
    astra_array *rows;
    cubic_taps up, across;
} moved_tile;

/* For these rows of the pixels among which its first lies at `place`. */
astra_status tile_read_moved(mosaic_tile *tile, const double place[FRAME_AXES], astra_range rows,
                             const astra_progress *progress, moved_tile *made, astra_error *error);

static inline void moved_tile_release(moved_tile *self) {
    astra_array_destroy(self->rows);
}

/* `row` counts from the first that was asked for, and `view` is the tile's own. */
static inline float moved_value(const moved_tile *self, int64_t row, int64_t view, int64_t column) {
    return shifted_value(&self->rows->span, row, view, column, &self->up, &self->across);
}

/* placing.c: finds the tiles' places and levels, and the mosaic's shape. */
astra_status mosaic_place(mosaic *self, astra_error *error);
/* From the first tile on, each that gets a place is tried once against all that have none. It
 * counts those that have one in the end. */
typedef astra_status tile_placer(const void *user, int64_t placed, int64_t other,
                                 astra_error *error);
astra_status mosaic_spread(const mosaic *self, tile_placer *place, const void *user,
                           int64_t *placed, astra_error *error);
/* Of the means of a few stretches of columns, in a few views; it sets `lowest`. */
astra_status tile_find_lowest(const mosaic *self, mosaic_tile *tile, astra_error *error);
/* A stage that lifts the sample lowers the tile on it. Gives whether they are apart by the record.
 */
bool recorded_offset(const mosaic_tile *a, const mosaic_tile *b, double offset[FRAME_AXES]);

/* stack.c: the same, for tiles that are circles of a cone above each other. */
astra_status stack_place(mosaic *self, astra_error *error);
/* All their views, as vectors. Even after a failure, release it. */
astra_status stack_acquisition(const mosaic *self, acquisition_geometry *made, astra_error *error);
