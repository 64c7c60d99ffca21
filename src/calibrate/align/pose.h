/* Where a scan's views are thought to have been taken from: all that an alignment may change. */
#pragma once

#include "geometry/geometry.h"

/* It starts zeroed, and needs pose_release even after a failure. */
typedef struct scan_pose {
    astra_orbit orbit;             /* in the pixels of the views' source; it borrows its angles */
    const astra_geometry *vectors; /* in place of all but the orbit's sizes; or NULL */
    bool is_reversed;              /* the stage turned against those angles */
    double *shifts;                /* for each view, its drift in columns and then in rows */
} scan_pose;

/* Replaces what `made` held. Where `from` has no shifts, they are zero. */
astra_status pose_copy(scan_pose *made, const scan_pose *from, astra_error *error);
void pose_release(scan_pose *self);

static inline double pose_angle(const scan_pose *self, int64_t view) {
    return self->is_reversed ? -self->orbit.angles[view] : self->orbit.angles[view];
}

/* The row about which, with the centre, the detector tilts. */
static inline double pose_center_row(const scan_pose *self) {
    return (double)(self->orbit.rows - 1) / 2 + self->orbit.row_shift;
}

/* The geometry of some views, without the detector's tilt and the shifts. NULL is the first
 * `count`. */
astra_status pose_geometry(const scan_pose *self, const int64_t *views, int64_t count,
                           astra_geometry **made, astra_error *error);

/* No scan shows where its sample stands, and a shift that all views share is the centre's. So this
 * takes both out of what the listed views' shifts have gained since `start`, and adds the second to
 * the centre. */
void pose_fix_origin(scan_pose *self, const scan_pose *start, const int64_t *views, int64_t count);
