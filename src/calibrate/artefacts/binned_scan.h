/* A whole scan after its corrections, in larger pixels and fewer views, and its volume by FBP. It
 * is read in bands of rows, so it needs little more memory than the volume. */
#pragma once

#include "prep/chain.h"
#include "prep/working/metal.h"

/* It starts zeroed, cannot be moved, and needs binned_scan_release even after a failure. */
typedef struct binned_scan {
    open_scan scan;
    correction_chain chain;
    int64_t bin;
    astra_geometry *geometry;
    float *kept; /* all its rows, if it is to be reconstructed again; or NULL */
    bool has_read;
} binned_scan;

/* `whole` is a run's chain on a CPU, which has read nothing yet. */
astra_status binned_scan_open(binned_scan *made, const correction_chain *whole, int64_t bin,
                              astra_error *error);
void binned_scan_release(binned_scan *self);

/* How many of a scan's views it takes. */
int64_t binned_views_of(astra_shape scan, int64_t bin);

/* The box that holds all that the rays of a geometry cross near the axis, in its default voxels. */
astra_grid grid_crossed(const astra_geometry *geometry);

/* Fills the block, whose voxels are the bins. With a model, the parts' shadows are bridged first.
 */
astra_status binned_scan_reconstruct(binned_scan *self, const metal_model *model,
                                     const voxel_block *block, const astra_progress *progress,
                                     astra_error *error);

/* At most what it takes beside the block and `kept`. */
double binned_scan_bytes(const correction_chain *whole, int64_t bin, double voxels);
