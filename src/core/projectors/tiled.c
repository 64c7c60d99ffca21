/* An operator whose arrays are on the host, and whose work is done on devices too small for them.
 * Workers take tiles in any order, but each tile is summed in one, so results repeat. */
#include "core/projectors/tiled.h"

#include "base/threads.h"

#include <stdlib.h>

typedef struct tiled {
    projector base;
    const astra_geometry *geometry; /* the operator's */
    astra_grid grid;
    astra_operator_options options;
    tile_terms terms;
    int threads, count;
    staging_buffers *workers; /* each with a context of its own */
    bool borrows;             /* those */
} tiled;

/* Some lines of some slices, of a volume or a sinogram. */
typedef struct block {
    astra_range slices, lines;
} block;

typedef struct pass {
    const tiled *self;
    bool forward;
    span in;
    const span_store *store;
    int64_t first_slice; /* that the store begins at */
    astra_shape tile;
    atomic_llong next;
} pass;

/* Some of the views, borrowing their vectors. */
static astra_geometry some_views(const astra_geometry *all, astra_range views) {
    astra_geometry some = *all;
    some.views = count_of(views);
    some.vectors += views.first;
    some.planar = false; /* or a part might pass for a stack */
    return some;
}

static astra_status rows_seeing(const tiled *self, block voxels, astra_range views,
                                astra_range *rows, astra_error *error) {
    const astra_geometry some = some_views(self->geometry, views);
    const astra_grid grid = grid_part(&self->grid, voxels.slices, voxels.lines);
    detector_window shadow = {0};
    TRY(grid_shadow(&some, &grid, &shadow, error));
    const int64_t reach = self->terms.is_warped ? WARP_REACH : 0;
    *rows = (astra_range){shadow.first_row - reach, shadow.first_row + shadow.rows + reach};
    return ASTRA_OK;
}

/* Drops, from one end of a block, as many slices as the rays all miss. */
static astra_status trim_unseen(const tiled *self, block rays, bool from_top, block *voxels,
                                astra_error *error) {
    const astra_range all = voxels->slices;
    int64_t missed = 0;
    for (int64_t met = count_of(all) + 1; missed + 1 < met;) {
        const int64_t count = (missed + met) / 2, first = from_top ? all.end - count : all.first;
        astra_range rows;
        TRY(rows_seeing(self, (block){{first, first + count}, voxels->lines}, rays.lines, &rows,
                        error));
        *(count_of(overlap_of(rows, rays.slices)) > 0 ? &met : &missed) = count;
    }
    voxels->slices = from_top ? (astra_range){all.first, all.end - missed}
                              : (astra_range){all.first + missed, all.end};
    return ASTRA_OK;
}

/* Narrows a block of the input to the slices that a tile sees, which may be none. */
static astra_status keep_seen(const pass *job, block tile, block *in, astra_error *error) {
    if (job->forward) {
        TRY(trim_unseen(job->self, tile, false, in, error));
        return trim_unseen(job->self, tile, true, in, error);
    }
    astra_range rows;
    TRY(rows_seeing(job->self, tile, in->lines, &rows, error));
    in->slices = overlap_of(in->slices, rows);
    return ASTRA_OK;
}

static astra_status create_part(const tiled *self, astra_context *context, block voxels, block rays,
                                projector_use use, astra_operator **op, astra_error *error) {
    const astra_geometry some = some_views(self->geometry, rays.lines);
    const astra_grid grid = grid_part(&self->grid, voxels.slices, voxels.lines);
    OWNED(astra_geometry_destroy) astra_geometry *seen = NULL;
    TRY(geometry_window(
        &some, (detector_window){rays.slices.first, count_of(rays.slices), 0, some.columns}, &seen,
        error));
    return operator_create(context, seen, &grid, &self->options, MODEL_JOSEPH, use, op, error);
}

typedef struct placed {
    const pass *job;
    block at;
} placed;

