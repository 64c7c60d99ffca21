/* Filtered backprojection, which in a cone is FDK, as a method. */
#include "recon/fbp/fbp.h"
#include "recon/fbp/climbing.h"
#include "recon/methods/methods.h"

static astra_status accepts(const astra_geometry *geometry, astra_error *error) {
    return astra_fbp_weighting(geometry, &(astra_weighting){0}, error);
}

static astra_status run(void *fbp, const astra_array *sinogram, astra_array *volume,
                        const astra_store *store, const astra_progress *progress,
                        astra_error *error) {
    return astra_fbp_run(fbp, sinogram, volume, store, progress, error);
}

static void destroy(void *fbp) {
    astra_fbp_destroy(fbp);
}

static astra_status create(astra_context *context, const astra_geometry *geometry,
                           const astra_grid *grid, astra_filter filter,
                           const astra_operator_options *options, direct_solver *made,
                           astra_error *error) {
    astra_fbp *fbp = made->state;
    TRY(fbp ? fbp_refit(fbp, context, geometry, grid, filter, options, error)
            : astra_fbp_create(context, geometry, grid, filter, options, &fbp, error));
    *made = (direct_solver){fbp, astra_fbp_kernel(fbp), run, destroy};
    return ASTRA_OK;
}

static double cost(const method_load *load) {
    return family_is_stack(load->task.family) ? 1 : fbp_count_layers(load->geometry, &load->grid);
}

/* The filtered views; and an operator, or two at a time where a voxel has several layers. */
static astra_status bytes(const method_load *load, double *most, astra_error *error) {
    detector_window window;
    TRY(fbp_filtered_window(load->geometry, &load->grid, &window, error));
    astra_shape filtered = load->sinogram;
    double followed = 0;
    if (load->geometry->climbs) {
        filtered.slices = climbing_fbp_room(load->geometry, filtered.slices);
        followed = array_bytes(filtered) + 2 * table_bytes(filtered.lines, filtered.columns);
    }
    filtered.columns = window.columns + load->extra_columns;
    kernel_task task = load->task;
    task.model = MODEL_INTERPOLATING;
    *most = followed + fbp_bytes(&task, load->volume, filtered) +
            (cost(load) > 1) * kernel_bytes(&task, load->volume, filtered);
    return ASTRA_OK;
}

const recon_method FBP_METHOD = {.name = "FBP",
                                 .features = TAKES_FILTER | TAKES_BOUNDS,
                                 .model = MODEL_INTERPOLATING,
                                 .accepts = accepts,
                                 .create = create,
                                 .warm_up = fbp_warm_up,
                                 .bytes = bytes,
                                 .cost = cost};
