/* The projector for general views that geometry/rays/warp.h describes: an upright operator for each
 * axis that some views stand along, and the warps from its views to the real ones. */
#include "base/progress.h"
#include "core/bytes.h"
#include "core/core.h"

#include <stdlib.h>

/* About the share of the time that a warp takes. */
static const double WARP_SHARE = 0.1;

/* The views that stand along one axis. */
typedef struct view_group {
    int axis;
    astra_operator *op;
    view_warp *warps;
    astra_array *table; /* of those, on the device */
} view_group;

typedef struct warp_projector {
    projector base;
    astra_context *context;
    int64_t rays_per_pixel;
    view_group groups[WARP_AXES];
    int count;
    astra_array *room; /* for the upright sinogram of one group after another */
    bool borrows;      /* that */
} warp_projector;

/* Exchanges an axis of a volume with z. */
static span span_along(span s, int axis) {
    const astra_shape shape = shape_along(span_shape(s), axis),
                      strides = shape_along(
                          (astra_shape){s.slice_stride, s.line_stride, s.column_stride}, axis);
    return (span){s.data, SHAPE_VALUES(shape), SHAPE_VALUES(strides)};
}

static warp_request request_of(const warp_projector *self, const view_group *group) {
    return (warp_request){dense_span(self->room->span.data, group->op->plan.sinogram),
                          (const view_warp *)group->table->span.data, self->rays_per_pixel};
}

static astra_status forward(projector *base, span volume, const span_store *store,
                            const astra_progress *progress, astra_error *error) {
    const warp_projector *self = (warp_projector *)base;
    device *dev = self->context->device;
    for (int i = 0; i < self->count; ++i) {
        const view_group *group = &self->groups[i];
        const astra_progress *own = PROGRESS_OF_STEP(progress, i, self->count);
        const warp_request request = request_of(self, group);
        const span_store upright = store_into(request.upright);
        TRY(operator_apply(group->op, true, span_along(volume, group->axis), &upright,
                           PROGRESS_BETWEEN(own, 0, 1 - WARP_SHARE), error));
        TRY(dev->backend->warp(dev, &request, store, PROGRESS_BETWEEN(own, 1 - WARP_SHARE, 1),
                               error));
    }
    return ASTRA_OK;
}

/* Each group adds to what those before it have stored. */
static astra_status add_groups(const warp_projector *self, span sinogram, const span_store *store,
                               const astra_progress *progress, astra_error *error) {
    device *dev = self->context->device;
    for (int i = 0; i < self->count; ++i) {
        const view_group *group = &self->groups[i];
        const astra_progress *own = PROGRESS_OF_STEP(progress, i, self->count);
        const warp_request request = request_of(self, group);
        const bool is_last = i + 1 == self->count;
        const span_store part = {span_along(store->out, group->axis),
                                 span_along(store->weight, group->axis),
                                 span_along(i > 0 ? store->out : store->addend, group->axis),
                                 store->scale,
                                 is_last ? store->min : -INFINITY,
                                 is_last ? store->max : INFINITY};
        TRY(dev->backend->warp_back(dev, &request, sinogram, PROGRESS_BETWEEN(own, 0, WARP_SHARE),
                                    error));
        TRY(operator_apply(group->op, false, request.upright, &part,
                           PROGRESS_BETWEEN(own, WARP_SHARE, 1), error));
    }
    return ASTRA_OK;
}

static astra_status back(projector *base, span sinogram, const span_store *store,
                         const astra_progress *progress, astra_error *error) {
    const warp_projector *self = (warp_projector *)base;
    if (self->count == 1 || store->weight.data != store->out.data)
        return add_groups(self, sinogram, store, progress, error);
    /* The first group would overwrite the weights that the others need. */
    OWNED(astra_array_destroy) astra_array *sum = NULL;
    TRY(array_reserve(self->context, ASTRA_VOLUME, span_shape(store->out), &sum, error));
    span_store scaled = store_into(sum->span);
    scaled.scale = store->scale;
    TRY(add_groups(self, sinogram, &scaled, progress, error));
    return store_in_steps(self->context->device, sum->span, store, error);
}

static astra_status round_volume(projector *base, span volume, astra_error *error) {
    projector *upright = ((warp_projector *)base)->groups->op->projector;
    return upright->round ? upright->round(upright, volume, error) : ASTRA_OK;
}

