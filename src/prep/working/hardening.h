/* What the fit of the curve shares with its correction. */
#pragma once

#include "prep/correction/correction.h"
#include "prep/working/hardening_steps.h"

#include <float.h>

static inline hardening_step hardening_step_of(const hardening_curve *curve) {
    hardening_step step;
    memset(&step, 0, sizeof step);
    for (int k = 0; k < ASTRA_MOST_NUMBERS; ++k)
        step.factors[k] = (float)curve->factors[k];
    step.scatter = (float)curve->scatter;
    step.limit = (float)fmin(curve->limit, FLT_MAX);
    return step;
}
