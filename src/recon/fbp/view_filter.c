#include "recon/fbp/view_filter.h"

#include "recon/fbp/ramp.h"

#include <stdlib.h>

astra_status view_weights_slant(view_weights *self, const astra_geometry *geometry,
                                astra_error *error) {
    if (!geometry->divergent || geometry->planar)
        return ASTRA_OK;
    ALLOCATE(self->slants, geometry->views, error);
    for (int64_t view = 0; view < geometry->views; ++view) {
        const view_vectors *v = &geometry->vectors[view];
        const double scale = 1 / focal_length(v);
        const vec3 first = vec3_scale(scale, geometry_ray(geometry, view, 0, 0).direction),
                   u = vec3_scale(scale, v->per_column), w = vec3_scale(scale, v->per_row);
        self->slants[view] = (cone_slant){{(float)first.x, (float)first.y, (float)first.z},
                                          {(float)u.x, (float)u.y, (float)u.z},
                                          {(float)w.x, (float)w.y, (float)w.z}};
    }
    return ASTRA_OK;
}

astra_status view_weights_init(view_weights *made, const astra_geometry *geometry, int threads,
                               astra_error *error) {
    *made = (view_weights){geometry->views};
    TRY(redundancy_weights(geometry, threads, &made->rays, error));
    return view_weights_slant(made, geometry, error);
}

astra_status view_weights_like(view_weights *made, const view_weights *all, int64_t views,
                               astra_error *error) {
    *made = (view_weights){views, {all->rays.columns}};
    ALLOCATE(made->rays.values, views * all->rays.columns, error);
    if (all->slants)
        ALLOCATE(made->slants, views, error);
    return ASTRA_OK;
}

void view_weights_pick(view_weights *some, const view_weights *all, const int64_t *views,
                       int64_t count) {
    const int64_t columns = all->rays.columns;
    some->views = count;
    for (int64_t i = 0; i < count; ++i) {
        memcpy(some->rays.values + i * columns, all->rays.values + views[i] * columns,
               sizeof(float) * (size_t)columns);
        if (all->slants)
            some->slants[i] = all->slants[views[i]];
    }
}

void view_weights_release(view_weights *self) {
    free(self->rays.values);
    free(self->slants);
}

static astra_status fit_response(view_filter *self, filter_shape shape, int64_t length,
                                 astra_error *error) {
    if (length == self->length && shape.kind == self->shape.kind &&
        shape.voxel_width == self->shape.voxel_width)
        return ASTRA_OK;
    if (length != self->length) {
        view_filter_release(self);
        ALLOCATE(self->response, length, error);
    }
    ramp_response(shape.kind, shape.voxel_width, length, self->response);
    self->length = length;
    self->shape = shape;
    return ASTRA_OK;
}

astra_status view_filter_plan(view_filter *self, astra_context *context, int64_t width,
                              filter_shape shape, astra_range columns, astra_error *error) {
    /* No lag from a measured column to a filtered one may wrap around. */
    TRY(fit_response(self, shape, ramp_length(2 * max64(columns.end, width - columns.first)),
                     error));
    return self->rows ? ASTRA_OK : row_filter_create(context, self->length, &self->rows, error);
}

astra_status view_filter_weigh(view_filter *self, const view_weights *weights, int64_t first_column,
                               astra_error *error) {
    const filter_plan plan = {self->response,
                              weights->views,
                              {weights->rays.values, weights->rays.columns, weights->slants},
                              first_column};
    return row_filter_load(self->rows, &plan, error);
}

astra_status view_filter_fit(view_filter *self, astra_context *context,
                             const astra_geometry *geometry, filter_shape shape,
                             astra_range columns, astra_error *error) {
    SCOPED(view_weights_release) view_weights weights = {0};
    TRY(view_weights_init(&weights, geometry, context->threads, error));
    TRY(view_filter_plan(self, context, geometry->columns, shape, columns, error));
    return view_filter_weigh(self, &weights, columns.first, error);
}

void view_filter_release(view_filter *self) {
    row_filter_destroy(self->rows);
    free(self->response);
    *self = (view_filter){0};
}
