#include "geometry/geometry.h"

static view_vectors view_from(const double *n, int per_view) {
    if (per_view == 6)
        return (view_vectors){
            {n[0], n[1], 0}, {n[2], n[3], 0}, {n[4], n[5], 0}, {0, 0, hypot(n[4], n[5])}};
    return (view_vectors){
        {n[0], n[1], n[2]}, {n[3], n[4], n[5]}, {n[6], n[7], n[8]}, {n[9], n[10], n[11]}};
}

/* How wide `step` is across the rays, where they pass the origin. */
static double width_at_origin(const view_vectors *v, vec3 step, bool divergent) {
    if (!divergent)
        return vec3_length(vec3_cross(step, vec3_unit(v->source)));
    const vec3 normal = vec3_cross(v->per_column, v->per_row);
    return vec3_length(step) * fabs(vec3_dot(v->source, normal) /
                                    vec3_dot(vec3_step(v->middle, -1, v->source), normal));
}

/* Drops the digits that only sines and cosines left behind. */
static double tidy(double length) {
    const double unit = pow(10, 9 - floor(log10(length)));
    return length > 0 ? round(length * unit) / unit : length;
}

/* Whether parallel rays in 3D only restate 2D ones, with rows that rise evenly about z = 0. */
static bool is_level(const astra_geometry *g) {
    const double rise = g->vectors[0].per_row.z;
    bool level = !g->divergent && rise > 0;
    for (const view_vectors *v = g->vectors; level && v < g->vectors + g->views; ++v)
        level = v->source.z == 0 && v->middle.z == 0 && v->per_column.z == 0 && v->per_row.x == 0 &&
                v->per_row.y == 0 && v->per_row.z == rise;
    return level;
}

astra_status astra_geometry_create_vectors(const astra_vectors *vectors, astra_geometry **geometry,
                                           astra_error *error) {
    REQUIRE_GIVEN(geometry, error);
    *geometry = NULL;
    REQUIRE_GIVEN(vectors, error);
    CHECK_ROOM(vectors, astra_vectors, error);
    REQUIRE_GIVEN(vectors->values, error);
    const astra_beam beam = vectors->beam;
    const int per_view = vectors->per_view;
    REQUIRE((unsigned)beam <= ASTRA_BEAM_CONE, error, "%d is not an astra_beam", (int)beam);
    REQUIRE(
        (per_view == 6 && beam != ASTRA_BEAM_CONE) || (per_view == 12 && beam != ASTRA_BEAM_FAN),
        error, "there are %d numbers a view; a fan needs 6, a cone 12, and a parallel beam either",
        per_view);
    TRY(geometry_check_sizes(vectors->views, vectors->rows, vectors->columns, error));
    TRY(geometry_new(
        (astra_geometry){.views = vectors->views,
                         .rows = vectors->rows,
                         .columns = vectors->columns,
                         .divergent = beam != ASTRA_BEAM_PARALLEL,
                         .planar = per_view == 6,
                         .curve = {vectors->detector_radius, (double)(vectors->columns - 1) / 2}},
        geometry, error));
    astra_geometry *g = *geometry;
    double widths = 0, heights = 0;
    for (int64_t view = 0; view < g->views; ++view) {
        view_vectors *v = &g->vectors[view];
        *v = view_from(vectors->values + view * per_view, per_view);
        widths += width_at_origin(v, v->per_column, g->divergent);
        heights += width_at_origin(v, v->per_row, g->divergent);
    }
    g->pixel_width = tidy(widths / (double)g->views);
    g->pixel_height = tidy(heights / (double)g->views);
    if (per_view == 12 && is_level(g)) {
        g->planar = true;
        g->pixel_height = g->vectors[0].per_row.z; /* untidied, so that a voxel can equal it */
    }
    return geometry_finish(geometry, error);
}