static astra_status take_input(void *user, staging_piece piece, astra_error *error) {
    const placed *p = user;
    const span *in = &p->job->in;
    for (int64_t line = piece.lines.first; line < piece.lines.end; ++line)
        memcpy(piece.values + (line - piece.lines.first) * in->columns,
               span_at(in, p->at.slices.first + piece.slice, p->at.lines.first + line, 0),
               sizeof(float) * (size_t)in->columns);
    return ASTRA_OK;
}

static astra_status store_output(void *user, staging_piece piece, astra_error *error) {
    const placed *p = user;
    const span_store store = *p->job->store;
    for (int64_t line = piece.lines.first; line < piece.lines.end; ++line)
        for (int64_t c = 0; c < store.out.columns; ++c)
            store_put(&store, p->at.slices.first - p->job->first_slice + piece.slice,
                      p->at.lines.first + line, c, *piece.values++);
    return ASTRA_OK;
}

static astra_status create_block(const staging_buffers *worker, bool of_rays, block at,
                                 int64_t columns, astra_array **array, astra_error *error) {
    return array_reserve(worker->context, of_rays ? ASTRA_SINOGRAM : ASTRA_VOLUME,
                         (astra_shape){count_of(at.slices), count_of(at.lines), columns}, array,
                         error);
}

/* Even the smallest kernel waits for the other worker's to end, so the upload comes before any. */
static astra_status add_piece(const pass *job, const staging_buffers *worker, block tile,
                              block piece, astra_array *sums, bool is_first,
                              const astra_progress *progress, astra_error *error) {
    const bool forward = job->forward;
    OWNED(astra_array_destroy) astra_array *in = NULL;
    OWNED(astra_operator_destroy) astra_operator *op = NULL;
    astra_store add = astra_store_defaults();
    add.addend = is_first ? NULL : sums;
    TRY(create_block(worker, !forward, piece, job->in.columns, &in, error));
    TRY(staging_upload(worker, in, (staging_job){take_input, &(placed){job, piece}}, NULL, error));
    TRY(create_part(job->self, worker->context, forward ? piece : tile, forward ? tile : piece,
                    forward ? USE_FORWARD : USE_BACK, &op, error));
    return (forward ? astra_operator_forward : astra_operator_adjoint)(op, in, sums, &add, progress,
                                                                       error);
}

static int64_t count_blocks(block all, astra_shape each) {
    return ceil_div(count_of(all.slices), each.slices) * ceil_div(count_of(all.lines), each.lines);
}

static block block_at(block all, astra_shape each, int64_t index) {
    const int64_t across = ceil_div(count_of(all.lines), each.lines),
                  slice = all.slices.first + index / across * each.slices,
                  line = all.lines.first + index % across * each.lines;
    return (block){{slice, min64(slice + each.slices, all.slices.end)},
                   {line, min64(line + each.lines, all.lines.end)}};
}

static astra_status sum_tile(const pass *job, const staging_buffers *worker, block tile,
                             astra_array *sums, const astra_progress *progress,
                             astra_error *error) {
    block seen = {{0, job->in.slices}, {0, job->in.lines}};
    TRY(keep_seen(job, tile, &seen, error));
    const astra_shape each =
        piece_shape(&job->self->terms, job->forward, max64(count_of(seen.slices), 1));
    bool is_empty = true;
    for (int64_t i = 0, count = count_blocks(seen, each); i < count; ++i) {
        block piece = block_at(seen, each, i);
        TRY(keep_seen(job, tile, &piece, error));
        if (count_of(piece.slices) == 0)
            continue;
        TRY(add_piece(job, worker, tile, piece, sums, is_empty,
                      PROGRESS_OF_STEP(progress, i, count), error));
        is_empty = false;
    }
    if (is_empty)
        TRY((job->forward ? astra_process_sino : astra_process_vol)(ASTRA_OP_SET_SCALAR, sums, NULL,
                                                                    NULL, 0, error));
    return staging_download(worker, sums, (staging_job){store_output, &(placed){job, tile}}, NULL,
                            error);
}

