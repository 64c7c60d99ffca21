/* Filtered backprojection from a source s that turns about z, onto a flat detector:
 *
 *     f(x) = sum over views of  arc / depth(x)^2 * ramp(share * sweep * cosine * g) / (F^2 pixel)
 *
 * F is the focal length, and the cosine is that of a ray d to the detector's normal. The sweep,
 * |(z cross s) cross d . up|, says how fast the turn carries that ray sideways. A parallel beam is
 * the limit of a far source. The shares of a ray and its opposite add up to 1. */
#include "geometry/weights/redundancy.h"

#include "base/threads.h"

#include <stdlib.h>

/* The least difference between the detector's two sides, in pixels and as a share of it, that is
 * worth a blend. A shorter one would be a step in the weights, which draws a ring. */
static const double LEAST_BLEND_PIXELS = 8, LEAST_BLEND_SHARE = 0.04;

/* Laminography has no true opposites, so it blends only where that widens its view by much. */
static const double LEAST_LAMINO_SHARE = 0.2;
/* An offset detector is blended if its wedges leave this much of the turn. */
static const double MOST_OF_A_TURN = 1.5 * M_PI;
/* How far from a wedge a view gives way to its opposite. */
static const double WEDGE_BLEND = M_PI / 9;

double focal_length(const view_vectors *view) {
    const vec3 normal = vec3_unit(vec3_cross(view->per_column, view->per_row));
    return fabs(vec3_dot(normal, vec3_step(view->middle, -1, view->source)));
}

bool detector_is_offset(const astra_geometry *g, const coverage *seen) {
    const double imbalance =
        fabs(seen->high_edge + seen->low_edge) / (seen->high_edge - seen->low_edge);
    return imbalance > fmax(LEAST_BLEND_PIXELS / (double)g->columns,
                            seen->is_laminography ? LEAST_LAMINO_SHARE : LEAST_BLEND_SHARE);
}

static astra_redundancy redundancy_of(const astra_geometry *g, const coverage *seen) {
    double covered = seen->gaps.wedge_count ? 2 * M_PI : seen->arc;
    for (int i = 0; i < seen->gaps.wedge_count; ++i)
        covered -= seen->gaps.wedges[i].width;
    if (detector_is_offset(g, seen) && covered > MOST_OF_A_TURN)
        return ASTRA_REDUNDANCY_OFFSET_DETECTOR;
    if (seen->is_full_turn)
        return ASTRA_REDUNDANCY_FULL_TURN;
    return g->divergent ? ASTRA_REDUNDANCY_SHORT_SCAN : ASTRA_REDUNDANCY_HALF_TURN;
}

/* Parker's weights, for a fan as wide as the arc allows. */
static double short_scan_share(const coverage *seen, double azimuth, double fan_angle) {
    const double turned = within_turn(azimuth - seen->start), spare = seen->arc - M_PI;
    return rise(turned, spare - 2 * fan_angle) * rise(seen->arc - turned, spare + 2 * fan_angle);
}

double edge_trust(const coverage *seen, double lateral) {
    const double near = fmin(-seen->low_edge, seen->high_edge),
                 far = fmax(-seen->low_edge, seen->high_edge);
    const double outward = seen->high_edge > -seen->low_edge ? lateral : -lateral;
    return rise(near + outward, fmax(fmin(2 * near, far - near), 0));
}

/* How much a ray is to be relied on: from 0 at a wedge, and at an offset detector's near edge, up
 * to 1 well away from both. */
static double trust_in(const coverage *seen, bool offset, double azimuth, double lateral) {
    double trust = offset ? edge_trust(seen, lateral) : 1;
    for (const struct wedge *w = seen->gaps.wedges; w < seen->gaps.wedges + seen->gaps.wedge_count;
         ++w) {
        const double past = within_turn(azimuth - w->start);
        trust *= rise(past - w->width, WEDGE_BLEND) * rise(2 * M_PI - past, WEDGE_BLEND);
    }
    return trust;
}

