#include "core/projectors/curved.h"

typedef struct curved_projector {
    projector base;
    astra_operator *flat;
    detector_window window;
    astra_array *tables[2]; /* of the curved columns, and of the flat ones */
    astra_array *rooms[2];  /* for views of each; a subset borrows them */
    const struct curved_projector *whole;
} curved_projector;

enum { CURVED, FLAT };

astra_status curve_table_create(astra_context *context, const astra_geometry *geometry,
                                detector_curve curve, bool of_flat, astra_range columns,
                                astra_array **table, astra_error *error) {
    const astra_shape shape = {CURVE_LINES, geometry->views, count_of(columns)};
    OWNED(free) float *values = NULL;
    ALLOCATE(values, shape.slices * shape.lines * shape.columns, error);
    curve_tabulate(geometry, curve, of_flat, columns, values);
    TRY(array_reserve(context, ASTRA_SINOGRAM, shape, table, error));
    return astra_array_upload(*table, values, error);
}

astra_status curve_flat_geometry(const astra_geometry *curved, detector_window window,
                                 astra_geometry **flat, astra_error *error) {
    TRY(geometry_window(curved, window, flat, error));
    (*flat)->curve.radius = 0;
    return ASTRA_OK;
}

/* A stack may be given fewer slices than it has. */
static span room_for(const curved_projector *self, int kind, span like) {
    const astra_array views =
        array_part(self->whole->rooms[kind], 1, 0, self->flat->geometry->views);
    return astra_operator_is_stack(self->flat) ? array_part(&views, 0, 0, like.slices).span
                                               : views.span;
}

static placed_views flat_views(const curved_projector *self, span like) {
    return (placed_views){room_for(self, FLAT, like), (float)self->window.first_row, 1,
                          (float)self->window.first_column};
}

static astra_status project_forward(projector *base, span volume, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const curved_projector *self = (const curved_projector *)base;
    astra_context *context = self->flat->context;
    const placed_views flat = flat_views(self, volume),
                       curved = {room_for(self, CURVED, volume), 0, 1};
    span_store scaled = store_into(flat.values);
    scaled.scale = store->scale;
    TRY(operator_apply(self->flat, true, volume, &scaled, progress, error));
    TRY(RUN_STEP_ON(context, bend, span_shape(curved.values), error,
                    {flat, curved, self->tables[CURVED]->span}));
    return store_in_steps(context->device, curved.values, store, error);
}

static astra_status project_back(projector *base, span sinogram, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    const curved_projector *self = (const curved_projector *)base;
    const placed_views flat = flat_views(self, sinogram);
    TRY(RUN_STEP_ON(
        self->flat->context, bend_back, span_shape(flat.values), error,
        {{sinogram, 0, 1}, flat, self->tables[FLAT]->span, self->tables[CURVED]->span}));
    return operator_apply(self->flat, false, flat.values, store, progress, error);
}

static astra_status round_volume(projector *base, span volume, astra_error *error) {
    projector *flat = ((curved_projector *)base)->flat->projector;
    return flat->round ? flat->round(flat, volume, error) : ASTRA_OK;
}

static void destroy(projector *base) {
    curved_projector *self = (curved_projector *)base;
    astra_operator_destroy(self->flat);
    for (int kind = CURVED; kind <= FLAT; ++kind) {
        astra_array_destroy(self->tables[kind]);
        astra_array_destroy(self->rooms[kind]);
    }
    free(self);
}

static astra_status attach(astra_operator *op, detector_window window, curved_projector **made,
                           astra_error *error) {
    ALLOCATE(*made, 1, error);
    curved_projector *self = *made;
    *self = (curved_projector){
        {ASTRA_KERNEL_AUTO, project_forward, project_back, round_volume, destroy},
        .window = window,
        .whole = self};
    op->projector = &self->base;
    const astra_geometry *g = op->geometry;
    TRY(curve_table_create(op->context, g, g->curve, false, (astra_range){0, g->columns},
                           &self->tables[CURVED], error));
    return curve_table_create(op->context, g, g->curve, true, window_columns(window),
                              &self->tables[FLAT], error);
}

/* The plan holds only what solvers ask of one. */
static void take_after(astra_operator *op, const astra_operator *flat) {
    op->projector->kernel = flat->projector->kernel;
    op->plan.family = flat->plan.family;
    op->plan.volume = flat->plan.volume;
    op->plan.sinogram = astra_geometry_shape(op->geometry);
}

static astra_status init_subset(astra_operator *op, const astra_operator *whole,
                                const int64_t *views, astra_error *error) {
    const curved_projector *of_all = (const curved_projector *)whole->projector;
    curved_projector *self = NULL;
    TRY(attach(op, of_all->window, &self, error));
    self->whole = of_all;
    TRY(operator_subset(of_all->flat, views, op->geometry->views, &self->flat, error));
    take_after(op, self->flat);
    return ASTRA_OK;
}

astra_status curved_projector_init(astra_operator *op, astra_error *error) {
    REQUIRE(op->options.projector <= ASTRA_PROJECTOR_DIRECT && !kernel_ripples(op->options.kernel),
            error, "a curved detector takes only the direct projector");
    op->options.projector = ASTRA_PROJECTOR_DIRECT;
    op->init_subset = init_subset;
    curved_projector *self = NULL;
    OWNED(astra_geometry_destroy) astra_geometry *flat = NULL;
    TRY(attach(op, curve_outer_window(op->geometry, op->geometry->curve), &self, error));
    TRY(curve_flat_geometry(op->geometry, self->window, &flat, error));
    TRY(astra_operator_create(op->context, flat, &op->grid, &op->options, &self->flat, error));
    take_after(op, self->flat);
    TRY(array_reserve(op->context, ASTRA_SINOGRAM, op->plan.sinogram, &self->rooms[CURVED], error));
    return array_reserve(op->context, ASTRA_SINOGRAM, astra_geometry_shape(flat),
                         &self->rooms[FLAT], error);
}
