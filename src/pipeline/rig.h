/* A setup, with the detector and the views that make it a geometry. */
#ifndef PIPELINE_RIG_H
#define PIPELINE_RIG_H

#include "geometry/geometry.h"
#include "io/scan_file.h"
#include "io/table.h"
#include "pipeline/option.h"

typedef struct rig {
    astra_setup *setup; /* borrowed */
    int64_t views, rows, columns;
    double *angles;     /* radians; NULL for a vector geometry */
    table vectors;      /* or none */
    double seed_center; /* the file's, or NaN */
} rig;

/* Settles the kind of geometry, fills what the flags left unset from `file`, which may be NULL, and
 * refuses or clears what that kind has no use for. It reads the vectors, but not the angles. */
astra_status rig_settle(rig *made, astra_setup *setup, scan_file *file,
                        const astra_observer *observer, astra_error *error);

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

static inline double or_else(double value, double fallback) {
    return isnan(value) ? fallback : value;
}

static inline int64_t given_or(int64_t given, int64_t fallback) {
    return given > 0 ? given : fallback;
}

static inline int64_t pixels_across(double length, double pixel) {
    return (int64_t)fmin(fmax(ceil(length / pixel - 1e-6), 1), INT32_MAX);
}

/* Not for vectors. An unsettled centre is the seed, or else the middle. */
astra_orbit rig_orbit(const rig *self);

/* The orbit of frames that have been turned upright: it has no tilt. */
astra_orbit rig_upright_orbit(const rig *self);

astra_status rig_geometry(const rig *self, bool upright, astra_geometry **geometry,
                          astra_error *error);

/* Writes what rig_settle and the reader of angles would read back. */
astra_status rig_record(const rig *self, writer *file, astra_error *error);

/* For the tables of options of `type`, whose astra_setup is `field`. */
#define GEOMETRY_NAMES "auto|parallel|fan|cone|parallel-vec|cone-vec"
// NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes none
// clang-format off
#define SETUP_OPTIONS(type, field)                                                                 \
    OPTION_OF(type, "geometry", CHOICE, field.geometry, GEOMETRY_NAMES,                            \
              "The beam; auto is the file's, else parallel"),                                      \
    OPTION_OF(type, "pixel-size", LENGTH, field.pixel_size, "MM",                                  \
              "After any optics, but before a cone's magnification; also as 6.5um"),               \
    OPTION_OF(type, "source-distance", LENGTH, field.source_distance, "MM",                        \
              "From the source to the axis"),                                                      \
    OPTION_OF(type, "detector-distance", OFFSET, field.detector_distance, "MM",                    \
              "From the axis to the detector"),                                                    \
    OPTION_OF(type, "center-row", NUMBER, field.center_row, "ROW",                                 \
              "Where the perpendicular ray falls (default: the middle)"),                          \
    OPTION_OF(type, "axis-offset", OFFSET, field.axis_offset, "MM",                                \
              "From that ray to the axis, toward higher columns"),                                 \
    OPTION_OF(type, "detector-tilt", NUMBER, field.detector_tilt, "DEG",                           \
              "Turns the column step toward +z"),                                                  \
    OPTION_OF(type, "lamino-angle", NUMBER, field.lamino_angle, "DEG", "Tips the rays toward +z"), \
    OPTION_OF(type, "vectors", TEXT, field.vectors, "FILE",                                        \
              "For parallel-vec and cone-vec: 12 numbers a line, or 6 in 2D")
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

astra_setup setup_defaults(void);

#endif
