/* A solver's state in one slab, as a work folder keeps it. */
#pragma once

#include "core/staging.h"

#include <astra_c/solver.h>

typedef struct slab_iterate {
    const char *folder;
    astra_range slices;
    astra_solver *solver;
    const staging_buffers *staging; /* to the solver's device */
    double *residuals_squared;
} slab_iterate;

astra_status iterate_save(slab_iterate state, const astra_progress *progress, astra_error *error);

/* A new solver goes on from the one that was saved, if there is one of under `most` iterations. */
astra_status iterate_load(slab_iterate state, int64_t most, const astra_progress *progress,
                          astra_error *error);

void iterate_remove(const char *folder, astra_range slices);
bool iterates_exist(const char *folder);
