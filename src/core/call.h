/* A call that blocks, and whose passes on the CPU hear a cancel through its device's heartbeat. */
#pragma once

#include "base/heartbeat.h"
#include "core/core.h"

typedef struct blocking_call {
    astra_context *context;
    heartbeat beat, *outer_beat; /* the device's, during the call and before */
} blocking_call;

/* It must stay where it is. Only after a success does it need call_end. */
astra_status call_begin(blocking_call *self, astra_context *context, const astra_progress *progress,
                        astra_error *error);

/* What the call should report to, in place of its caller's progress. It may be NULL. */
static inline const astra_progress *call_progress(const blocking_call *self) {
    return self->beat.outer ? &self->beat.inner : NULL;
}

/* Waits for the work, whose memory may then be freed. It passes on a failed `status`. */
astra_status call_end(blocking_call *self, astra_status status, astra_error *error);
