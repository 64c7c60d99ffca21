/* Moves arrays between a device and the host in small pieces. Each thread has a slot of pinned
 * memory and a stream of its own, so some pieces cross the bus while others are read or written,
 * and none of it waits for the kernels of other contexts. */
#ifndef CORE_RING_H
#define CORE_RING_H

#include "core/core.h"

/* Small enough to stay in a core's cache, and to be pinned in a millisecond. */
enum { SLOT_BYTES = 2 << 20 };

typedef struct ring {
    astra_context *context;
    int threads;
    char *slots;
} ring;

astra_status ring_open(ring *made, astra_context *context, int threads, astra_error *error);

/* A zeroed one is fine. */
void ring_close(ring *self);

/* Some whole lines of one slice, without padding. A handler may change the values. */
typedef struct ring_piece {
    int64_t slice;
    astra_range lines;
    float *values;
} ring_piece;

/* `handle` runs on several threads at once. */
typedef struct ring_job {
    astra_status (*handle)(void *user, ring_piece piece, astra_error *error);
    void *user;
    /* In a piece; 0 is as many as a slot holds. With more, each thread allocates room for them. */
    int64_t lines;
    int most_threads; /* 0 is all; one takes the pieces in order */
} ring_job;

static inline int64_t lines_in_slot(int64_t columns) {
    return max64(SLOT_BYTES / (columns * (int64_t)sizeof(float)), 1);
}

/* Both wait for the context's queue, and block. Going up, the handler fills each piece. */
astra_status ring_download(const ring *self, const astra_array *from, ring_job job,
                           const astra_progress *progress, astra_error *error);
astra_status ring_upload(const ring *self, astra_array *to, ring_job job,
                         const astra_progress *progress, astra_error *error);

#endif
