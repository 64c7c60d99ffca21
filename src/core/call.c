#include "core/call.h"

astra_status call_begin(blocking_call *self, astra_context *context, const astra_progress *progress,
                        astra_error *error) {
    TRY(progress_report(progress, 0, error));
    *self = (blocking_call){context, .outer_beat = context->device->beat};
    if (heartbeat_start(&self->beat, progress))
        context->device->beat = &self->beat;
    return ASTRA_OK;
}

astra_status call_end(blocking_call *self, astra_status status, astra_error *error) {
    const astra_status waited =
        astra_context_synchronize(self->context, status == ASTRA_OK ? error : NULL);
    self->context->device->beat = self->outer_beat;
    TRY(status);
    TRY(waited);
    return progress_finish(self->beat.outer);
}
