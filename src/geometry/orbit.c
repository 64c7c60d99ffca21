#include "geometry/angles.h"
#include "geometry/geometry.h"

static astra_status check_distances(const astra_orbit *o, astra_error *error) {
    if (o->beam == ASTRA_BEAM_PARALLEL) {
        REQUIRE(o->source_distance == 0 && o->detector_distance == 0 && o->axis_offset == 0, error,
                "a parallel beam has no source distance (%g), detector distance (%g) or axis "
                "offset (%g); leave them 0, or choose a fan or a cone",
                o->source_distance, o->detector_distance, o->axis_offset);
        return ASTRA_OK;
    }
    TRY(geometry_check_length("the source distance", o->source_distance, error));
    REQUIRE(o->detector_distance >= 0 && o->detector_distance <= 1e12, error,
            "the detector distance is %g; it must be from 0 to 1e12", o->detector_distance);
    REQUIRE(fabs(o->axis_offset) < o->source_distance, error,
            "the axis offset is %g; it must be smaller than the source distance, %g",
            o->axis_offset, o->source_distance);
    return ASTRA_OK;
}

static bool is_level(const astra_orbit *o) {
    return o->row_shift == 0 && o->detector_tilt == 0 && o->lamino_angle == 0 && !o->heights;
}

astra_status orbit_check(const astra_orbit *o, astra_error *error) {
    REQUIRE(o, error, "the orbit is NULL");
    CHECK_ROOM(o, astra_orbit, error);
    REQUIRE(o->angles, error, "the orbit's angles are NULL");
    REQUIRE((unsigned)o->beam <= ASTRA_BEAM_CONE, error, "%d is not an astra_beam", (int)o->beam);
    TRY(geometry_check_sizes(o->views, o->rows, o->columns, error));
    TRY(geometry_check_length("the pixel size", o->pixel_size, error));
    REQUIRE(isfinite(o->center), error, "the centre is %g; it must be finite", o->center);
    TRY(check_distances(o, error));
    REQUIRE(isfinite(o->row_shift) && isfinite(o->detector_tilt), error,
            "the row shift is %g and the detector's tilt %g; both must be finite", o->row_shift,
            o->detector_tilt);
    REQUIRE(fabs(o->lamino_angle) < M_PI_2, error,
            "the laminography angle is %g degrees; it must be between -90 and 90",
            o->lamino_angle / DEGREE);
    REQUIRE(o->beam != ASTRA_BEAM_FAN || !o->heights, error,
            "a fan stays in its slice, so it cannot climb a helix; choose a cone");
    REQUIRE(o->beam != ASTRA_BEAM_FAN || is_level(o), error,
            "a fan stays in its slice, so it has no row shift (%g), tilt (%g) or laminography "
            "angle (%g); leave them 0, or choose a cone",
            o->row_shift, o->detector_tilt, o->lamino_angle);
    return angles_check(o->angles, o->views, error);
}

astra_status orbit_check_plain(const astra_orbit *o, astra_error *error) {
    TRY(orbit_check(o, error));
    REQUIRE(!o->heights && o->detector_radius == 0, error,
            "this takes only a circle and a flat detector; astra_reconstruct takes the others");
    return ASTRA_OK;
}

double orbit_foot_column(const astra_orbit *o) {
    return o->axis_offset == 0
               ? o->center
               : o->center - o->axis_offset * (1 + o->detector_distance / o->source_distance) /
                                 o->pixel_size;
}

static view_vectors view_at(const astra_orbit *o, int64_t view) {
    const double angle = o->angles[view], height = o->heights ? o->heights[view] : 0;
    const vec3 across = {cos(angle), sin(angle), 0}, ahead = {-sin(angle), cos(angle), 0},
               z = {0, 0, 1};
    const vec3 ray = vec3_step(vec3_scale(cos(o->lamino_angle), ahead), sin(o->lamino_angle), z);
    const vec3 up = vec3_step(vec3_scale(cos(o->lamino_angle), z), -sin(o->lamino_angle), ahead);
    const double straight = o->pixel_size * cos(o->detector_tilt),
                 turned = o->pixel_size * sin(o->detector_tilt);
    view_vectors v = {.source = ray,
                      .per_column = vec3_step(vec3_scale(straight, across), turned, up),
                      .per_row = vec3_step(vec3_scale(straight, up), -turned, across)};
    vec3 shadow_of_origin = {0};
    if (o->beam != ASTRA_BEAM_PARALLEL) {
        v.source = vec3_step(vec3_scale(-o->source_distance, ray), -o->axis_offset, across);
        shadow_of_origin = vec3_scale(-o->detector_distance / o->source_distance, v.source);
    }
    v.middle = vec3_step(shadow_of_origin, (double)(o->columns - 1) / 2 - o->center, v.per_column);
    v.middle = vec3_step(v.middle, -o->row_shift, v.per_row);
    v.middle.z += height;
    v.source.z += o->beam == ASTRA_BEAM_PARALLEL ? 0 : height;
    return v;
}

astra_status astra_geometry_create_orbit(const astra_orbit *orbit, astra_geometry **geometry,
                                         astra_error *error) {
    REQUIRE_GIVEN(geometry, error);
    *geometry = NULL;
    TRY(orbit_check(orbit, error));
    const bool divergent = orbit->beam != ASTRA_BEAM_PARALLEL;
    const double magnification =
        divergent ? 1 + orbit->detector_distance / orbit->source_distance : 1;
    TRY(geometry_new((astra_geometry){.views = orbit->views,
                                      .rows = orbit->rows,
                                      .columns = orbit->columns,
                                      .divergent = divergent,
                                      .planar = orbit->beam != ASTRA_BEAM_CONE && is_level(orbit),
                                      .pixel_width = orbit->pixel_size / magnification,
                                      .pixel_height = orbit->pixel_size / magnification,
                                      .curve = {orbit->detector_radius, orbit_foot_column(orbit)}},
                     geometry, error));
    for (int64_t view = 0; view < orbit->views; ++view)
        (*geometry)->vectors[view] = view_at(orbit, view);
    return geometry_finish(geometry, error);
}
