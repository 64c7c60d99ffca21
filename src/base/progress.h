/* Reporting progress from nested stages of work. */
#pragma once

#include "base/error.h"

ASTRA_BEGIN_C

typedef struct progress_stage {
    astra_progress inner;
    const astra_progress *outer;
    double from, to;
} progress_stage;

const astra_progress *progress_stage_init(progress_stage *stage, const astra_progress *outer,
                                          double from, double to);

/* A progress whose 0 to 1 is `outer`'s `from` to `to`; NULL where nobody listens. It lives until
 * the end of the enclosing block. The second is for one of `count` equal steps. */
#define PROGRESS_BETWEEN(outer, from, to) progress_stage_init(&(progress_stage){0}, outer, from, to)
#define PROGRESS_OF_STEP(outer, step, count)                                                       \
    PROGRESS_BETWEEN(outer, (double)(step) / (double)(count),                                      \
                     (double)((step) + 1) / (double)(count))

/* ASTRA_CANCELLED if the caller wants to stop. */
astra_status progress_report(const astra_progress *progress, double fraction, astra_error *error);

/* The last report of work that is whole, and so too late to cancel. */
static inline astra_status progress_finish(const astra_progress *progress) {
    (void)progress_report(progress, 1, NULL);
    return ASTRA_OK;
}

ASTRA_END_C
