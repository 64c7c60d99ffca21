/* Filtered back projection from a source s that turns about z, onto a flat detector:
 *
 *     f(x) = sum over views of  arc / depth(x)^2 * ramp(share * sweep * cosine * g) / (F^2 pixel)
 *
 * F is the focal length, and the cosine is that of a ray d to the detector's normal. The sweep,
 * |(z cross s) cross d . up|, says how fast the turn carries that ray sideways. A parallel beam is
 * the limit of a far source. The shares of a ray and its opposite add up to 1. */
#include "geometry/redundancy.h"

#include "geometry/angles.h"
#include "geometry/coverage.h"

#include <stdlib.h>

/* The least difference between the detector's two sides, in pixels and as a share of it, that is
 * worth a blend. A shorter one would be a step in the weights, which draws a ring. */
static const double LEAST_BLEND_PIXELS = 8, LEAST_BLEND_SHARE = 0.04;

double focal_length(const view_vectors *view) {
    const vec3 normal = vec3_unit(vec3_cross(view->per_column, view->per_row));
    return fabs(vec3_dot(normal, vec3_step(view->middle, -1, view->source)));
}

static astra_redundancy redundancy_of(const astra_geometry *g, const coverage *seen) {
    const double imbalance =
        fabs(seen->high_edge + seen->low_edge) / (seen->high_edge - seen->low_edge);
    if (!seen->is_full_turn)
        return g->divergent ? ASTRA_REDUNDANCY_SHORT_SCAN : ASTRA_REDUNDANCY_HALF_TURN;
    if (imbalance > fmax(LEAST_BLEND_PIXELS / (double)g->columns, LEAST_BLEND_SHARE) &&
        !seen->is_laminography)
        return ASTRA_REDUNDANCY_OFFSET_DETECTOR;
    return ASTRA_REDUNDANCY_FULL_TURN;
}

/* From 0 up to 1, smoothly, as `at` goes from 0 to `width`. */
static double rise(double at, double width) {
    return at >= width ? 1 : at <= 0 ? 0 : pow(sin(M_PI_2 * at / width), 2);
}

/* Parker's weights, for a fan as wide as the arc allows. */
static double short_scan_share(const coverage *seen, double azimuth, double fan_angle) {
    const double turned = fmod(azimuth - seen->start + 4 * M_PI, 2 * M_PI),
                 spare = seen->arc - M_PI;
    return rise(turned, spare - 2 * fan_angle) * rise(seen->arc - turned, spare + 2 * fan_angle);
}

/* 0 at the detector's near edge, 1/2 about the axis, and 1 where no opposite ray was measured. */
static double offset_share(const coverage *seen, double lateral) {
    const double near = fmin(-seen->low_edge, seen->high_edge),
                 far = fmax(-seen->low_edge, seen->high_edge);
    const double outward = seen->high_edge > -seen->low_edge ? lateral : -lateral;
    const double blend = fmin(2 * near, far - near);
    if (outward >= near)
        return 1;
    const double own = rise(near + outward, blend), opposite = rise(near - outward, blend);
    return own / (own + opposite);
}

static double share_of(const astra_geometry *g, const coverage *seen, astra_redundancy redundancy,
                       int64_t view, double azimuth, int64_t column) {
    if (redundancy == ASTRA_REDUNDANCY_SHORT_SCAN)
        return short_scan_share(seen, azimuth, ray_lateral(g, view, (double)column));
    if (redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR)
        return offset_share(seen, ray_lateral(g, view, (double)column));
    return 1;
}

/* The formula's factors that do not depend on the other views. */
static double sweep_of(const astra_geometry *g, int64_t view, int64_t column) {
    const view_vectors *v = &g->vectors[view];
    const vec3 d = geometry_ray(g, view, g->middle_row, (double)column).direction;
    if (!g->divergent)
        return hypot(d.x, d.y) / vec3_length(vec3_cross(v->per_column, d));
    const vec3 normal = vec3_cross(v->per_column, v->per_row),
               up = vec3_unit(vec3_cross(normal, v->per_column)),
               velocity = {-v->source.y, v->source.x, 0};
    const double focal = focal_length(v), cosine = g->planar ? focal / vec3_length(d) : 1;
    return fabs(vec3_dot(vec3_cross(velocity, d), up)) * cosine /
           (focal * focal * vec3_length(v->per_column));
}

static astra_status measure_circle(const astra_geometry *g, coverage *seen, astra_error *error) {
    TRY(coverage_measure(g, seen, error));
    REQUIRE(seen->is_circle, error,
            "no analytic method fits this geometry, which is not a circle about z with the "
            "detector's rows along it: %s; use sirt or cgls",
            seen->misfit);
    return ASTRA_OK;
}

astra_status redundancy_weights(const astra_geometry *g, ray_weights *weights, astra_error *error) {
    coverage seen;
    TRY(measure_circle(g, &seen, error));
    const astra_redundancy redundancy = redundancy_of(g, &seen);
    const bool full_turn = redundancy == ASTRA_REDUNDANCY_FULL_TURN;
    /* Opposite parallel views are the same view, so they divide one arc between them. */
    const bool by_direction = redundancy == ASTRA_REDUNDANCY_HALF_TURN ||
                              (full_turn && !g->divergent && !seen.is_laminography);
    weights->columns =
        g->divergent || redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR ? g->columns : 1;
    ALLOCATE(weights->values, g->views * weights->columns, error);
    double *azimuths = NULL, *arcs = NULL;
    astra_status status = coverage_azimuths(g, &azimuths, error);
    if (status == ASTRA_OK)
        status = angles_arcs(azimuths, g->views, by_direction ? M_PI : 2 * M_PI, &arcs, error);
    for (int64_t view = 0; status == ASTRA_OK && view < g->views; ++view) {
        const double arc = full_turn && !by_direction ? arcs[view] / 2 : arcs[view];
        for (int64_t c = 0; c < weights->columns; ++c)
            weights->values[view * weights->columns + c] =
                (float)(arc * share_of(g, &seen, redundancy, view, azimuths[view], c) *
                        sweep_of(g, view, c));
    }
    free(azimuths);
    free(arcs);
    return status;
}

astra_status astra_fbp_weighting(const astra_geometry *geometry, astra_weighting *weighting,
                                 astra_error *error) {
    REQUIRE_GIVEN(geometry, error);
    REQUIRE_GIVEN(weighting, error);
    coverage seen;
    TRY(measure_circle(geometry, &seen, error));
    const double fan = geometry->divergent ? 2 * fmax(-seen.low_edge, seen.high_edge) : 0;
    *weighting = (astra_weighting){.redundancy = redundancy_of(geometry, &seen),
                                   .is_laminography = seen.is_laminography,
                                   .arc = seen.arc,
                                   .needed_arc = seen.is_laminography ? 2 * M_PI : M_PI + fan};
    double *azimuths = NULL;
    TRY(coverage_azimuths(geometry, &azimuths, error));
    angle_gaps gaps = {0};
    const astra_status status = angles_gaps(azimuths, geometry->views, 2 * M_PI, &gaps, error);
    free(azimuths);
    weighting->repeated_views = gaps.repeats;
    weighting->is_uneven = seen.step > 1.25 * gaps.narrowest;
    return status;
}