static double share_of(const astra_geometry *g, const coverage *seen, astra_redundancy redundancy,
                       int64_t view, double azimuth, int64_t column) {
    const bool offset = redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR;
    if (!offset && redundancy != ASTRA_REDUNDANCY_SHORT_SCAN)
        return 1;
    const double lateral = ray_lateral(g, view, (double)column);
    if (!offset && seen->gaps.wedge_count == 1)
        return short_scan_share(seen, azimuth, lateral);
    const double own = trust_in(seen, offset, azimuth, lateral),
                 opposite = trust_in(seen, offset,
                                     azimuth + M_PI + (g->divergent ? 2 * lateral : 0), -lateral);
    return opposite > 0 ? own / (own + opposite) : 1;
}

double ray_sweep(const astra_geometry *g, int64_t view, int64_t column) {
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
    REQUIRE(!seen->climb.kind, error,
            "these views climb the axis, so they cannot be taken a few at a time; save the scan, "
            "and reconstruct that");
    REQUIRE(
        seen->is_circle, error,
        "no analytic method fits this geometry, which is not a circle or a helix about z with the "
        "detector's rows along it: %s; use sirt or cgls",
        seen->misfit);
    return ASTRA_OK;
}

typedef struct weighing {
    const astra_geometry *geometry;
    coverage seen;
    astra_redundancy redundancy;
    double *azimuths, *arcs, share_of_arc;
    const ray_weights *weights;
} weighing;

static astra_status weigh_view(const void *user, int64_t view, int thread, astra_error *error) {
    const weighing *w = user;
    const double arc = w->arcs[view] * w->share_of_arc;
    for (int64_t c = 0; c < w->weights->columns; ++c)
        w->weights->values[view * w->weights->columns + c] =
            (float)(arc *
                    share_of(w->geometry, &w->seen, w->redundancy, view, w->azimuths[view], c) *
                    ray_sweep(w->geometry, view, c));
    return ASTRA_OK;
}

astra_status redundancy_weights(const astra_geometry *g, int threads, ray_weights *weights,
                                astra_error *error) {
    weighing w = {g, .weights = weights};
    TRY(measure_circle(g, &w.seen, error));
    w.redundancy = redundancy_of(g, &w.seen);
    const bool full_turn = w.redundancy == ASTRA_REDUNDANCY_FULL_TURN;
    /* Opposite parallel views are the same view, so they divide one arc between them. */
    const bool by_direction = w.redundancy == ASTRA_REDUNDANCY_HALF_TURN ||
                              (full_turn && !g->divergent && !w.seen.is_laminography);
    w.share_of_arc = full_turn && !by_direction ? 0.5 : 1;
    weights->columns =
        g->divergent || w.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR ? g->columns : 1;
    ALLOCATE(weights->values, g->views * weights->columns, error);
    OWNED(free) double *azimuths = NULL, *arcs = NULL;
    TRY(coverage_azimuths(g, &azimuths, error));
    TRY(angles_arcs(azimuths, g->views, by_direction ? M_PI : 2 * M_PI, &arcs, error));
    w.azimuths = azimuths;
    w.arcs = arcs;
    return tasks_run(weights->columns > 1 ? threads : 1, g->views, weigh_view, &w, NULL, error);
}

astra_status weighting_of_circle(const astra_geometry *geometry, astra_weighting *weighting,
                                 astra_error *error) {
    coverage seen;
    TRY(measure_circle(geometry, &seen, error));
    const double fan = geometry->divergent ? 2 * fmax(-seen.low_edge, seen.high_edge) : 0;
    *weighting = (astra_weighting){.redundancy = redundancy_of(geometry, &seen),
                                   .is_laminography = seen.is_laminography,
                                   .is_uneven = seen.gaps.step > 1.25 * seen.gaps.narrowest,
                                   .is_offset = detector_is_offset(geometry, &seen),
                                   .repeated_views = seen.gaps.repeats,
                                   .wedges = seen.gaps.wedge_count,
                                   .widest_step = seen.gaps.step,
                                   .arc = seen.arc,
                                   .needed_arc = seen.is_laminography ? 2 * M_PI : M_PI + fan};
    return ASTRA_OK;
}

astra_status weighting_or_none(const astra_geometry *geometry, astra_weighting *weighting,
                               astra_error *error) {
    *weighting = (astra_weighting){0};
    bool unused = false;
    return answer_of(weighting_of_circle(geometry, weighting, NULL), &unused, error);
}
