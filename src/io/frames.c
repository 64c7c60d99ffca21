#include "io/frames.h"

#include <stdlib.h>

enum { BATCH_FLOATS = 8 << 20 };

astra_status store_check(const frame_store *store, astra_error *error) {
    const int64_t frames = frames_in(store), rows = store->sizes[store->axes.row],
                  columns = store->sizes[store->axes.column];
    REQUIRE_OF(store,
               frames >= 0 && frames <= MOST_FRAMES && min64(rows, columns) >= (frames > 0) &&
                   max64(rows, columns) <= MOST_PIXELS_ACROSS,
               error,
               "has %" PRId64 " frames of %" PRId64 " x %" PRId64
               "; the limits are %d frames, and from 1 to %d pixels a side",
               frames, rows, columns, MOST_FRAMES, MOST_PIXELS_ACROSS);
    return ASTRA_OK;
}

astra_status stack_add(frame_stack *stack, frame_ref one, astra_error *error) {
    REQUIRE_OF(one.store, stack->count < MOST_FRAMES, error,
               "takes the scan past the limit of %d frames", MOST_FRAMES);
    MAKE_ROOM(stack->frames, stack->count, stack->capacity, error);
    stack->frames[stack->count++] = one;
    return ASTRA_OK;
}

astra_status stack_add_all(frame_stack *stack, frame_store *store, int64_t time,
                           astra_error *error) {
    TRY(store_check(store, error));
    for (int64_t index = 0; index < frames_in(store); ++index)
        TRY(stack_add(stack, (frame_ref){store, index, time}, error));
    return ASTRA_OK;
}

int64_t remove_marked(void *items, size_t item_size, const bool *marks, int64_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < (size_t)count; ++i)
        if (!marks[i])
            memmove((char *)items + kept++ * item_size, (char *)items + i * item_size, item_size);
    return (int64_t)kept;
}

astra_status stack_mark_unwritten(const frame_stack *stack, bool *marks, astra_error *error) {
    for (int64_t i = 0; i < stack->count;) {
        frame_store *store = stack->frames[i].store;
        bool *unwritten = NULL;
        ALLOCATE(unwritten, frames_in(store), error);
        const astra_status status =
            store->mark_unwritten ? store->mark_unwritten(store, unwritten, error) : ASTRA_OK;
        for (; i < stack->count && stack->frames[i].store == store; ++i)
            marks[i] = unwritten[stack->frames[i].index];
        free(unwritten);
        TRY(status);
    }
    return ASTRA_OK;
}

/* The longest run from `first` on, of up to `most` frames, that is one box of one store. */
static row_choice even_run(const frame_stack *stack, int64_t first, int64_t most) {
    const frame_ref *frames = stack->frames + first;
    row_choice run = {frames->index, 1, 1};
    for (; run.count < min64(most, stack->count - first); ++run.count) {
        const int64_t step = frames[run.count].index - frames[run.count - 1].index;
        if (frames[run.count].store != frames->store || step < 1 ||
            (run.count > 1 && step != run.step))
            break;
        run.step = step;
    }
    return run;
}

/* `out` is the first line of the run, in a sinogram of `lines` lines. */
static astra_status read_run(frame_store *store, row_choice run, row_choice rows,
                             astra_range columns, float *batch, float *out, int64_t lines,
                             astra_error *error) {
    const store_axes axes = store->axes;
    const int64_t width = count_of(columns);
    row_choice box[3] = {{0}};
    box[axes.frame] = run;
    box[axes.row] = rows;
    box[axes.column] = (row_choice){columns.first, width, 1};
    TRY(store->read(store, box, batch, error));
    const int64_t strides[] = {box[1].count * box[2].count, box[2].count, 1};
    const bool is_plain = axes.column == 2 && store->gain == 1 && store->shift == 0;
    for (int64_t i = 0; i < run.count; ++i)
        for (int64_t row = 0; row < rows.count; ++row) {
            const float *from = batch + i * strides[axes.frame] + row * strides[axes.row];
            float *to = out + (row * lines + i) * width;
            if (is_plain)
                memcpy(to, from, sizeof *to * (size_t)width);
            else
                for (int64_t c = 0; c < width; ++c)
                    to[c] = (float)(store->gain * from[c * strides[axes.column]] + store->shift);
        }
    return ASTRA_OK;
}

astra_status stack_read(const frame_stack *stack, row_choice rows, astra_range columns, float *out,
                        const astra_progress *progress, astra_error *error) {
    const int64_t width = count_of(columns),
                  most = min64(stack->count, max64(1, BATCH_FLOATS / (rows.count * width)));
    float *batch = NULL;
    ALLOCATE(batch, most * rows.count * width, error);
    astra_status status = ASTRA_OK;
    for (int64_t first = 0; first < stack->count && status == ASTRA_OK;) {
        const row_choice run = even_run(stack, first, most);
        status = read_run(stack->frames[first].store, run, rows, columns, batch,
                          out + first * width, stack->count, error);
        first += run.count;
        if (status == ASTRA_OK)
            status = progress_report(progress, (double)first / (double)stack->count, error);
    }
    free(batch);
    return status;
}
