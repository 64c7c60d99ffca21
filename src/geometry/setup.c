#include "geometry/setup.h"

#include "geometry/angles.h"

enum {
    PARALLEL = 1 << ASTRA_GEOMETRY_PARALLEL,
    FAN = 1 << ASTRA_GEOMETRY_FAN,
    CONE = 1 << ASTRA_GEOMETRY_CONE
};

const setup_number SETUP_NUMBERS[] = {
#define NUMBER(flag, field, unit, kinds)                                                           \
    { "--" flag, #field, unit, offsetof(astra_setup, field), kinds }
    NUMBER("source-distance", source_distance, "mm", FAN | CONE),
    NUMBER("detector-distance", detector_distance, "mm", FAN | CONE),
    NUMBER("axis-offset", axis_offset, "mm", FAN | CONE),
    NUMBER("center-row", center_row, "pixels", PARALLEL | CONE),
    NUMBER("detector-tilt", detector_tilt, "degrees", PARALLEL | CONE),
    NUMBER("lamino-angle", lamino_angle, "degrees", PARALLEL | CONE),
    NUMBER("center", center, "pixels", PARALLEL | FAN | CONE),
#undef NUMBER
    {0},
};

/* Positions are often saved in float32, and a trace of a tilt would cost the fast kernels. */
static double unless_tiny(double value, double scale) {
    return fabs(value) > 1e-6 * scale ? value : NAN;
}

static vec3 from_to(vec3 from, vec3 to) {
    return vec3_step(to, -1, from);
}

astra_status setup_of_pose(pose p, astra_setup *setup, bool *flip_rows, bool *flip_columns,
                           astra_error *error) {
    const bool diverges = p.kind != ASTRA_GEOMETRY_PARALLEL;
    const double pixel = vec3_length(p.per_column);
    const vec3 axis = vec3_unit(p.axis),
               beam = vec3_unit(diverges ? from_to(p.source, p.detector) : p.source);
    REQUIRE(fabs(vec3_length(p.per_row) / pixel - 1) < 1e-5, error,
            "its pixels are %g x %g, and an orbit's are square", pixel, vec3_length(p.per_row));
    *flip_rows = vec3_dot(p.per_row, axis) < 0;
    const vec3 row_step = vec3_scale(*flip_rows ? -1 : 1, p.per_row);
    *flip_columns = vec3_dot(vec3_cross(row_step, p.per_column), beam) < 0;
    const vec3 column_step = vec3_scale(*flip_columns ? -1 : 1, p.per_column),
               ray = vec3_unit(vec3_cross(row_step, column_step)),
               across = vec3_unit(vec3_cross(ray, axis)), up = vec3_cross(across, ray);
    REQUIRE(diverges || vec3_dot(ray, beam) > 1 - 1e-6, error,
            "its rays meet the detector at a slant");

    const vec3 level = diverges ? p.source : p.detector,
               origin =
                   vec3_step(p.axis_point,
                             vec3_dot(from_to(p.axis_point, level), up) / vec3_dot(axis, up), axis),
               to_origin = from_to(p.source, origin);
    const double near = vec3_dot(to_origin, ray), far = vec3_dot(from_to(origin, p.detector), ray);
    const vec3 shadow =
        from_to(p.detector, diverges ? vec3_step(origin, far / near, to_origin) : origin);
    REQUIRE(isfinite(vec3_length(shadow)) && (!diverges || (near > 0 && far > -1e-6 * near)), error,
            "its axis does not lie between the source and the detector");

    setup->geometry = p.kind;
    setup->pixel_size = pixel;
    setup->center = (double)(p.columns - 1) / 2 + vec3_dot(shadow, p.per_column) / pixel / pixel;
    setup->center_row =
        (double)(p.rows - 1) / 2 + unless_tiny(vec3_dot(shadow, p.per_row) / pixel / pixel, 100);
    setup->detector_tilt =
        unless_tiny(atan2(vec3_dot(column_step, up), vec3_dot(column_step, across)), 1) / DEGREE;
    setup->lamino_angle = unless_tiny(asin(vec3_dot(ray, axis)), 1) / DEGREE;
    if (diverges) {
        setup->source_distance = near;
        setup->detector_distance = fmax(far, 0);
        setup->axis_offset = unless_tiny(vec3_dot(to_origin, across), near);
    }
    return ASTRA_OK;
}
