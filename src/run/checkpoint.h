/* What a run has finished, as its work folder keeps it; work_folder.h describes the files. */
#pragma once

#include "base/math/curve.h"
#include "run/worker/worker.h"

#include <astra_c/solver.h>

typedef struct checkpoint {
    char *identity;   /* NULL if there is no checkpoint */
    bool is_outdated; /* it comes from a release that had other defaults */
    slab_cuts cuts;
    double output_range[2];
    sink_mark written;
    int64_t placing_stamp; /* above 0 once the files are whole, and may have begun to move */
    int64_t iterations;
    double regularization; /* if anything was chosen */
    astra_curve regularization_curve, iterations_curve;
    tally sums;
} checkpoint;

static inline bool checkpoint_has_choices(const checkpoint *self) {
    return self->regularization_curve.count + self->iterations_curve.count > 0;
}

/* One that is missing or damaged has no identity. Even after a failure, release it. */
astra_status checkpoint_read(const char *folder, checkpoint *found, astra_error *error);

/* It replaces the last in one step. `output` is for messages. */
astra_status checkpoint_write(const checkpoint *self, const char *folder, const char *output,
                              astra_error *error);
void checkpoint_release(checkpoint *self);

void checkpoint_add(checkpoint *self, const tally *slab);