static astra_status take_tiles(void *data, int member, const astra_progress *progress,
                               astra_error *error) {
    pass *job = data;
    const staging_buffers *worker = &job->self->workers[member];
    const span out = job->store->out;
    const block all = {{job->first_slice, job->first_slice + out.slices}, {0, out.lines}};
    const int64_t count = count_blocks(all, job->tile);
    for (int64_t done = 0, index; (index = job->next++) < count; ++done) {
        const block tile = block_at(all, job->tile, index);
        OWNED(astra_array_destroy) astra_array *sums = NULL;
        TRY(create_block(worker, job->forward, tile, out.columns, &sums, error));
        TRY(sum_tile(job, worker, tile, sums, PROGRESS_OF_STEP(progress, done, count), error));
    }
    return ASTRA_OK;
}

static astra_status run_pass(const tiled *self, bool forward, span in, int64_t first,
                             const span_store *store, const astra_progress *progress,
                             astra_error *error) {
    pass job = {self, forward, in, store, first, tile_shape(&self->terms, forward)};
    return threads_run(self->count, take_tiles, &job, progress, error);
}

static astra_status project(projector *base, span volume, const span_store *store,
                            const astra_progress *progress, astra_error *error) {
    return run_pass((tiled *)base, true, volume, 0, store, progress, error);
}

static astra_status project_back(projector *base, span sinogram, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    return run_pass((tiled *)base, false, sinogram, 0, store, progress, error);
}

static astra_status project_slab_back(projector *base, span sinogram, int64_t first,
                                      const span_store *store, const astra_progress *progress,
                                      astra_error *error) {
    return run_pass((tiled *)base, false, sinogram, first, store, progress, error);
}

/* fp16 keeps the top 11 bits of a value, whichever power of two a piece is scaled by. */
static astra_status round_to_half(projector *base, span volume, astra_error *error) {
    enum { LAST_KEPT = 1 << 13 };
#pragma omp parallel for collapse(2) num_threads(((tiled *)base)->threads)
    for (int64_t slice = 0; slice < volume.slices; ++slice)
        for (int64_t line = 0; line < volume.lines; ++line) {
            float *values = span_at(&volume, slice, line, 0);
            for (int64_t c = 0, columns = volume.columns; c < columns; ++c) {
                uint32_t bits = 0;
                memcpy(&bits, &values[c], sizeof bits);
                bits = isnan(values[c]) ? bits : (bits + LAST_KEPT / 2) & -(uint32_t)LAST_KEPT;
                memcpy(&values[c], &bits, sizeof bits);
            }
        }
    return ASTRA_OK;
}

static void tiled_destroy(projector *base) {
    tiled *self = (tiled *)base;
    for (int i = 0; i < self->count && !self->borrows; ++i) {
        astra_context *context = self->workers[i].context;
        staging_close(&self->workers[i]);
        astra_context_destroy(context);
    }
    if (!self->borrows)
        free(self->workers);
    free(self);
}

static astra_status hire(tiled *self, const astra_tiling *tiling, astra_error *error) {
    ALLOCATE(self->workers, (int64_t)tiling->count * WORKERS_ON_DEVICE, error);
    while (self->count < tiling->count * WORKERS_ON_DEVICE) {
        astra_context *context = NULL;
        TRY(astra_context_create(&tiling->devices[self->count % tiling->count], &context, error));
        TRY(staging_open(&self->workers[self->count++], context, context->threads, error));
        device *dev = context->device;
        if (dev->backend->set_aside)
            TRY(dev->backend->set_aside(dev, tile_plain_bytes(&self->terms), error));
    }
    return ASTRA_OK;
}

