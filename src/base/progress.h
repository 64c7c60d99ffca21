/* Reporting progress from nested stages of work. */
#pragma once

#include "base/error.h"

ASTRA_BEGIN_C

/* A stretch of a caller's progress. It lives on the stack of whoever runs that stage. */
typedef struct progress_stage {
    astra_progress inner;
    const astra_progress *outer;
    double from, to;
} progress_stage;

/* A progress whose 0 to 1 is `outer`'s `from` to `to`; NULL where nobody listens. */
const astra_progress *progress_between(progress_stage *stage, const astra_progress *outer,
                                       double from, double to);

/* progress_between, for one of `count` equal steps. */
static inline const astra_progress *
progress_of_step(progress_stage *stage, const astra_progress *outer, int64_t step, int64_t count) {
    return progress_between(stage, outer, (double)step / (double)count,
                            (double)(step + 1) / (double)count);
}

/* ASTRA_CANCELLED if the caller wants to stop. */
astra_status progress_report(const astra_progress *progress, double fraction, astra_error *error);

/* The last report of work that is whole, and so too late to cancel. */
static inline astra_status progress_finish(const astra_progress *progress) {
    (void)progress_report(progress, 1, NULL);
    return ASTRA_OK;
}

ASTRA_END_C
