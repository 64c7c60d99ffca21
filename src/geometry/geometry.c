#include "geometry/geometry.h"

#include "geometry/coverage.h"
#include "geometry/curve.h"

#include <stdlib.h>

/* The sine of the smallest angle between a detector's two steps, or its plane and its rays. */
static const double LEAST_SINE = 1e-6;
/* How far off the middle, as a share of the detector, an axis widens the default grid. */
static const double WIDENING_OFFSET = 0.1;

astra_status geometry_check_count(const char *name, int64_t count, astra_error *error) {
    REQUIRE(count >= 1 && count <= MAX_AXIS, error, "%s is %" PRId64 "; it must be from 1 to %d",
            name, count, MAX_AXIS);
    return ASTRA_OK;
}

/* Solvers square lengths in float. */
static bool is_length(double length) {
    return length >= 0.999e-12 && length <= 1.001e12;
}

astra_status geometry_check_length(const char *name, double length, astra_error *error) {
    REQUIRE(is_length(length), error, "%s is %g; it must be from 1e-12 to 1e12", name, length);
    return ASTRA_OK;
}

astra_status geometry_check_sizes(int64_t views, int64_t rows, int64_t columns,
                                  astra_error *error) {
    TRY(geometry_check_count("the number of views", views, error));
    TRY(geometry_check_count("the number of detector rows", rows, error));
    return geometry_check_count("the number of detector columns", columns, error);
}

astra_status geometry_new(astra_geometry model, astra_geometry **made, astra_error *error) {
    *made = host_allocate(1, (int64_t)(sizeof model + sizeof(view_vectors) * (size_t)model.views),
                          error);
    if (!*made)
        return ASTRA_OUT_OF_MEMORY;
    **made = model;
    (*made)->vectors = (view_vectors *)(*made + 1);
    return ASTRA_OK;
}

void astra_geometry_destroy(astra_geometry *geometry) {
    free(geometry);
}

#define REQUIRE_OF_VIEW(condition, format, ...)                                                    \
    REQUIRE(condition, error, "view %" PRId64 ": " format, view, __VA_ARGS__)

static astra_status check_view(const astra_geometry *g, int64_t view, astra_error *error) {
    const view_vectors *v = &g->vectors[view];
    const char *source = g->divergent ? "source" : "rays' direction";
    const struct {
        const char *name;
        vec3 value;
        bool is_step;
    } parts[] = {{source, v->source, !g->divergent},
                 {"detector's middle", v->middle, false},
                 {"column step", v->per_column, true},
                 {"row step", v->per_row, true}};
    for (int i = 0; i < COUNT_OF(parts); ++i) {
        const double length = vec3_length(parts[i].value);
        REQUIRE_OF_VIEW(isfinite(length), "the %s is " VEC3_FORMAT "; it must be finite",
                        parts[i].name, VEC3_VALUES(parts[i].value));
        REQUIRE_OF_VIEW(!parts[i].is_step || is_length(length),
                        "the %s is " VEC3_FORMAT "; its length must be from 1e-12 to 1e12",
                        parts[i].name, VEC3_VALUES(parts[i].value));
    }
    const vec3 normal = vec3_cross(vec3_unit(v->per_column), vec3_unit(v->per_row));
    REQUIRE_OF_VIEW(vec3_length(normal) > LEAST_SINE,
                    "the column step " VEC3_FORMAT " and the row step " VEC3_FORMAT
                    " are parallel; they must span the detector",
                    VEC3_VALUES(v->per_column), VEC3_VALUES(v->per_row));
    const vec3 ray = g->divergent ? vec3_step(v->middle, -1, v->source) : v->source;
    REQUIRE_OF_VIEW(fabs(vec3_dot(vec3_unit(normal), ray)) > LEAST_SINE * vec3_length(ray),
                    "the %s " VEC3_FORMAT " lies in the plane of the detector at " VEC3_FORMAT
                    ", so no ray crosses it",
                    source, VEC3_VALUES(v->source), VEC3_VALUES(v->middle));
    return ASTRA_OK;
}

