/* Where the frames of two scans show the same thing. */
#pragma once

#include "base/size.h"
#include "base/span.h"

enum { ALONG_ROWS, ALONG_COLUMNS, FRAME_AXES };

/* The same few views of two scans, as [row][view][column]. */
typedef struct frame_pair {
    span a, b;
    int threads;
} frame_pair;

typedef struct frame_overlap {
    bool is_found;
    double offset[FRAME_AXES]; /* of the first pixel of b, in those of a */
    double parallax; /* by how many pixels that differs from place to place, beyond noise */
} frame_overlap;

/* They lie above or beside each other. `expected` is an offset to look near, or NULL. */
astra_status overlap_find(const frame_pair *frames, const double *expected, frame_overlap *found,
                          astra_error *error);

/* Whether they differ there by no more than noise, or a shift of a pixel or two, would make them.
 */
bool overlap_agrees(const frame_pair *frames, const double offset[FRAME_AXES]);
