#include "base/heartbeat.h"

#include "base/clock.h"

static const double INTERVAL = 0.02; /* seconds */

static bool report(void *user, double fraction) {
    heartbeat *self = user;
    self->fraction = fraction;
    if (progress_report(self->outer, fraction, NULL) != ASTRA_OK)
        self->is_cancelled = true;
    self->due = clock_now() + INTERVAL; /* from now, or a slow listener would get all the time */
    return !self->is_cancelled;
}

const astra_progress *heartbeat_start(heartbeat *self, const astra_progress *outer) {
    const bool is_heard = outer && outer->report;
    *self = (heartbeat){{report, self}, is_heard ? outer : NULL, pthread_self()};
    return is_heard ? &self->inner : NULL;
}

bool heartbeat_goes_on(heartbeat *self) {
    if (!self || !self->outer)
        return true;
    if (self->is_cancelled)
        return false;
    return !pthread_equal(self->thread, pthread_self()) || clock_now() < self->due ||
           report(self, self->fraction);
}

astra_status heartbeat_check(heartbeat *self, astra_error *error) {
    return heartbeat_goes_on(self) ? ASTRA_OK : FAIL(error, ASTRA_CANCELLED, "cancelled");
}
