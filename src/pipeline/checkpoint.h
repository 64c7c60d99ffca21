/* What a run has finished, as its work folder keeps it; docs/files.md describes the files. */
#ifndef PIPELINE_CHECKPOINT_H
#define PIPELINE_CHECKPOINT_H

#include "base/curve.h"
#include "core/ring.h"
#include "io/sink.h"
#include "pipeline/problem.h"

#include <astra_c/solver.h>

/* The sums over some slabs. */
typedef struct tally {
    scan_repairs repairs;
    int64_t too_low, too_high; /* voxels, for the output's range */
    /* |b|^2, and |b - A x|^2 after each iteration */
    double data_squared, *residuals_squared;
    int64_t longest_run, slabs_short_of_tolerance; /* the first in iterations */
} tally;

typedef struct checkpoint {
    char *identity; /* NULL if there is no checkpoint */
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

/* identity.c: lines of NAME=VALUE, to be freed, for all that a result depends on but its cuts. */
astra_status identity_of(const problem *job, const char *output, uint64_t input,
                         astra_kernel kernel, char **identity, astra_error *error);

/* Contents cannot change without the time of last status change, so work in hand goes by that.
 * Finished work must outlast a chmod or a new link, so it goes by the size and the last write. */
typedef struct file_stamps {
    uint64_t any_change, writes;
} file_stamps;

/* They change when any of a scan's files does. */
astra_status identity_of_files(const scan_file *file, file_stamps *stamps, astra_error *error);

/* Adds the writes of a file, or FILE::PATH. Any other text adds nothing. */
astra_status identity_of_source(const char *source, uint64_t *stamp, astra_error *error);

/* Such lines for settings as they were asked for, on any device, and `more` of them. */
astra_status identity_of_request(const astra_settings *settings, uint64_t input, const char *more,
                                 char **identity, astra_error *error);

/* Some settings only change where or how fast it is made. */
bool changes_result(const astra_option *option);

#define KERNEL_NAME "the device's kernel"

/* What differs first, such as "--filter"; or "". The kernel comes last. */
void identity_compare(const char *before, const char *now, char *change, size_t size);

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
