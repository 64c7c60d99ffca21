/* The Voronoi cells of some sites in a density, on its device. */
#pragma once

#include "analysis/steps/voronoi_steps.h"
#include "analysis/workspace.h"

/* Lengths are in the shortest side of a voxel. */
typedef struct cell {
    double mass, energy;
    double moments[3]; /* of the mass about the site; the energy's gradient is -2 times these */
} cell;

typedef struct voronoi {
    workspace *work;
    weigh_cells_step pass;
    spot *sites;
    bricks levels[2]; /* which take turns */
    wide_word *used;
    int64_t finest_edge;
    int64_t *sums; /* on the host */
    double highest;
} voronoi;

/* Refuses a density that is not finite, or has nothing above the threshold. Even after a failure,
 * release it; a zeroed one is fine. */
astra_status voronoi_init(voronoi *self, workspace *work, const voxel_sides *sides, int64_t sites,
                          double threshold);
void voronoi_release(voronoi *self);

/* At least as many distinct voxels as there are sites, where there is density, the luckiest first.
 * Even after a failure, free them. */
astra_status voronoi_draw(voronoi *self, int64_t seed, ticket **drawn, int64_t *count);

/* `labels` may be NULL. */
astra_status voronoi_weigh(voronoi *self, const spot *sites, cell *cells, uint32_t *labels);
