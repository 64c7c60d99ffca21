/* The corrections, as steps that are written once for every device. A step NAME is its arguments,
 * NAME_step, and a function NAME_at that a device calls once for each place of a shape, in any
 * order. No call of one writes what another reads. */
#ifndef BACKEND_STEPS_H
#define BACKEND_STEPS_H

#include "backend/steps_field.h"
#include "backend/steps_frame.h"
#include "backend/steps_phase.h"
#include "backend/steps_ring.h"

// clang-format off
#define FOR_EACH_STEP(X)                                                                           \
    X(white) X(beam) X(logarithm) X(bridge) X(zinger) X(air_level) X(hardening)                    \
    X(reframe) X(extend)                                                                           \
    X(pad_pair) X(damp) X(crop_pair)                                                               \
    X(average) X(bend) X(quirk) X(mend) X(sorted_median)
// clang-format on

typedef enum step_kind {
#define KIND(name) STEP_##name,
    FOR_EACH_STEP(KIND)
#undef KIND
} step_kind;

#endif
