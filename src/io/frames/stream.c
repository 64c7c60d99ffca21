#include "io/frames/stream.h"

#include "base/threads.h"

#include <stdlib.h>

enum { BATCH_BYTES = 2 << 20 };

stack_storage stack_storage_of(const frame_stack *stack) {
    stack_storage all = {true, false, 1, 1, 0, BATCH_BYTES};
    const frame_store *last = NULL;
    for (int64_t i = 0; i < stack->count; last = stack->frames[i++].store) {
        const frame_store *s = stack->frames[i].store;
        if (s == last)
            continue;
        all.holds_words &= s->holds_words && s->gain == 1 && s->shift == 0 && s->axes.column == 2;
        all.is_packed |= s->is_packed;
        all.has_rows_last |= s->axes.row == 2;
        all.chunk_frames = max64(all.chunk_frames, min64(s->chunk[s->axes.frame], frames_in(s)));
        all.chunk_rows = max64(all.chunk_rows, min64(s->chunk[s->axes.row], s->sizes[s->axes.row]));
        const sample_type *type = sample_type_named(s->type);
        const int64_t values = size_product(size_product(s->chunk[0], s->chunk[1]), s->chunk[2]);
        if (values > 1)
            all.batch_values = min64(all.batch_values, size_product(values, MOST_CHUNKS_IN_READ));
        if (s->is_packed)
            all.chunk_bytes = max64(all.chunk_bytes, size_product(values, type ? type->bytes : 8));
    }
    /* A part of a chunk that is not packed costs no more than its own bytes. */
    all.chunk_rows = all.is_packed ? all.chunk_rows : 1;
    return all;
}

int64_t stream_thread_bytes(const frame_stack *stack, int64_t columns) {
    const stack_storage s = stack_storage_of(stack);
    const int64_t batch =
        size_product(s.chunk_frames * s.chunk_rows, columns * value_bytes(s.holds_words));
    const bool may_be_turned = !s.holds_words;
    return min64(max64(batch, BATCH_BYTES), INT64_MAX / 16) * (1 + may_be_turned) +
           2 * min64(max64(s.chunk_bytes, BATCH_BYTES / 2), INT64_MAX / 16);
}

typedef struct thread_space {
    read_space reading;
    byte_buffer batch, as_stored;
} thread_space;

/* Each task is one run of frames, in one group of rows. Both lists hold where those start, and
 * then the end of the last. */
typedef struct streaming {
    const frame_stack *stack;
    frame_store *copy; /* to read in place of the frames' own stores */
    row_choice rows;
    astra_range columns;
    const frame_taker *taker;
    int64_t *runs, *groups, run_count, group_count;
    thread_space *spaces;
} streaming;

static frame_ref frame_at(const streaming *job, int64_t i) {
    const frame_ref own = job->stack->frames[i];
    return job->copy ? (frame_ref){job->copy, own.unpacked_index} : own;
}

/* Frames that are evenly spaced in one store, and within one of its stretches of `length`. */
static int64_t run_end(const streaming *job, int64_t first, int64_t length) {
    const frame_ref start = frame_at(job, first);
    int64_t end = first + 1;
    for (int64_t step = 0; end < job->stack->count; ++end) {
        const frame_ref next = frame_at(job, end);
        step = step ? step : next.index - start.index;
        if (next.store != start.store || step < 1 ||
            next.index != start.index + (end - first) * step ||
            next.index / length != start.index / length)
            break;
    }
    return end;
}

static astra_status cut_into_tasks(streaming *job, astra_error *error) {
    const stack_storage s =
        job->copy ? (stack_storage){.chunk_frames = 1, .chunk_rows = 1, .batch_values = BATCH_BYTES}
                  : stack_storage_of(job->stack);
    const row_choice rows = job->rows;
    const int64_t lines =
        min64(BATCH_BYTES / value_bytes(job->taker->takes_words), s.batch_values) /
        count_of(job->columns) / (s.has_rows_last ? rows.step : 1);
    const bool takes_all_rows = s.chunk_frames * rows.count <= lines;
    const int64_t height = takes_all_rows
                               ? INT32_MAX
                               : max64(lines / s.chunk_frames / s.chunk_rows, 1) * s.chunk_rows,
                  length =
                      max64(lines / min64(height, rows.count) / s.chunk_frames, 1) * s.chunk_frames;
    ALLOCATE(job->runs, job->stack->count + 1, error);
    ALLOCATE(job->groups, rows.count + 1, error);
    for (int64_t end = 0; end < job->stack->count;)
        end = job->runs[++job->run_count] = run_end(job, end, length);
    for (int64_t end = 0; end < rows.count;) {
        const int64_t top = round_up(rows.first + end * rows.step + 1, height);
        end = job->groups[++job->group_count] = choice_within(rows, (astra_range){0, top}).end;
    }
    return ASTRA_OK;
}

