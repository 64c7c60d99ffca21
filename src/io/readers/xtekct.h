/* The settings that a Nikon scanner saves beside its frames. */
#pragma once

#include "base/error.h"

enum { XTEKCT_NAME_SIZE = 256 };

/* Lengths are mm and angles degrees. What the file may leave out is NaN, or "". */
typedef struct xtekct {
    char name[XTEKCT_NAME_SIZE], separator[XTEKCT_NAME_SIZE], folder[XTEKCT_NAME_SIZE];
    double views, rows, columns, white_level;
    double initial_angle, angular_step;
    double source_to_object, source_to_detector, pixel_width, pixel_height;
    double detector_offset_x, detector_offset_y;
    double object_offset, object_roll, object_tilt;
    double axis_at_top, axis_at_bottom; /* older files have these in place of the last three */
    double hardening[4];                /* the factors of p to p^4 */
} xtekct;

astra_status xtekct_read(const char *path, xtekct *read, astra_error *error);
