/* Views that climb the z axis as they go round it: on a helix, or on circles above each other. */
#pragma once

#include "geometry/geometry.h"

typedef enum climb_kind { CLIMB_NONE, CLIMB_HELIX, CLIMB_CIRCLES } climb_kind;

typedef struct climb {
    climb_kind kind;
    double low, high; /* of view_height */
    /* A helix turns this far, and its height is  start + rise * the angle turned. */
    double turning, start, rise;
    int64_t circles;
} climb;

/* The z at which the ray to the middle of the whole detector passes the axis. */
double view_height(const astra_geometry *geometry, int64_t view);

/* How far a calibrated path may stray up or down from its circle or its helix. */
static inline double height_slack(const astra_geometry *geometry) {
    return fmax(0.05 * geometry->field_height, 2 * geometry->pixel_height);
}

/* Of views in the order in which they were taken. */
climb climb_of(const astra_geometry *geometry);

/* The angle about z from the view before to this one, in either sense. */
double turn_to_view(const astra_geometry *geometry, int64_t view);

/* The end of the circle that starts with this view. */
int64_t circle_end(const astra_geometry *geometry, int64_t first);

/* The length of the axis that it sees from all sides, or a helix's own if that is more. */
double climb_length(const climb *path, const astra_geometry *geometry);
