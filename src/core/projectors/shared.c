#include "core/projectors/shared.h"

#include "geometry/rays/warp.h"

#include <stdlib.h>

typedef struct shared {
    projector base;
    astra_context *context;
    int rank, size;
    team_share *shares; /* by rank */
    astra_operator *own;
    astra_array *seen; /* those rows */
    bool borrows;      /* them and the shares */
} shared;

static astra_range part_of(int64_t count, int place, int parts) {
    return (astra_range){count * place / parts, count * (place + 1) / parts};
}

astra_status team_share_of(const astra_geometry *geometry, const astra_grid *grid, int rank,
                           int size, team_share *share, astra_error *error) {
    const bool rows_fall = geometry->vectors[0].per_row.z < 0;
    *share = (team_share){part_of(grid->nz, rank, size),
                          part_of(geometry->rows, rows_fall ? size - 1 - rank : rank, size)};
    astra_geometry coupled = *geometry;
    coupled.planar = false; /* or a slab might pass for a stack */
    const astra_grid slab = grid_part(grid, share->slices, (astra_range){0, grid->ny});
    detector_window shadow;
    TRY(grid_shadow(&coupled, &slab, &shadow, error));
    share->seen = overlap_of(
        (astra_range){min64(shadow.first_row - WARP_REACH, share->rows.first),
                      max64(shadow.first_row + shadow.rows + WARP_REACH, share->rows.end)},
        (astra_range){0, geometry->rows});
    return ASTRA_OK;
}

/* Those of some rows that this member sees. There may be none. */
static span rows_seen(const shared *self, astra_range rows) {
    const astra_range seen = self->shares[self->rank].seen, both = overlap_of(rows, seen);
    span some = self->seen->span;
    some.lines = self->own->geometry->views;
    some.slices = max64(count_of(both), 0);
    some.data = some.slices > 0 ? span_at(&some, both.first - seen.first, 0, 0) : NULL;
    return some;
}

static astra_status exchange_rows(const shared *self, bool to_owners, astra_error *error) {
    const team_share *own = &self->shares[self->rank];
    for (int apart = 1; apart < self->size; ++apart) {
        const int to = (self->rank + apart) % self->size,
                  from = (self->rank + self->size - apart) % self->size;
        const span theirs = rows_seen(self, self->shares[to_owners ? to : from].rows),
                   ours = rows_seen(
                       self, overlap_of(own->rows, self->shares[to_owners ? from : to].seen));
        TRY(team_exchange(self->context, to, to_owners ? theirs : ours, from,
                          to_owners ? ours : theirs, to_owners, error));
    }
    return ASTRA_OK;
}

static astra_status forward(projector *base, span volume, const span_store *store,
                            const astra_progress *progress, astra_error *error) {
    const shared *self = (shared *)base;
    const team_share *own = &self->shares[self->rank];
    span_store scaled = store_into(rows_seen(self, own->seen));
    scaled.scale = store->scale;
    TRY(operator_apply(self->own, true, volume, &scaled, progress, error));
    TRY(exchange_rows(self, true, error));
    return store_in_steps(self->context->device, rows_seen(self, own->rows), store, error);
}

static astra_status back(projector *base, span sinogram, const span_store *store,
                         const astra_progress *progress, astra_error *error) {
    const shared *self = (shared *)base;
    const team_share *own = &self->shares[self->rank];
    device *dev = self->context->device;
    TRY(dev->backend->copy(dev, rows_seen(self, own->rows), sinogram, error));
    TRY(exchange_rows(self, false, error));
    return operator_apply(self->own, false, rows_seen(self, own->seen), store, progress, error);
}

static astra_status round_volume(projector *base, span volume, astra_error *error) {
    projector *own = ((shared *)base)->own->projector;
    return own->round ? own->round(own, volume, error) : ASTRA_OK;
}

static void destroy(projector *base) {
    shared *self = (shared *)base;
    astra_operator_destroy(self->own);
    if (!self->borrows) {
        astra_array_destroy(self->seen);
        free(self->shares);
    }
    free(self);
}

static astra_status init_subset(astra_operator *op, const astra_operator *whole,
                                const int64_t *views, astra_error *error) {
    const shared *lender = (const shared *)whole->projector;
    shared *self = NULL;
    DUPLICATE(self, lender, 1, error);
    op->projector = &self->base;
    self->borrows = true;
    self->own = NULL;
    TRY(operator_subset(lender->own, views, op->geometry->views, &self->own, error));
    return plan_init(&op->plan, op->geometry, &op->grid, MODEL_JOSEPH, error);
}

static astra_status window_of(const astra_geometry *geometry, astra_range rows,
                              astra_geometry **made, astra_error *error) {
    TRY(geometry_window(geometry,
                        (detector_window){rows.first, count_of(rows), 0, geometry->columns}, made,
                        error));
    (*made)->planar = false;
    return ASTRA_OK;
}

static astra_status shared_init(astra_operator *op, const astra_geometry *geometry,
                                const astra_grid *grid, shared model, operator_maker *make,
                                void *user, astra_error *error) {
    shared *self = NULL;
    DUPLICATE(self, &model, 1, error);
    op->projector = &self->base;
    op->init_subset = init_subset;
    ALLOCATE(self->shares, self->size, error);
    for (int rank = 0; rank < self->size; ++rank)
        TRY(team_share_of(geometry, grid, rank, self->size, &self->shares[rank], error));
    OWNED(astra_geometry_destroy) astra_geometry *seen = NULL;
    TRY(window_of(geometry, self->shares[self->rank].seen, &seen, error));
    TRY(make(user, seen, &op->grid, &self->own, error));
    self->base.kernel = astra_operator_kernel(self->own);
    op->options = self->own->options;
    TRY(array_reserve(op->context, ASTRA_SINOGRAM, astra_geometry_shape(seen), &self->seen, error));
    return plan_init(&op->plan, op->geometry, &op->grid, MODEL_JOSEPH, error);
}

astra_status operator_create_shared(astra_context *context, const astra_geometry *geometry,
                                    const astra_grid *grid, int rank, int size,
                                    operator_maker *make, void *user, astra_operator **op,
                                    astra_error *error) {
    team_share own;
    TRY(team_share_of(geometry, grid, rank, size, &own, error));
    OWNED(astra_geometry_destroy) astra_geometry *rows = NULL;
    TRY(window_of(geometry, own.rows, &rows, error));
    const astra_grid slab = grid_part(grid, own.slices, (astra_range){0, grid->ny});
    TRY(operator_new(context, rows, &slab, NULL, op, error));
    const shared model = {
        {ASTRA_KERNEL_AUTO, forward, back, round_volume, destroy}, context, rank, size};
    return operator_keep_if(shared_init(*op, geometry, grid, model, make, user, error), op);
}
