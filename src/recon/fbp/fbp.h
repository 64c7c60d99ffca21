#pragma once

#include "backend/kernels.h"
#include "geometry/geometry.h"

#include <astra_c/fbp.h>

DEFINE_OWNED(astra_fbp_destroy, astra_fbp *)

/* The pixels that FBP keeps of its filtered views, for a resolved grid. */
astra_status fbp_filtered_window(const astra_geometry *geometry, const astra_grid *grid,
                                 detector_window *wide, astra_error *error);

/* At most what it allocates beside its tables, with such filtered views and one layer to a voxel.
 */
double fbp_bytes(const kernel_task *task, astra_shape volume, astra_shape filtered);

/* Has a device prepare the FFTs that FBP of this grid would use. */
astra_status fbp_warm_up(astra_context *context, const astra_geometry *geometry,
                         const astra_grid *grid, astra_error *error);

/* astra_operator_adjoint, which also averages over the height of voxels that span several rows. For
 * those it has a second operator at a time. */
astra_status fbp_backproject(astra_operator *back, const astra_array *filtered, astra_array *volume,
                             const astra_store *store, const astra_progress *progress,
                             astra_error *error);
int fbp_count_layers(const astra_geometry *geometry, const astra_grid *grid);

/* An equal share of a sinogram's rows, which were measured in only some of its columns. */
typedef struct fbp_variant {
    astra_range columns;
    astra_filter filter;
} fbp_variant;

/* FBP with the geometry, the grid and the options of `like`. Each variant is weighted and filtered
 * as if its detector had just those columns, and then all share one backprojection. */
astra_status fbp_run_variants(const astra_operator *like, const fbp_variant *variants, int count,
                              const astra_array *sinogram, astra_array *volume,
                              const astra_store *store, const astra_progress *progress,
                              astra_error *error);

/* As astra_fbp_create, on the same context, but it keeps what it can. After a failure, only destroy
 * it. */
astra_status fbp_refit(astra_fbp *fbp, astra_context *context, const astra_geometry *geometry,
                       const astra_grid *grid, astra_filter filter,
                       const astra_operator_options *options, astra_error *error);
