/* Rays cross matter outside the volume that was asked for. A solver piles that onto the volume's
 * faces unless it has room for it, and FDK loses the rays that pass the detector's top and bottom.
 */
#pragma once

#include "problem/box.h"

struct recon_problem;

typedef struct extension {
    int64_t before[3], after[3]; /* voxels in x, y and z, which are solved for and not written */
    astra_range rows;            /* that the run may use; FDK's may lie beyond the detector */
} extension;

/* What the scan check shows a need for; nothing before it. It does not heed --no-extend-volume. */
astra_status extension_needed(const struct recon_problem *problem, extension *needed,
                              astra_error *error);

static inline extension extension_none(const astra_geometry *geometry) {
    return (extension){.rows = {0, geometry->rows}};
}

static inline bool extension_adds_voxels(const extension *self) {
    return self->before[0] + self->before[1] + self->before[2] + self->after[0] + self->after[1] +
               self->after[2] >
           0;
}

static inline bool extension_repeats_rows(const extension *self, const astra_geometry *geometry) {
    return count_of(self->rows) > geometry->rows;
}

voxel_box box_extended(const voxel_box *asked, const extension *by);

/* Refuses slices that a flag has put where no ray goes, unless the sample is known to end before
 * them. They would be written as air. */
astra_status problem_check_seen(const struct recon_problem *problem, astra_error *error);
