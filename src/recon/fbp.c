#include "base/progress.h"
#include "core/core.h"
#include "geometry/angles.h"
#include "recon/ramp.h"

#include <stdlib.h>

/* About the share of the time that filtering takes. */
static const double FILTER_SHARE = 0.2;

struct astra_fbp {
    astra_shape sinogram_shape;
    row_filter *filter;
    astra_array *filtered; /* wider than the detector */
    astra_operator *back;
};

/* The filter spreads a view beyond the detector's ends, and voxels whose shadow leaves the
 * detector need those negative tails to come out as air. So filtered views cover the whole grid's
 * shadow, up to one detector's width past each end. */
static astra_parallel_beam widened(astra_parallel_beam beam, const astra_grid *grid,
                                   int64_t *first_column) {
    const double reach_x = fabs(grid->center_x) + grid->voxel_x * (double)grid->nx / 2;
    const double reach_y = fabs(grid->center_y) + grid->voxel_y * (double)grid->ny / 2;
    const double radius = hypot(reach_x, reach_y) / beam.pixel_size, columns = (double)beam.columns;
    const double first = fmin(0, fmax(floor(beam.center - radius), -columns));
    const double end = fmax(columns, fmin(ceil(beam.center + radius) + 1, 2 * columns));
    *first_column = (int64_t)first;
    beam.columns = (int64_t)(end - first);
    beam.center -= first;
    return beam;
}

static astra_status make_filter(astra_fbp *fbp, astra_context *context,
                                const astra_parallel_beam *beam, astra_filter filter,
                                int64_t first_column, int64_t end_column, astra_error *error) {
    /* No lag from a measured column to a filtered one may wrap around. */
    const int64_t length = ramp_length(2 * max64(end_column, beam->columns - first_column));
    float *response = host_allocate(length, sizeof *response, error);
    float *weights = host_allocate(beam->views, sizeof *weights, error);
    double *arcs = host_allocate(beam->views, sizeof *arcs, error);
    astra_status status = response && weights && arcs
                              ? angles_weights(beam->angles, beam->views, arcs, error)
                              : ASTRA_OUT_OF_MEMORY;
    if (status == ASTRA_OK) {
        ramp_response(filter, length, response);
        for (int64_t view = 0; view < beam->views; ++view)
            weights[view] = (float)(arcs[view] / beam->pixel_size);
        const filter_plan plan = {length, response, beam->views, weights, first_column};
        status = row_filter_create(context, &plan, &fbp->filter, error);
    }
    free(response);
    free(weights);
    free(arcs);
    return status;
}

static astra_status fbp_init(astra_fbp *fbp, astra_context *context, const astra_geometry *geometry,
                             const astra_grid *grid, astra_filter filter,
                             const astra_operator_options *options, astra_error *error) {
    const astra_parallel_beam *beam = &geometry->beam;
    fbp->sinogram_shape = (astra_shape){beam->rows, beam->views, beam->columns};
    astra_grid resolved;
    TRY(grid_resolve(geometry, grid, &resolved, error));
    int64_t first_column = 0;
    const astra_geometry wide = {widened(*beam, &resolved, &first_column)};
    TRY(operator_create(context, &wide, &resolved, options, MODEL_INTERPOLATING, &fbp->back,
                        error));
    TRY(astra_array_create(context, ASTRA_SINOGRAM, astra_operator_shape(fbp->back, ASTRA_SINOGRAM),
                           &fbp->filtered, error));
    return make_filter(fbp, context, beam, filter, first_column, first_column + wide.beam.columns,
                       error);
}

astra_status astra_fbp_create(astra_context *context, const astra_geometry *geometry,
                              const astra_grid *grid, astra_filter filter,
                              const astra_operator_options *options, astra_fbp **fbp,
                              astra_error *error) {
    REQUIRE_GIVEN(fbp, error);
    *fbp = NULL;
    REQUIRE_GIVEN(geometry, error);
    REQUIRE((unsigned)filter <= ASTRA_FILTER_PARZEN, error, "%d is not an astra_filter",
            (int)filter);
    astra_fbp *made = NULL;
    ALLOCATE(made, 1, error);
    const astra_status status = fbp_init(made, context, geometry, grid, filter, options, error);
    if (status == ASTRA_OK)
        *fbp = made;
    else
        astra_fbp_destroy(made);
    return status;
}

void astra_fbp_destroy(astra_fbp *fbp) {
    if (!fbp)
        return;
    row_filter_destroy(fbp->filter);
    astra_array_destroy(fbp->filtered);
    astra_operator_destroy(fbp->back);
    free(fbp);
}

astra_kernel astra_fbp_kernel(const astra_fbp *fbp) {
    return astra_operator_kernel(fbp->back);
}

astra_status astra_fbp_run(astra_fbp *fbp, const astra_array *sinogram, astra_array *volume,
                           const astra_store *store, const astra_progress *progress,
                           astra_error *error) {
    REQUIRE_GIVEN(fbp, error);
    TRY(array_check_stack(sinogram, fbp->back->context, ASTRA_SINOGRAM, fbp->sinogram_shape,
                          error));

    astra_array *filtered = NULL;
    TRY(astra_array_slices(fbp->filtered, 0, astra_array_shape(sinogram).slices, &filtered, error));
    progress_stage stage;
    astra_status status =
        row_filter_apply(fbp->filter, sinogram, filtered,
                         progress_between(&stage, progress, 0, FILTER_SHARE), error);
    if (status == ASTRA_OK)
        status = astra_operator_adjoint(fbp->back, filtered, volume, store,
                                        progress_between(&stage, progress, FILTER_SHARE, 1), error);
    astra_array_destroy(filtered);
    return status;
}