static astra_status complete(astra_geometry *g, astra_error *error) {
    for (int64_t view = 0; view < g->views; ++view)
        TRY(check_view(g, view, error));
    TRY(curve_check(g, g->curve, error));
    g->middle_row = (double)(g->rows - 1) / 2;
    g->field_height = (double)g->rows * g->pixel_height;
    coverage seen;
    TRY(coverage_measure(g, &seen, error));
    const double columns = (double)g->columns, offset = fabs(seen.axis_column - (columns - 1) / 2);
    const bool widened = (seen.is_circle || seen.climb.kind) && seen.is_full_turn &&
                         offset > WIDENING_OFFSET * columns && offset <= columns / 2;
    g->default_width = min64(g->columns + (widened ? 2 * llround(offset + 1e-6) : 0), MAX_AXIS);
    const double slices = seen.climb.kind ? climb_length(&seen.climb, g) / g->pixel_height : 0,
                 middle = (seen.climb.low + seen.climb.high) / 2;
    g->climbs = seen.climb.kind != CLIMB_NONE;
    g->climbed_slices = max64(llround(fmin(slices, MAX_AXIS)) - g->rows, 0);
    g->default_z = fabs(middle) > 1e-6 * g->pixel_height ? middle : 0;
    return ASTRA_OK;
}

astra_status geometry_finish(astra_geometry **geometry, astra_error *error) {
    const astra_status status = complete(*geometry, error);
    if (status != ASTRA_OK) {
        astra_geometry_destroy(*geometry);
        *geometry = NULL;
    }
    return status;
}

static view_vectors moved(view_vectors v, double columns, double rows) {
    v.middle = vec3_step(vec3_step(v.middle, columns, v.per_column), rows, v.per_row);
    return v;
}

astra_status geometry_window(const astra_geometry *geometry, detector_window window,
                             astra_geometry **made, astra_error *error) {
    TRY(geometry_check_sizes(geometry->views, window.rows, window.columns, error));
    TRY(geometry_new(*geometry, made, error));
    (*made)->rows = window.rows;
    (*made)->middle_row -= (double)window.first_row;
    (*made)->columns = window.columns;
    (*made)->curve.column -= (double)window.first_column;
    const double columns =
        (double)(2 * window.first_column + window.columns - geometry->columns) / 2;
    const double rows = (double)(2 * window.first_row + window.rows - geometry->rows) / 2;
    (*made)->planar &= rows == 0;
    for (int64_t view = 0; view < geometry->views; ++view)
        (*made)->vectors[view] = moved(geometry->vectors[view], columns, rows);
    return ASTRA_OK;
}

astra_status geometry_pick(const astra_geometry *geometry, const int64_t *views, int64_t count,
                           astra_geometry **made, astra_error *error) {
    astra_geometry model = *geometry;
    model.views = count;
    TRY(geometry_new(model, made, error));
    for (int64_t i = 0; i < count; ++i)
        (*made)->vectors[i] = geometry->vectors[views ? views[i] : i];
    return ASTRA_OK;
}

astra_status geometry_bin(const astra_geometry *geometry, int64_t bin, astra_geometry **made,
                          astra_error *error) {
    const int64_t rows = ceil_div(geometry->rows, bin), columns = geometry->columns / bin;
    const double size = (double)bin;
    const detector_window covered = {0, geometry->planar ? geometry->rows : rows * bin, 0,
                                     columns * bin};
    TRY(geometry_window(geometry, covered, made, error));
    astra_geometry *g = *made;
    g->rows = rows;
    g->columns = columns;
    g->pixel_width *= size;
    g->pixel_height *= size;
    g->middle_row = (g->middle_row + 0.5) / size - 0.5;
    g->default_width = ceil_div(g->default_width, bin);
    g->climbed_slices = ceil_div(g->climbed_slices, bin);
    for (view_vectors *v = g->vectors; v < g->vectors + g->views; ++v) {
        v->per_column = vec3_scale(size, v->per_column);
        v->per_row = vec3_scale(size, v->per_row);
    }
    return ASTRA_OK;
}

astra_status geometry_supersample(const astra_geometry *geometry, int across, int down,
                                  astra_geometry **made, astra_error *error) {
    astra_geometry model = *geometry;
    model.views *= (int64_t)across * down;
    model.planar &= down == 1;
    TRY(geometry_check_count("the number of views times the rays in a pixel", model.views, error));
    TRY(geometry_new(model, made, error));
    view_vectors *next = (*made)->vectors;
    for (int j = 0; j < down; ++j)
        for (int i = 0; i < across; ++i)
            for (int64_t view = 0; view < geometry->views; ++view)
                *next++ = moved(geometry->vectors[view], (i + 0.5) / across - 0.5,
                                (j + 0.5) / down - 0.5);
    return ASTRA_OK;
}

astra_shape astra_geometry_shape(const astra_geometry *geometry) {
    return (astra_shape){geometry->rows, geometry->views, geometry->columns};
}
