#include "base/progress.h"

#include <math.h>

static bool report_outward(void *user, double fraction) {
    const progress_stage *stage = user;
    const double outer = fmin(stage->from + fraction * (stage->to - stage->from), stage->to);
    return progress_report(stage->outer, outer, NULL) == ASTRA_OK;
}

const astra_progress *progress_stage_init(progress_stage *stage, const astra_progress *outer,
                                          double from, double to) {
    *stage = (progress_stage){{report_outward, stage}, outer, from, to};
    return outer && outer->report ? &stage->inner : NULL;
}

astra_status progress_report(const astra_progress *progress, double fraction, astra_error *error) {
    if (progress && progress->report && !progress->report(progress->user, fraction))
        return FAIL(error, ASTRA_CANCELLED, "cancelled");
    return ASTRA_OK;
}