/* One line of one view shows which kernel the workers take, or why they cannot. */
static astra_status ask_kernel(tiled *self, astra_error *error) {
    const block voxels = {{0, self->grid.nz}, {0, 1}}, rays = {{0, self->geometry->rows}, {0, 1}};
    astra_operator *op = NULL;
    TRY(create_part(self, self->workers->context, voxels, rays, USE_BACK, &op, error));
    self->base.kernel = astra_operator_kernel(op);
    const bool reads_halves =
        self->base.kernel == ASTRA_KERNEL_FP16 ||
        (self->terms.is_warped && self->options.precision == ASTRA_PRECISION_MIXED &&
         astra_context_device(self->workers->context) == ASTRA_DEVICE_CUDA);
    self->base.round = reads_halves ? round_to_half : NULL;
    astra_operator_destroy(op);
    return ASTRA_OK;
}

static astra_status init_subset(astra_operator *op, const astra_operator *whole,
                                const int64_t *views, astra_error *error) {
    tiled *self = NULL;
    DUPLICATE(self, (const tiled *)whole->projector, 1, error);
    op->projector = &self->base;
    self->borrows = true;
    self->geometry = op->geometry;
    self->terms.sinogram.lines = op->geometry->views;
    return plan_init(&op->plan, op->geometry, &op->grid, MODEL_JOSEPH, error);
}

static astra_status tiled_init(astra_operator *op, const astra_tiling *tiling, astra_error *error) {
    const astra_geometry *geometry = op->geometry;
    tiled *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (tiled){{.forward = project,
                     .back = project_back,
                     .destroy = tiled_destroy,
                     .back_slab = project_slab_back},
                    geometry,
                    op->grid,
                    op->options,
                    .threads = op->context->threads};
    op->projector = &self->base;
    op->init_subset = init_subset;
    self->options.total_slices = geometry->rows;
    if (op->options.projector == ASTRA_PROJECTOR_FOURIER ||
        op->options.kernel == ASTRA_KERNEL_FOURIER)
        return FAIL(error, ASTRA_UNSUPPORTED,
                    "the Fourier projector needs all of the coupled slices on one device");
    REQUIRE(!grid_is_stack(geometry, &self->grid), error,
            "a stack is not tiled: its slices are independent, so project a few at a time");
    TRY(plan_init(&op->plan, geometry, &self->grid, MODEL_JOSEPH, error));
    TRY(tile_terms_of(geometry, &self->grid, &op->options, &self->terms, error));
    self->options.projector = op->options.projector =
        self->terms.is_warped ? ASTRA_PROJECTOR_WARP : ASTRA_PROJECTOR_DIRECT;
    self->terms.bytes = tiling->bytes;
    if (tiling->bytes < tile_least_bytes(&self->terms))
        return FAIL(error, ASTRA_OUT_OF_MEMORY,
                    "even the thinnest tiles need %" PRId64 " bytes on each device, not %" PRId64,
                    tile_least_bytes(&self->terms), tiling->bytes);
    CHECK_ROOM(tiling, astra_tiling, error);
    self->base.slab_slices = tile_slab_slices(&self->terms, tiling->count);
    TRY(hire(self, tiling, error));
    return ask_kernel(self, error);
}

astra_status astra_operator_create_tiled(astra_context *host, const astra_geometry *geometry,
                                         const astra_grid *grid,
                                         const astra_operator_options *options,
                                         const astra_tiling *tiling, astra_operator **op,
                                         astra_error *error) {
    REQUIRE(!geometry || geometry->curve.radius == 0, error,
            "a tiled operator needs a flat detector");
    TRY(operator_new(host, geometry, grid, options, op, error));
    astra_status status = ASTRA_BAD_INPUT;
    if (astra_context_device(host) != ASTRA_DEVICE_CPU)
        error_set(error, status, "a tiled operator's arrays are on the host; give a CPU context");
    else if (!tiling || !tiling->devices || tiling->count < 1 || tiling->count > ASTRA_MOST_CARDS)
        error_set(error, status, "a tiling needs from 1 to %d devices", ASTRA_MOST_CARDS);
    else
        status = tiled_init(*op, tiling, error);
    return operator_keep_if(status, op);
}
