#include "core/staging.h"

#include "base/threads.h"

#include <stdlib.h>

astra_status staging_open(staging_buffers *made, astra_context *context, int threads,
                          astra_error *error) {
    *made = (staging_buffers){context, threads};
    void *slots = NULL;
    TRY(context->device->backend->allocate_pinned(context->device, (int64_t)threads * SLOT_BYTES,
                                                  &slots, error));
    made->slots = slots;
    return ASTRA_OK;
}

void staging_close(staging_buffers *self) {
    if (self->slots)
        self->context->device->backend->release_pinned(self->context->device, self->slots);
    *self = (staging_buffers){0};
}

typedef struct passage {
    device *device;
    span array;
    staging_job job;
    bool is_upward;
    char *slots;
    int64_t slot_bytes, pieces_in_slice;
} passage;

static astra_status move_piece(const passage *p, int64_t slice, int64_t first, int thread,
                               astra_error *error) {
    const int64_t lines = min64(p->job.lines, p->array.lines - first),
                  line_bytes = p->array.columns * (int64_t)sizeof(float);
    const staging_piece piece = {
        slice, {first, first + lines}, (float *)(p->slots + thread * p->slot_bytes)};
    const pitched host = {piece.values, line_bytes},
                  far = {span_at(&p->array, piece.slice, first, 0),
                         p->array.line_stride * (int64_t)sizeof(float)};
    const backend *table = p->device->backend;
    if (!p->is_upward)
        TRY(table->transfer(p->device, host, far, (astra_shape){1, lines, line_bytes}, error));
    TRY(p->job.handle(p->job.user, piece, error));
    return p->is_upward
               ? table->transfer(p->device, far, host, (astra_shape){1, lines, line_bytes}, error)
               : ASTRA_OK;
}

static astra_status move_pieces(const void *data, int64_t index, int thread, astra_error *error) {
    const passage *p = data;
    const int64_t together = p->job.slices_together,
                  first = index / p->pieces_in_slice * together - p->job.skipped;
    for (int64_t slice = max64(first, 0); slice < min64(first + together, p->array.slices); ++slice)
        TRY(move_piece(p, slice, index % p->pieces_in_slice * p->job.lines, thread, error));
    return ASTRA_OK;
}

static astra_status move_array(const staging_buffers *self, span array, staging_job job,
                               bool is_upward, const astra_progress *progress, astra_error *error) {
    TRY(astra_context_synchronize(self->context, error));
    job.lines = min64(job.lines ? job.lines : lines_in_slot(array.columns), array.lines);
    job.slices_together = max64(job.slices_together, 1);
    const int64_t bytes = job.lines * array.columns * (int64_t)sizeof(float);
    passage p = {self->context->device,
                 array,
                 job,
                 is_upward,
                 self->slots,
                 max64(bytes, SLOT_BYTES),
                 ceil_div(array.lines, job.lines)};
    const int threads =
        job.most_threads ? (int)min64(job.most_threads, self->threads) : self->threads;
    if (bytes > SLOT_BYTES && !(p.slots = host_reserve(bytes * threads, error)))
        return ASTRA_OUT_OF_MEMORY;
    const astra_status status = tasks_run(
        threads, ceil_div(job.skipped + array.slices, job.slices_together) * p.pieces_in_slice,
        move_pieces, &p, progress, error);
    if (p.slots != self->slots)
        free(p.slots);
    return status;
}

astra_status staging_download(const staging_buffers *self, const astra_array *from, staging_job job,
                              const astra_progress *progress, astra_error *error) {
    return move_array(self, from->span, job, false, progress, error);
}

astra_status staging_upload(const staging_buffers *self, astra_array *to, staging_job job,
                            const astra_progress *progress, astra_error *error) {
    return move_array(self, to->span, job, true, progress, error);
}
