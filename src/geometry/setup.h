/* The numbers of an astra_setup, and the setup of a scanner that a file describes by positions. */
#pragma once

#include "geometry/vec3.h"

#include <astra_c/setup.h>

#define GEOMETRY_NAMES "auto|parallel|fan|cone|parallel-vec|cone-vec"

/* Nothing is set. */
static inline astra_setup setup_defaults(void) {
    return (astra_setup){.pixel_size = NAN,
                         .center = NAN,
                         .center_row = NAN,
                         .source_distance = NAN,
                         .detector_distance = NAN,
                         .axis_offset = NAN,
                         .detector_tilt = NAN,
                         .lamino_angle = NAN};
}

static inline double or_else(double value, double fallback) {
    return isnan(value) ? fallback : value;
}

typedef struct setup_number {
    const char *flag, *name, *unit;
    size_t offset;
    int kinds; /* a bit for each astra_geometry_kind that has it */
} setup_number;

/* All but the pixel's size. The last has no flag. */
extern const setup_number SETUP_NUMBERS[];

static inline double *number_in(astra_setup *setup, const setup_number *number) {
    return (double *)((char *)setup + number->offset);
}

static inline bool is_length(const setup_number *number) {
    return strcmp(number->unit, "mm") == 0;
}

/* A scanner at its first angle, in any right-handed frame. */
typedef struct pose {
    astra_geometry_kind kind;
    vec3 source;              /* or the rays' direction */
    vec3 detector;            /* its middle */
    vec3 per_column, per_row; /* of the frames as stored, and of one length */
    vec3 axis_point, axis;
    int64_t rows, columns;
} pose;

/* The same scanner as an orbit, whose origin is the point of the axis that is level with the
 * source. Says why not where there is none. */
astra_status setup_of_pose(pose p, astra_setup *setup, bool *flip_rows, bool *flip_columns,
                           astra_error *error);
