/* The sample's outline, as what no view shows to be air. */
#include "core/core.h"
#include "recon/support_steps.h"

#include <astra_c/solver.h>

/* A voxel is air only if this many views say so, and this share of them, as one may be wrong. */
static const double FEWEST_VIEWS = 1.5, LEAST_SHARE = 0.02;

/* A voxel that is partly matter must not be reached by a ray of air. */
static int margin_for(double voxel, double pixel) {
    return 2 + (int)ceil(1.5 * voxel / pixel);
}

astra_status astra_find_support(astra_operator *op, const astra_array *sinogram,
                                const astra_array *sinogram_mask, float threshold,
                                astra_array *mask, const astra_progress *progress,
                                astra_error *error) {
    TRY(operator_check_pair(op, mask, sinogram, error));
    REQUIRE(!isnan(threshold), error, "the threshold of air must be a number");
    span kept;
    TRY(array_as_operand(sinogram_mask, sinogram, "the sinogram mask", &kept, error));
    OWNED(astra_array_destroy) astra_array *air = NULL;
    TRY(array_create_cold(op->context, ASTRA_SINOGRAM, astra_array_shape(sinogram), &air, error));
    const astra_geometry *g = op->geometry;
    const astra_grid *grid = &op->grid;
    TRY(RUN_STEP_ON(op->context, show_air, astra_array_shape(air), error,
                    {sinogram->span, kept, air->span, threshold,
                     astra_operator_is_stack(op) ? 0 : margin_for(grid->voxel_z, g->pixel_height),
                     margin_for(fmax(grid->voxel_x, grid->voxel_y), g->pixel_width)}));
    TRY(astra_operator_adjoint(op, air, mask, NULL, progress, error));
    const double in_view =
        grid->voxel_x * grid->voxel_y * grid->voxel_z / (g->pixel_width * g->pixel_height);
    TRY(RUN_STEP_ON(
        op->context, carve, astra_array_shape(mask), error,
        {mask->span, (float)(in_view * fmax(FEWEST_VIEWS, LEAST_SHARE * (double)g->views))}));
    return astra_context_synchronize(op->context, error);
}
