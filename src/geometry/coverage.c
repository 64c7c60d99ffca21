#include "geometry/coverage.h"

#include <stdlib.h>

/* How far a calibrated orbit may stray from a circle: as a share of its radius, and in the
 * directions of its rays and rows. */
static const double MOST_WOBBLE = 0.05, MOST_NOD = 2 * M_PI / 180, MOST_TILT = 5.001 * M_PI / 180;
/* Rays that are tipped further than this have no opposites. */
static const double LEAST_LAMINO_ANGLE = 3 * M_PI / 180;

typedef struct spread {
    double low, high;
} spread;

static void include(spread *s, double value) {
    *s = (spread){fmin(s->low, value), fmax(s->high, value)};
}

/* From the origin, toward where the rays come from. */
static vec3 upstream(const astra_geometry *g, int64_t view) {
    return vec3_scale(g->divergent ? 1 : -1, g->vectors[view].source);
}

astra_status coverage_azimuths(const astra_geometry *geometry, double **azimuths,
                               astra_error *error) {
    ALLOCATE(*azimuths, geometry->views, error);
    for (int64_t view = 0; view < geometry->views; ++view)
        (*azimuths)[view] = atan2(upstream(geometry, view).x, -upstream(geometry, view).y);
    return ASTRA_OK;
}

double ray_lateral(const astra_geometry *geometry, int64_t view, double column) {
    const ray_line ray = geometry_ray(geometry, view, geometry->middle_row, column);
    const vec3 p = ray.point, d = ray.direction;
    const double beside = p.y * d.x - p.x * d.y;
    return geometry->divergent ? atan2(beside, -p.x * d.x - p.y * d.y) : beside / hypot(d.x, d.y);
}

static double column_of_origin(const astra_geometry *g, int64_t view) {
    const view_vectors *v = &g->vectors[view];
    const vec3 normal = vec3_cross(v->source, v->per_row);
    return (double)(g->columns - 1) / 2 -
           vec3_dot(normal, v->middle) / vec3_dot(normal, v->per_column);
}

/* The angle, seen along the rays, from a view's rows to the circle's tangent. */
static double tilt_of(const astra_geometry *g, int64_t view) {
    const vec3 from = upstream(g, view);
    const vec3 up = vec3_unit(vec3_cross(from, vec3_of(-from.y, from.x, 0)));
    return asin(fmin(fabs(vec3_dot(up, vec3_unit(g->vectors[view].per_column))), 1));
}

static void judge_circle(const astra_geometry *g, coverage *seen) {
    spread radius = {INFINITY, -INFINITY}, height = radius, elevation = radius, level = radius,
           tilt = radius;
    for (int64_t view = 0; view < g->views; ++view) {
        const vec3 from = upstream(g, view);
        const view_vectors *v = &g->vectors[view];
        const vec3 normal = vec3_unit(vec3_cross(v->per_column, v->per_row));
        include(&radius, hypot(from.x, from.y));
        include(&height, from.z);
        include(&elevation, atan2(from.z, hypot(from.x, from.y)));
        include(&level, fabs(g->divergent ? normal.z : vec3_unit(from).z));
        include(&tilt, tilt_of(g, view));
    }
    seen->is_laminography = level.low > sin(LEAST_LAMINO_ANGLE);
    const climb path = seen->is_laminography || !(radius.low > 0) ? (climb){0} : climb_of(g);
    char *why = seen->misfit;
    const size_t size = sizeof seen->misfit;
    if (!(radius.low > 0))
        text_format(why, size, "some rays come along the z axis");
    else if (g->divergent && !path.kind && height.high - height.low > height_slack(g))
        text_format(why, size, "the source's z goes unevenly from %g to %g", height.low,
                    height.high);
    else if (g->divergent && radius.high - radius.low > MOST_WOBBLE * radius.high)
        text_format(why, size, "the source is from %g to %g away from the z axis", radius.low,
                    radius.high);
    else if (!g->divergent && elevation.high - elevation.low > MOST_NOD)
        text_format(why, size, "the rays are tipped by %.3g to %.3g degrees",
                    0 - elevation.high / DEGREE, 0 - elevation.low / DEGREE);
    else if (tilt.high > MOST_TILT)
        text_format(why, size, "the detector's rows are tilted by up to %.3g degrees",
                    tilt.high / DEGREE);
    seen->is_circle = !why[0] && !path.kind;
    seen->climb = why[0] ? (climb){CLIMB_NONE} : path;
}

static astra_status measure_arc(const astra_geometry *g, coverage *seen, astra_error *error) {
    OWNED(free) double *azimuths = NULL;
    TRY(coverage_azimuths(g, &azimuths, error));
    const angle_gaps *gaps = &seen->gaps;
    TRY(angles_gaps(azimuths, g->views, 2 * M_PI, &seen->gaps, error));
    seen->is_full_turn = angles_are_full_turn(gaps);
    seen->arc = gaps->wedge_count ? 0 : seen->is_full_turn ? 2 * M_PI : M_PI;
    for (int i = 0; i < gaps->wedge_count; ++i) {
        const double start = gaps->wedges[i].start + gaps->wedges[i].width,
                     end = i + 1 < gaps->wedge_count ? gaps->wedges[i + 1].start
                                                     : gaps->wedges[0].start + 2 * M_PI;
        if (end - start > seen->arc) {
            seen->start = start;
            seen->arc = end - start;
        }
    }
    return ASTRA_OK;
}

astra_status coverage_measure(const astra_geometry *geometry, coverage *seen, astra_error *error) {
    *seen = (coverage){.low_edge = -INFINITY, .high_edge = INFINITY};
    judge_circle(geometry, seen);
    for (int64_t view = 0; view < geometry->views; ++view) {
        const double a = ray_lateral(geometry, view, -0.5),
                     b = ray_lateral(geometry, view, (double)geometry->columns - 0.5);
        seen->low_edge = fmax(seen->low_edge, fmin(a, b));
        seen->high_edge = fmin(seen->high_edge, fmax(a, b));
        seen->axis_column += column_of_origin(geometry, view) / (double)geometry->views;
    }
    return measure_arc(geometry, seen, error);
}
