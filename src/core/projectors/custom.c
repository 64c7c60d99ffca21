/* A caller's two functions, as a projector. */
#include "core/core.h"

#include <stdlib.h>

typedef struct custom_projector {
    projector base;
    astra_custom given;
    const astra_operator *op;
    int64_t *views;                 /* of a subset */
    struct custom_projector *whole; /* which has the spares; itself, unless this is a subset */
    astra_array *spares[2];         /* by kind */
} custom_projector;

static astra_status take_spare(custom_projector *whole, astra_array *out, astra_error *error) {
    astra_array **spare = &whole->spares[out->kind];
    if (!*spare)
        TRY(array_reserve(out->context, out->kind, astra_operator_shape(whole->op, out->kind),
                          spare, error));
    const astra_array slices = array_part(*spare, 0, 0, out->span.slices);
    *out = array_part(&slices, 1, 0, out->span.lines);
    return ASTRA_OK;
}

static astra_status call(projector *base, bool forward, span from, const span_store *store,
                         const astra_progress *progress, astra_error *error) {
    const custom_projector *self = (const custom_projector *)base;
    astra_context *context = self->op->context;
    const astra_array in = {context, forward ? ASTRA_VOLUME : ASTRA_SINOGRAM, from};
    astra_array out = {context, forward ? ASTRA_SINOGRAM : ASTRA_VOLUME, store->out};
    if (store->weight.data == store->out.data || store->addend.data == store->out.data)
        TRY(take_spare(self->whole, &out, error));

    astra_error why = {.message = "the caller's operator failed, and gave no reason"};
    const astra_status status = (forward ? self->given.forward : self->given.adjoint)(
        self->given.user, &in, &out, self->views, progress, &why);
    if (status != ASTRA_OK)
        return FAIL(error, status, "%.*s", ASTRA_MESSAGE_SIZE - 1, why.message);
    if (store->scale != 1)
        TRY(array_process(ASTRA_OP_MULTIPLY_SCALAR, &out, NULL, NULL, store->scale, error));
    return store_in_steps(context->device, out.span, store, error);
}

static astra_status call_forward(projector *base, span in, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    return call(base, true, in, store, progress, error);
}

static astra_status call_adjoint(projector *base, span in, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    return call(base, false, in, store, progress, error);
}

static void destroy(projector *base) {
    custom_projector *self = (custom_projector *)base;
    astra_array_destroy(self->spares[ASTRA_VOLUME]);
    astra_array_destroy(self->spares[ASTRA_SINOGRAM]);
    free(self->views);
    free(self);
}

/* The plan holds only what solvers ask of one. */
static astra_status attach(astra_operator *op, const astra_custom *given, custom_projector **made,
                           astra_error *error) {
    ALLOCATE(*made, 1, error);
    **made = (custom_projector){
        {ASTRA_KERNEL_AUTO, call_forward, call_adjoint, NULL, destroy}, *given, op, .whole = *made};
    op->projector = &(*made)->base;
    op->plan.family = given->is_stack ? FAMILY_PARALLEL_STACK : FAMILY_GENERAL;
    op->plan.volume = (astra_shape){op->grid.nz, op->grid.ny, op->grid.nx};
    op->plan.sinogram = astra_geometry_shape(op->geometry);
    return ASTRA_OK;
}

static astra_status init_subset(astra_operator *op, const astra_operator *whole,
                                const int64_t *views, astra_error *error) {
    custom_projector *of_all = (custom_projector *)whole->projector, *self = NULL;
    TRY(attach(op, &of_all->given, &self, error));
    self->whole = of_all;
    DUPLICATE(self->views, views, op->geometry->views, error);
    return ASTRA_OK;
}

static astra_status custom_init(astra_operator *op, const astra_custom *custom,
                                astra_error *error) {
    REQUIRE(custom && custom->forward && custom->adjoint, error,
            "a caller's operator needs both a forward and an adjoint function");
    CHECK_ROOM(custom, astra_custom, error);
    REQUIRE(!custom->is_stack || op->grid.nz == op->geometry->rows, error,
            "a stack has a slice for each row, but the grid has %" PRId64
            " slices and the geometry %" PRId64 " rows",
            op->grid.nz, op->geometry->rows);
    op->init_subset = init_subset;
    op->takes_no_subsets = !custom->takes_subsets;
    custom_projector *self = NULL;
    return attach(op, custom, &self, error);
}

astra_status astra_operator_create_custom(astra_context *context, const astra_geometry *geometry,
                                          const astra_grid *grid, const astra_custom *custom,
                                          astra_operator **op, astra_error *error) {
    TRY(operator_new(context, geometry, grid, NULL, op, error));
    return operator_keep_if(custom_init(*op, custom, error), op);
}
