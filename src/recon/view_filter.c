#include "recon/view_filter.h"

#include "geometry/redundancy.h"
#include "recon/ramp.h"

#include <stdlib.h>

static astra_status make_slants(const astra_geometry *geometry, cone_slant **slants,
                                astra_error *error) {
    ALLOCATE(*slants, geometry->views, error);
    for (int64_t view = 0; view < geometry->views; ++view) {
        const view_vectors *v = &geometry->vectors[view];
        const double scale = 1 / focal_length(v);
        const vec3 first = vec3_scale(scale, geometry_ray(geometry, view, 0, 0).direction),
                   u = vec3_scale(scale, v->per_column), w = vec3_scale(scale, v->per_row);
        (*slants)[view] = (cone_slant){{(float)first.x, (float)first.y, (float)first.z},
                                       {(float)u.x, (float)u.y, (float)u.z},
                                       {(float)w.x, (float)w.y, (float)w.z}};
    }
    return ASTRA_OK;
}

static astra_status fit_response(view_filter *self, astra_filter kind, int64_t length,
                                 astra_error *error) {
    if (length == self->length && kind == self->kind)
        return ASTRA_OK;
    if (length != self->length) {
        view_filter_release(self);
        ALLOCATE(self->response, length, error);
    }
    ramp_response(kind, length, self->response);
    self->length = length;
    self->kind = kind;
    return ASTRA_OK;
}

astra_status view_filter_fit(view_filter *self, astra_context *context,
                             const astra_geometry *geometry, astra_filter kind, astra_range columns,
                             astra_error *error) {
    /* No lag from a measured column to a filtered one may wrap around. */
    TRY(fit_response(
        self, kind, ramp_length(2 * max64(columns.end, geometry->columns - columns.first)), error));
    ray_weights weights = {0};
    cone_slant *slants = NULL;
    astra_status status = redundancy_weights(geometry, context->threads, &weights, error);
    if (status == ASTRA_OK && geometry->divergent && !geometry->planar)
        status = make_slants(geometry, &slants, error);
    const filter_plan plan = {
        self->response, geometry->views, {weights.values, weights.columns, slants}, columns.first};
    if (status == ASTRA_OK && !self->rows)
        status = row_filter_create(context, self->length, &self->rows, error);
    if (status == ASTRA_OK)
        status = row_filter_load(self->rows, &plan, error);
    free(weights.values);
    free(slants);
    return status;
}

void view_filter_release(view_filter *self) {
    row_filter_destroy(self->rows);
    free(self->response);
    *self = (view_filter){0};
}
