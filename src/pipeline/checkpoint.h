/* What a run has finished, as its work folder keeps it; docs/files.md describes the files. */
#ifndef PIPELINE_CHECKPOINT_H
#define PIPELINE_CHECKPOINT_H

#include "base/curve.h"
#include "core/ring.h"
#include "io/sink.h"
#include "pipeline/problem.h"

#include <astra_c/solver.h>

/* How far some voxels go: any of them, and squares of four, which noise and specks do not make. */
typedef struct value_extremes {
    double peaks[2], solid[2]; /* the lowest and the highest; NaN before any voxel */
} value_extremes;

static const value_extremes NO_EXTREMES = {{NAN, NAN}, {NAN, NAN}};

static inline value_extremes extremes_joined(value_extremes a, value_extremes b) {
    return (value_extremes){{fmin(a.peaks[0], b.peaks[0]), fmax(a.peaks[1], b.peaks[1])},
                            {fmin(a.solid[0], b.solid[0]), fmax(a.solid[1], b.solid[1])}};
}

/* The sums over some slabs. */
typedef struct tally {
    scan_repairs repairs;
    int64_t too_low, too_high; /* voxels, for the output's range */
    value_extremes extremes;   /* where that is automatic */
    /* |b|^2, and |b - A x|^2 after each iteration */
    double data_squared, *residuals_squared;
    int64_t longest_run, slabs_short_of_tolerance; /* the first in iterations */
} tally;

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

/* iterate_file.c: a solver's state in one slab. */
typedef struct slab_iterate {
    const char *folder;
    astra_range slices;
    astra_solver *solver;
    const ring *way; /* to the solver's device */
    double *residuals_squared;
} slab_iterate;

astra_status iterate_save(slab_iterate state, const astra_progress *progress, astra_error *error);

/* A new solver goes on from the one that was saved, if there is one of under `most` iterations. */
astra_status iterate_load(slab_iterate state, int64_t most, const astra_progress *progress,
                          astra_error *error);

void iterate_remove(const char *folder, astra_range slices);
bool iterates_exist(const char *folder);

#endif