/* For a store that scales its values, or whose columns are not its last axis. */
static void turn_batch(const frame_store *store, const row_choice box[3], int64_t skip,
                       const float *from, frame_batch *batch) {
    const store_axes axes = store->axes;
    const int64_t strides[] = {box[1].count * box[2].count, box[2].count, skip},
                  width = box[axes.column].count, line_bytes = width * (int64_t)sizeof(float);
    batch->values = (pitched){batch->values.data, line_bytes, line_bytes * count_of(batch->rows)};
    float *to = batch->values.data;
    for (int64_t i = 0; i < box[axes.frame].count; ++i)
        for (int64_t row = 0; row < count_of(batch->rows); ++row) {
            const float *line = from + i * strides[axes.frame] + row * strides[axes.row];
            for (int64_t c = 0; c < width; ++c)
                *to++ = (float)(store->gain * line[c * strides[axes.column]] + store->shift);
        }
}

static astra_status read_batch(const void *data, int64_t task, int thread, astra_error *error) {
    const streaming *job = data;
    const frame_taker *taker = job->taker;
    thread_space *space = &job->spaces[thread];
    const int64_t *run = job->runs + task / job->group_count,
                  *group = job->groups + task % job->group_count;
    frame_batch batch = {{run[0], run[1]}, {group[0], group[1]}, taker->takes_words};
    const frame_ref first = frame_at(job, run[0]);
    frame_store *store = first.store;
    row_choice box[3] = {{0}};
    box[store->axes.frame] =
        (row_choice){first.index, count_of(batch.frames),
                     run[1] > run[0] + 1 ? frame_at(job, run[0] + 1).index - first.index : 1};
    box[store->axes.row] = (row_choice){job->rows.first + group[0] * job->rows.step,
                                        count_of(batch.rows), job->rows.step};
    box[store->axes.column] = (row_choice){job->columns.first, count_of(job->columns), 1};
    /* A store reads its last axis whole, even where that has the rows of transposed frames. */
    const int64_t skip = box[2].step;
    box[2] = (row_choice){box[2].first, (box[2].count - 1) * skip + 1, 1};

    const int64_t size = value_bytes(batch.has_words),
                  pitches[] = {box[1].count * box[2].count * size, box[2].count * size, size},
                  bytes = box[0].count * pitches[0];
    const bool fits_slot = taker->slots && bytes <= taker->slot_bytes,
               is_plain = store->axes.column == 2 && store->gain == 1 && store->shift == 0;
    TRY(buffer_reserve(&space->batch, fits_slot ? 0 : bytes, error));
    TRY(buffer_reserve(&space->as_stored, is_plain ? 0 : bytes, error));
    batch.values =
        (pitched){fits_slot ? taker->slots + thread * taker->slot_bytes : space->batch.data,
                  pitches[store->axes.row], pitches[store->axes.frame]};
    const box_target out = {is_plain ? batch.values.data : space->as_stored.data,
                            batch.has_words,
                            {box[1].count * box[2].count, box[2].count}};
    TRY(store->read(store, box, out, &space->reading, error));
    if (!is_plain)
        turn_batch(store, box, skip, (const float *)out.data, &batch);
    return taker->take(taker->user, &batch, error);
}

static astra_status run_tasks(streaming *job, const astra_progress *progress, astra_error *error) {
    TRY(cut_into_tasks(job, error));
    ALLOCATE(job->spaces, job->taker->threads, error);
    return tasks_run(job->taker->threads, job->run_count * job->group_count, read_batch, job,
                     progress, error);
}

astra_status stack_stream(const frame_stack *stack, row_choice rows, astra_range columns,
                          const frame_taker *taker, const astra_progress *progress,
                          astra_error *error) {
    streaming job = {stack, NULL, rows, columns, taker};
    const unpacked_frames *copy = stack->unpacked;
    if (copy && copy->store && count_of(choice_within(rows, copy->rows)) == rows.count &&
        columns.first >= copy->columns.first && columns.end <= copy->columns.end) {
        job.copy = copy->store;
        job.rows.first -= copy->rows.first;
        job.columns =
            (astra_range){columns.first - copy->columns.first, columns.end - copy->columns.first};
    }
    const astra_status status = run_tasks(&job, progress, error);
    for (int i = 0; i < taker->threads && job.spaces; ++i) {
        read_space_release(&job.spaces[i].reading);
        free(job.spaces[i].batch.data);
        free(job.spaces[i].as_stored.data);
    }
    free(job.spaces);
    free(job.runs);
    free(job.groups);
    return status;
}

static astra_status take_as_sinogram(void *user, const frame_batch *batch, astra_error *error) {
    const span *out = user;
    for (int64_t i = 0; i < count_of(batch->frames); ++i)
        for (int64_t row = 0; row < count_of(batch->rows); ++row)
            memcpy(span_at(out, batch->rows.first + row, batch->frames.first + i, 0),
                   pitched_at(batch->values, i, row), sizeof(float) * (size_t)out->columns);
    return ASTRA_OK;
}

astra_status stack_read(const frame_stack *stack, row_choice rows, astra_range columns, int threads,
                        float *out, const astra_progress *progress, astra_error *error) {
    const int64_t width = count_of(columns);
    span all = {NULL, rows.count, stack->count, width, stack->count * width, width, 1};
    all.data = out;
    return stack_stream(stack, rows, columns,
                        &(frame_taker){take_as_sinogram, &all, false, threads}, progress, error);
}
