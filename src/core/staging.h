/* Moves arrays between a device and the host in small pieces. Each thread has a slot of pinned
 * memory and a stream of its own, so some pieces cross the bus while others are read or written,
 * and none of it waits for the kernels of other contexts.
 *
 * Pinning takes 0.3 s a GiB, so nothing larger is pinned. */
#pragma once

#include "core/core.h"

/* Small enough to stay in a core's cache, and to be pinned in a millisecond. */
enum { SLOT_BYTES = 2 << 20 };

enum { MOST_IO_THREADS = 32 };

typedef struct staging_buffers {
    astra_context *context;
    int threads;
    char *slots;
} staging_buffers;

astra_status staging_open(staging_buffers *made, astra_context *context, int threads,
                          astra_error *error);

/* A zeroed one is fine. */
void staging_close(staging_buffers *self);

/* Some whole lines of one slice, without padding. A handler may change the values. */
typedef struct staging_piece {
    int64_t slice;
    astra_range lines;
    float *values;
} staging_piece;

/* `handle` runs on several threads at once. */
typedef struct staging_job {
    astra_status (*handle)(void *user, staging_piece piece, astra_error *error);
    void *user;
    /* In a piece; 0 is as many as a slot holds. With more, each thread allocates room for them. */
    int64_t lines;
    int most_threads; /* 0 is all; one takes the pieces in order */
    /* One thread takes the same lines of so many slices in a row, less those `skipped` before the
     * first; 0 is 1. */
    int64_t slices_together, skipped;
} staging_job;

static inline int64_t lines_in_slot(int64_t columns) {
    return max64(SLOT_BYTES / (columns * (int64_t)sizeof(float)), 1);
}

/* Both wait for the context's queue, and block. Going up, the handler fills each piece. */
astra_status staging_download(const staging_buffers *self, const astra_array *from, staging_job job,
                              const astra_progress *progress, astra_error *error);
astra_status staging_upload(const staging_buffers *self, astra_array *to, staging_job job,
                            const astra_progress *progress, astra_error *error);
