/* Reading some rows of a stack of frames, on many threads and in batches that follow its chunks. */
#pragma once

#include "base/span.h"
#include "io/frames/frames.h"

/* What a stack's stores have in common. */
typedef struct stack_storage {
    bool holds_words, is_packed;
    int64_t chunk_frames, chunk_rows; /* the most, of any of them */
    int64_t chunk_bytes;              /* of one that is packed, once unpacked */
    int64_t batch_values;             /* the most that should be read at once */
    bool has_rows_last;               /* among its stored axes */
} stack_storage;

stack_storage stack_storage_of(const frame_stack *stack);

/* Some of the stack's frames, and some of the rows that were asked for. */
typedef struct frame_batch {
    astra_range frames, rows;
    bool has_words;
    pitched values; /* a slice for each frame, and a line for each row */
} frame_batch;

typedef struct frame_taker {
    /* It runs on several threads at once. */
    astra_status (*take)(void *user, const frame_batch *batch, astra_error *error);
    void *user;
    bool takes_words; /* which the stack must hold */
    int threads;
    /* One for each thread, that batches are read into where they fit. It may be NULL. */
    char *slots;
    int64_t slot_bytes;
} frame_taker;

astra_status stack_stream(const frame_stack *stack, row_choice rows, astra_range columns,
                          const frame_taker *taker, const astra_progress *progress,
                          astra_error *error);

/* At most what each thread of stack_stream allocates, beside its slot. */
int64_t stream_thread_bytes(const frame_stack *stack, int64_t columns);

/* Fills `out` as [row][frame][column]. */
astra_status stack_read(const frame_stack *stack, row_choice rows, astra_range columns, int threads,
                        float *out, const astra_progress *progress, astra_error *error);

/* unpack.c */

int64_t unpacked_bytes(const frame_stack *stack, int64_t rows, int64_t columns);

/* Reads these pixels of every frame once, so that later reads of them touch no chunk. They are kept
 * in memory, or if there is a `folder`, in a file there that has no name. */
astra_status stack_unpack(const frame_stack *stack, astra_range rows, astra_range columns,
                          int threads, const char *folder, const astra_progress *progress,
                          astra_error *error);
