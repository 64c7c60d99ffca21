/* Lets work that knows nothing of the whole hear a cancel, by repeating the last report. */
#pragma once

#include "base/progress.h"

#include <pthread.h>
#include <stdatomic.h>

/* A zeroed one never cancels. */
typedef struct heartbeat {
    astra_progress inner;
    const astra_progress *outer;
    pthread_t thread; /* the only one that may report to it */
    double fraction, due;
    atomic_bool is_cancelled;
} heartbeat;

/* On the caller's thread. Gives the progress to use in place of `outer`, which also remembers a
 * cancel that came too late for the part of the work that heard it. */
const astra_progress *heartbeat_start(heartbeat *self, const astra_progress *outer);

/* From any thread, and cheap enough for each line of an array. `self` may be NULL. */
bool heartbeat_goes_on(heartbeat *self);

/* heartbeat_goes_on, with a cancel as ASTRA_CANCELLED. */
astra_status heartbeat_check(heartbeat *self, astra_error *error);
