#include "geometry/curve.h"

/* Toward a right angle, the flat detector would have no end. */
static const double DEEPEST_EDGE = 0.5;

/* One view, with lengths in columns from where the two detectors touch. */
typedef struct view_curve {
    double radius, beside, away; /* the last two place the source */
    double pivot;
} view_curve;

static view_curve view_curve_of(const astra_geometry *g, detector_curve curve, int64_t view) {
    const view_vectors *v = &g->vectors[view];
    const double pixel = vec3_length(v->per_column);
    const vec3 normal = vec3_unit(vec3_cross(v->per_column, v->per_row)),
               source = vec3_step(v->source, -1, v->middle),
               across = vec3_cross(v->per_row, normal), up = vec3_cross(normal, v->per_column);
    return (view_curve){curve.radius / pixel,
                        vec3_dot(source, across) / vec3_dot(v->per_column, across) +
                            (double)(g->columns - 1) / 2 - curve.column,
                        fabs(vec3_dot(source, normal)) / pixel,
                        vec3_dot(source, up) / vec3_dot(v->per_row, up) +
                            (double)(g->rows - 1) / 2};
}

typedef struct other_place {
    double column, scale;
} other_place;

static other_place on_flat(view_curve v, double arc) {
    const double angle = arc / v.radius, scale = v.away / (v.away - v.radius * (1 - cos(angle)));
    return (other_place){v.beside + (v.radius * sin(angle) - v.beside) * scale, scale};
}

/* Where the ray leaves the cylinder. */
static other_place on_curve(view_curve v, double column) {
    const double across = column - v.beside, above = v.away - v.radius,
                 squared = across * across + v.away * v.away,
                 half = (v.away * above - v.beside * across) / squared,
                 rest = (v.beside * v.beside + above * above - v.radius * v.radius) / squared,
                 scale = half + sqrt(fmax(half * half - rest, 0));
    return (other_place){v.radius * atan2(v.beside + scale * across, scale * v.away - above),
                         scale};
}

static double edge_arc(const astra_geometry *g, detector_curve curve, int side) {
    return (side ? (double)g->columns - 1 : 0) - curve.column;
}

astra_status curve_check(const astra_geometry *g, detector_curve curve, astra_error *error) {
    if (curve.radius == 0)
        return ASTRA_OK;
    TRY(geometry_check_length("the detector's radius", curve.radius, error));
    REQUIRE(g->divergent, error,
            "only the detector of a fan or a cone can be curved; leave out its radius");
    for (int64_t i = 0; i < 2 * g->views; ++i) {
        const view_curve v = view_curve_of(g, curve, i / 2);
        const double angle = edge_arc(g, curve, (int)(i % 2)) / v.radius;
        REQUIRE(
            fabs(angle) < M_PI_2 && v.radius * (1 - cos(angle)) < DEEPEST_EDGE * v.away, error,
            "with a radius of %g, the detector's edge is %.3g degrees round its cylinder, which "
            "is too far; check the radius and its unit",
            curve.radius, fabs(angle) * 180 / M_PI);
    }
    return ASTRA_OK;
}

static detector_window window_between(const astra_geometry *g, double low, double high) {
    const int64_t first = min64(llround(low), 0), end = max64(llround(high) + 1, g->columns);
    return (detector_window){0, g->rows, first, end - first};
}

detector_window curve_inner_window(const astra_geometry *g, detector_curve curve) {
    double low = -INFINITY, high = INFINITY;
    for (int64_t view = 0; view < g->views; ++view) {
        const view_curve v = view_curve_of(g, curve, view);
        low = fmax(low, on_flat(v, edge_arc(g, curve, 0)).column);
        high = fmin(high, on_flat(v, edge_arc(g, curve, 1)).column);
    }
    return window_between(g, curve.column + low, curve.column + high);
}

detector_window curve_outer_window(const astra_geometry *g, detector_curve curve) {
    double low = INFINITY, high = -INFINITY, bottom = 0, top = (double)g->rows - 1;
    for (int64_t i = 0; i < 2 * g->views; ++i) {
        const view_curve v = view_curve_of(g, curve, i / 2);
        const other_place edge = on_flat(v, edge_arc(g, curve, (int)(i % 2)));
        low = fmin(low, edge.column);
        high = fmax(high, edge.column);
        bottom = fmin(bottom, v.pivot * (1 - edge.scale));
        top = fmax(top, v.pivot + ((double)g->rows - 1 - v.pivot) * edge.scale);
    }
    detector_window window = window_between(g, curve.column + low - 1, curve.column + high + 1);
    if (!g->planar) {
        window.first_row = (int64_t)floor(bottom) - 1;
        window.rows = (int64_t)ceil(top) + 2 - window.first_row;
    }
    return window;
}

static bool are_alike(view_curve a, view_curve b) {
    return fabs(a.radius - b.radius) + fabs(a.beside - b.beside) + fabs(a.away - b.away) +
               fabs(a.pivot - b.pivot) <
           1e-6;
}

void curve_tabulate(const astra_geometry *g, detector_curve curve, bool of_flat,
                    astra_range columns, float *table) {
    const int64_t count = count_of(columns), line = g->views * count;
    view_curve last = {NAN};
    for (int64_t view = 0; view < g->views; ++view, table += count) {
        const view_curve v = view_curve_of(g, curve, view);
        if (are_alike(v, last)) {
            for (int i = 0; i < CURVE_LINES; ++i)
                memcpy(table + i * line, table + i * line - count, sizeof *table * (size_t)count);
            continue;
        }
        last = v;
        for (int64_t c = 0; c < count; ++c) {
            const other_place other =
                (of_flat ? on_curve : on_flat)(v, (double)(columns.first + c) - curve.column);
            table[CURVE_COLUMN * line + c] = (float)(curve.column + other.column);
            table[CURVE_SCALE * line + c] = g->planar ? 1 : (float)other.scale;
            table[CURVE_PIVOT * line + c] = g->planar ? 0 : (float)v.pivot;
        }
    }
}
