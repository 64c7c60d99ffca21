/* What is to be reconstructed, with every choice settled, and how it is cut up. */
#ifndef PIPELINE_PROBLEM_H
#define PIPELINE_PROBLEM_H

#include "pipeline/box.h"
#include "pipeline/feed.h"

/* Lanes share it, and only read it. */
typedef struct problem {
    const astra_settings *settings;
    feed source; /* with no context: the model for each lane's own */
    astra_geometry *geometry;
    box box;
} problem;

/* A stack has only slabs. The last bits of other results depend on all three. */
typedef struct slab_cuts {
    int64_t slices;     /* in a slab */
    int64_t band_rows;  /* FDK adds up a slab from this many rows at a time */
    int64_t tile_bytes; /* above 0, the arrays stay on the host, for a tiled operator */
} slab_cuts;

static inline bool problem_is_fbp(const problem *self) {
    return self->settings->algorithm == ASTRA_ALGORITHM_FBP;
}

/* Coupled slices iterate all at once, whichever of them were asked for. */
static inline bool problem_is_one_slab(const problem *self) {
    return !self->box.is_stack && !problem_is_fbp(self);
}

static inline astra_range problem_slices(const problem *self) {
    return problem_is_one_slab(self) ? (astra_range){0, self->box.grid.nz} : self->box.slices;
}

/* Whether a slice has the same bits in any slab. */
bool problem_ignores_cuts(const problem *self);

/* Those of the detector that see these slices; at least one. */
astra_status problem_rows(const problem *self, astra_range slices, astra_range *rows,
                          astra_error *error);

/* Some slices and rows as a problem of their own. Destroy the geometry after a success. */
astra_status problem_part(const problem *self, astra_range slices, astra_range rows,
                          astra_geometry **geometry, astra_grid *grid, astra_error *error);

astra_operator_options problem_options(const problem *self);

#endif
