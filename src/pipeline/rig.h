/* A setup, with the detector and the views that make it a geometry. */
#ifndef PIPELINE_RIG_H
#define PIPELINE_RIG_H

#include "io/scan_file.h"
#include "io/writer.h"
#include "pipeline/framing.h"
#include "pipeline/option.h"

#include "geometry/coverage.h"

/* The setup and the vectors speak of stored pixels, and the geometry of working ones. */
typedef struct rig {
    astra_setup *setup; /* borrowed */
    int64_t views, rows, columns;
    framing up, across;
    double *angles;     /* radians; NULL for a vector geometry */
    table vectors;      /* or none */
    double seed_center; /* the file's, or NaN */
    double bare_pixel;  /* a stored pixel, where its size in mm is not known */
} rig;

/* Settles the kind of geometry, fills what the flags left unset from `file`, which may be NULL, and
 * refuses or clears what that kind has no use for. It reads the vectors, but not the angles. */
astra_status rig_settle(rig *made, astra_setup *setup, const scan_file *file,
                        const astra_observer *observer, astra_error *error);

/* The same rig, sharing its views, with its sizes from these. */
rig rig_framed(const rig *self, framing up, framing across);

static inline rig rig_unpadded(const rig *self) {
    return rig_framed(self, self->up, framing_unpadded(self->across));
}

/* Comes once the sizes are known. Refuses a setup that lacks something, or does not fit them. */
astra_status rig_check(const rig *self, const astra_observer *observer, astra_error *error);

/* A zeroed rig is fine. */
void rig_release(rig *self);

static inline bool rig_has_vectors(const rig *self) {
    return self->setup->geometry >= ASTRA_GEOMETRY_PARALLEL_VEC;
}

static inline bool rig_diverges(const rig *self) {
    return self->setup->geometry == ASTRA_GEOMETRY_FAN ||
           self->setup->geometry == ASTRA_GEOMETRY_CONE;
}

static inline bool rig_is_tilted(const rig *self) {
    return or_else(self->setup->detector_tilt, 0) != 0;
}

static inline int64_t given_or(int64_t given, int64_t fallback) {
    return given > 0 ? given : fallback;
}

static inline int64_t pixels_across(double length, double pixel) {
    return (int64_t)fmin(fmax(ceil(length / pixel - 1e-6), 1), INT32_MAX);
}

/* The name that --geometry would take. */
typedef struct kind_name {
    char text[16];
} kind_name;
kind_name rig_kind_name(const astra_setup *setup);

/* rig_geometry.c */

/* Not for vectors. An unsettled centre is the seed, or else the middle. */
astra_orbit rig_orbit(const rig *self);

/* The orbit of frames that have been turned upright: it has no tilt. */
astra_orbit rig_upright_orbit(const rig *self);

astra_status rig_geometry(const rig *self, bool upright, astra_geometry **geometry,
                          astra_error *error);

/* Of its upright geometry. */
astra_status rig_coverage(const rig *self, coverage *seen, astra_error *error);

/* Writes the geometry of the working frames, as a scan's file holds it. */
astra_status rig_record(const rig *self, writer *file, astra_error *error);

static inline const char *rig_vectors_source(const rig *self) {
    return self->setup->vectors ? self->setup->vectors : VECTORS_PATH;
}

#endif
