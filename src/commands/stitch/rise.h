/* How far a sample rose between two scans in a cone, from the parts of their volumes that both see.
 */
#pragma once

#include "prep/chain.h"

typedef struct volume_match {
    double rise;        /* of the second scan's views over the first's, as a length */
    double correlation; /* of the volumes' slopes along z; 0 where nothing fixes the rise */
    double misfit;      /* of their values, as a share; infinite where they do not overlap */
} volume_match;

/* A small volume of one scan. It starts zeroed. */
typedef struct scan_volume {
    const correction_chain *chain;
    voxel_block block;
    double middle, half_height, source_distance; /* of the view at the axis */
} scan_volume;

astra_status scan_volume_make(scan_volume *made, const correction_chain *chain,
                              const astra_progress *progress, astra_error *error);
void scan_volume_release(scan_volume *self);

/* The best within `doubt` of `expected`, or else that one itself. */
volume_match rise_find(const scan_volume *a, const scan_volume *b, double expected, double doubt);

static inline bool rise_is_sure(volume_match match) {
    return match.correlation > 0.6 && match.misfit < 0.3;
}

/* Finds a sure one again, in voxels as small as the pixels. */
astra_status rise_refine(const scan_volume *a, const scan_volume *b, volume_match *match,
                         const astra_progress *progress, astra_error *error);
