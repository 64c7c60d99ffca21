/* A setup, with the detector and the views that make it a geometry. */
#pragma once

#include "geometry/coverage.h"
#include "io/hdf5/writer.h"
#include "io/layout/scan_file.h"
#include "options/option.h"
#include "scan/framing.h"

#include <astra_c/texture.h>

/* The setup and the vectors speak of stored pixels, and the geometry of working ones. */
typedef struct acquisition_geometry {
    astra_setup setup;
    int64_t views, rows, columns;
    framing up, across;
    double *angles;         /* radians; NULL for a vector geometry */
    double *heights;        /* that make those a helix, as in astra_orbit; or NULL */
    table vectors;          /* or none */
    double seed_center;     /* the file's, or NaN */
    double bare_pixel;      /* a stored pixel, where its size in mm is not known */
    double detector_radius; /* of the stored frames, or 0; the geometry is that of flat ones */
} acquisition_geometry;

/* Resolves the kind of geometry, fills what the flags left unset from `file`, which may be NULL,
 * and refuses or clears what that kind has no use for. It reads the vectors, but not the angles. */
astra_status acquisition_resolve(acquisition_geometry *made, const astra_setup *given,
                                 const scan_file *file, const astra_observer *observer,
                                 astra_error *error);

/* The same acquisition, sharing its views, with its sizes from these. */
acquisition_geometry acquisition_framed(const acquisition_geometry *self, framing up,
                                        framing across);

static inline acquisition_geometry acquisition_unpadded(const acquisition_geometry *self) {
    return acquisition_framed(self, self->up, framing_unpadded(self->across));
}

/* Comes once the sizes are known. Refuses a setup that lacks something, or does not fit them. */
astra_status acquisition_check(const acquisition_geometry *self, const astra_observer *observer,
                               astra_error *error);

/* A zeroed acquisition is fine. */
void acquisition_release(acquisition_geometry *self);

static inline bool geometry_has_vectors(astra_geometry_kind kind) {
    return kind == ASTRA_GEOMETRY_PARALLEL_VEC || kind == ASTRA_GEOMETRY_CONE_VEC;
}

static inline bool acquisition_has_vectors(const acquisition_geometry *self) {
    return geometry_has_vectors(self->setup.geometry);
}

/* Whether it has an orbit whose rows stay at their heights. */
static inline bool acquisition_is_circle(const acquisition_geometry *self) {
    return !acquisition_has_vectors(self) && !self->heights;
}

static inline bool acquisition_diverges(const acquisition_geometry *self) {
    return self->setup.geometry == ASTRA_GEOMETRY_FAN ||
           self->setup.geometry == ASTRA_GEOMETRY_CONE;
}

static inline double acquisition_magnification(const acquisition_geometry *self) {
    return acquisition_diverges(self)
               ? 1 + self->setup.detector_distance / self->setup.source_distance
               : 1;
}

static inline bool acquisition_is_tilted(const acquisition_geometry *self) {
    return or_else(self->setup.detector_tilt, 0) != 0;
}

static inline int64_t pixels_across(double length, double pixel) {
    return (int64_t)fmin(fmax(ceil(length / pixel - 1e-6), 1), INT32_MAX);
}

/* The name that --geometry would take. */
typedef struct kind_name {
    char text[16];
} kind_name;
kind_name acquisition_kind_name(const astra_setup *setup);

/* acquisition_geometry.c */

/* Not for vectors. An unresolved centre is the seed, or else the middle. */
astra_orbit acquisition_orbit(const acquisition_geometry *self);

/* The orbit of frames that have been turned upright: it has no tilt. */
astra_orbit acquisition_upright_orbit(const acquisition_geometry *self);
/* From (column, view, row) of these upright rows to (column, row, view) of the tilted frames. */
astra_affine acquisition_tilted_places(const acquisition_geometry *tilted, row_choice rows);

/* Only for vectors. Free their values after a success. */
astra_status acquisition_vectors(const acquisition_geometry *self, astra_vectors *made,
                                 astra_error *error);

astra_status acquisition_make_geometry(const acquisition_geometry *self, bool upright,
                                       astra_geometry **geometry, astra_error *error);

/* The same working frames with a geometry of vectors. Even after a failure, release it. */
astra_status acquisition_as_vectors(acquisition_geometry *made, const acquisition_geometry *self,
                                    bool upright, astra_error *error);

/* The geometry of its measured columns, with the curve that they have. */
astra_status acquisition_curved_geometry(const acquisition_geometry *self, bool upright,
                                         astra_geometry **geometry, detector_curve *curve,
                                         astra_error *error);

/* Refuses one that no geometry can be made of. */
astra_status acquisition_check_geometry(const acquisition_geometry *self, astra_error *error);

/* The angular coverage of its upright geometry. */
astra_status acquisition_coverage(const acquisition_geometry *self, coverage *seen,
                                  astra_error *error);

/* Writes the geometry of the working frames, as a scan's file holds it. */
astra_status acquisition_record(const acquisition_geometry *self, writer *file, astra_error *error);

static inline const char *acquisition_vectors_source(const acquisition_geometry *self) {
    return self->setup.vectors ? self->setup.vectors : VECTORS_PATH;
}