static void destroy(projector *base) {
    warp_projector *self = (warp_projector *)base;
    for (int i = self->count - 1; i >= 0; --i) {
        astra_array_destroy(self->groups[i].table);
        astra_operator_destroy(self->groups[i].op);
        free(self->groups[i].warps);
    }
    if (!self->borrows)
        astra_array_destroy(self->room);
    free(self);
}

static astra_status upload_table(const warp_projector *self, view_group *group,
                                 astra_error *error) {
    const astra_shape words = {1, group->op->plan.sinogram.lines * self->rays_per_pixel,
                               sizeof(view_warp) / sizeof(float)};
    TRY(array_create_dense(self->context, words, &group->table, error));
    return astra_array_upload(group->table, (const float *)group->warps, error);
}

static astra_status add_group(warp_projector *self, const astra_operator *op, int axis,
                              astra_shape shape, astra_error *error) {
    view_group *group = &self->groups[self->count++];
    const astra_operator_options direct = {.precision = op->options.precision,
                                           .projector = ASTRA_PROJECTOR_DIRECT};
    SCOPED(upright_views_release) upright_views views = {0};
    TRY(upright_views_init(&views, op->geometry, &op->grid, axis, shape,
                           (int)max64(op->options.supersampling, 1), error));
    *group = (view_group){axis, .warps = views.warps};
    views.warps = NULL;
    TRY(operator_create(op->context, views.geometry, &views.grid, &direct, MODEL_JOSEPH,
                        op->plan.use, &group->op, error));
    return upload_table(self, group, error);
}

/* `places` has the place in the whole's group of each of its views, or -1. */
static astra_status pick_group(warp_projector *self, const view_group *whole, const int64_t *places,
                               const int64_t *views, int64_t count, astra_error *error) {
    OWNED(free) int64_t *picked = NULL, *real = NULL;
    ALLOCATE(picked, count, error);
    ALLOCATE(real, count, error);
    int64_t own = 0;
    for (int64_t i = 0; i < count; ++i)
        if (places[views[i]] >= 0) {
            picked[own] = places[views[i]];
            real[own++] = i;
        }
    if (own == 0)
        return ASTRA_OK;
    view_group *group = &self->groups[self->count++];
    group->axis = whole->axis;
    ALLOCATE(group->warps, own * self->rays_per_pixel, error);
    for (int64_t ray = 0; ray < self->rays_per_pixel; ++ray)
        for (int64_t i = 0; i < own; ++i) {
            group->warps[ray * own + i] =
                whole->warps[ray * whole->op->geometry->views + picked[i]];
            group->warps[ray * own + i].view = (int)(ray * count + real[i]);
        }
    TRY(operator_subset(whole->op, picked, own, &group->op, error));
    return upload_table(self, group, error);
}

static astra_status pick_groups(warp_projector *self, const astra_operator *whole,
                                const int64_t *views, int64_t count, astra_error *error) {
    const warp_projector *lender = (const warp_projector *)whole->projector;
    self->room = lender->room;
    self->borrows = true;
    OWNED(free) int64_t *places = NULL;
    ALLOCATE(places, whole->geometry->views, error);
    for (const view_group *group = lender->groups; group < lender->groups + lender->count;
         ++group) {
        for (int64_t view = 0; view < whole->geometry->views; ++view)
            places[view] = -1;
        for (int64_t i = 0; i < group->op->geometry->views; ++i)
            places[group->warps[i].view] = i;
        TRY(pick_group(self, group, places, views, count, error));
    }
    return ASTRA_OK;
}

astra_status warp_projector_init(astra_operator *op, const warp_terms *terms,
                                 const astra_operator *whole, const int64_t *views,
                                 astra_error *error) {
    warp_projector *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (warp_projector){
        {ASTRA_KERNEL_WARP, forward, back, round_volume, destroy}, op->context, op->rays_per_pixel};
    op->projector = &self->base;
    if (whole)
        return pick_groups(self, whole, views, op->geometry->views, error);
    astra_shape largest = {0};
    for (const astra_shape *shape = terms->upright; shape < terms->upright + WARP_AXES; ++shape)
        if (shape_values(*shape) > shape_values(largest))
            largest = *shape;
    TRY(array_reserve(op->context, ASTRA_SINOGRAM, largest, &self->room, error));
    for (int axis = 0; axis < WARP_AXES; ++axis)
        if (terms->upright[axis].lines > 0)
            TRY(add_group(self, op, axis, terms->upright[axis], error));
    return ASTRA_OK;
}
