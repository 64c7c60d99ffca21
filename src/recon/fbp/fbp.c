#include "recon/fbp/fbp.h"

#include "base/heartbeat.h"
#include "core/bytes.h"
#include "core/projectors/curved.h"
#include "recon/fbp/climbing.h"
#include "recon/fbp/ramp.h"
#include "recon/fbp/view_filter.h"

#include <stdlib.h>

/* About the share of the time that filtering takes. */
static const double FILTER_SHARE = 0.2;

struct astra_fbp {
    astra_context *context;
    astra_shape sinogram_shape;
    view_filter filter;
    astra_array *filtered; /* wider than the detector */
    astra_operator *back;
    climbing_fbp *climbing; /* in place of those, for views that climb */
    /* A curved detector's views are first made flat. */
    astra_array *flat, *curve_table;
    int64_t first_flat_column;
};

/* The filter spreads a view beyond the detector's ends, and voxels whose shadow leaves the
 * detector need those negative tails to come out as air. So filtered views cover the whole grid's
 * shadow, up to one detector's width past each end. */
astra_status fbp_filtered_window(const astra_geometry *geometry, const astra_grid *grid,
                                 detector_window *wide, astra_error *error) {
    detector_window shadow;
    TRY(grid_shadow(geometry, grid, &shadow, error));
    const int64_t columns = geometry->columns,
                  first = min64(0, max64(shadow.first_column, -columns)),
                  end = max64(columns, min64(shadow.first_column + shadow.columns, 2 * columns));
    *wide = (detector_window){0, geometry->rows, first, end - first};
    return ASTRA_OK;
}

double fbp_bytes(const kernel_task *task, astra_shape volume, astra_shape filtered) {
    static const double GPU_FILTER_BYTES = 72 << 20; /* cuFFT's batch, with its own workspace */
    return array_bytes(filtered) + (task->device == ASTRA_DEVICE_CUDA) * GPU_FILTER_BYTES +
           kernel_bytes(task, volume, filtered);
}

astra_status fbp_warm_up(astra_context *context, const astra_geometry *geometry,
                         const astra_grid *grid, astra_error *error) {
    SCOPED(view_filter_release) view_filter trial = {0};
    detector_window window;
    TRY(fbp_filtered_window(geometry, grid, &window, error));
    return view_filter_plan(&trial, context, geometry->columns,
                            (filter_shape){ASTRA_FILTER_RAMP, 1}, window_columns(window), error);
}

/* A voxel that is taller than a pixel is the mean of this many layers through it. */
int fbp_count_layers(const astra_geometry *geometry, const astra_grid *grid) {
    const double height = grid->voxel_z / geometry->pixel_height;
    return height < LEAST_AVERAGED_WIDTH - 1e-6 ? 1 : (int)ceil(height - 0.25);
}

astra_status fbp_backproject(astra_operator *back, const astra_array *filtered, astra_array *volume,
                             const astra_store *store, const astra_progress *progress,
                             astra_error *error) {
    const int layers =
        astra_operator_is_stack(back) ? 1 : fbp_count_layers(back->geometry, &back->grid);
    if (layers == 1)
        return astra_operator_adjoint(back, filtered, volume, store, progress, error);
    const astra_store whole = store ? *store : astra_store_defaults();
    for (int i = 0; i < layers; ++i) {
        astra_grid grid = back->grid;
        grid.center_z += grid.voxel_z * ((i + 0.5) / layers - 0.5);
        astra_store part = i + 1 == layers ? whole : astra_store_defaults();
        part.scale = whole.scale / (float)layers;
        part.weight = whole.weight;
        part.addend = i > 0 ? volume : whole.addend;
        OWNED(astra_operator_destroy) astra_operator *layer = NULL;
        TRY(operator_create(back->context, back->geometry, &grid, &back->options,
                            MODEL_INTERPOLATING, USE_BACK, &layer, error));
        TRY(astra_operator_adjoint(layer, filtered, volume, &part,
                                   PROGRESS_OF_STEP(progress, i, layers), error));
    }
    return ASTRA_OK;
}

static astra_status make_back(astra_fbp *fbp, astra_context *context,
                              const astra_geometry *geometry, const astra_grid *grid,
                              detector_window window, const astra_operator_options *options,
                              astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *wide = NULL;
    TRY(geometry_window(geometry, window, &wide, error));
    TRY(operator_create(context, wide, grid, options, MODEL_INTERPOLATING, USE_BACK, &fbp->back,
                        error));
    const astra_shape shape = astra_operator_shape(fbp->back, ASTRA_SINOGRAM),
                      room = fbp->filtered ? astra_array_shape(fbp->filtered) : (astra_shape){0};
    if (room.slices >= shape.slices && room.lines == shape.lines && room.columns == shape.columns)
        return ASTRA_OK;
    astra_array_destroy(fbp->filtered);
    return astra_array_create(context, ASTRA_SINOGRAM, shape, &fbp->filtered, error);
}

astra_status fbp_refit(astra_fbp *fbp, astra_context *context, const astra_geometry *geometry,
                       const astra_grid *grid, astra_filter filter,
                       const astra_operator_options *options, astra_error *error) {
    astra_operator_destroy(fbp->back);
    climbing_fbp_destroy(fbp->climbing);
    fbp->back = NULL;
    fbp->climbing = NULL;
    fbp->context = context;
    fbp->sinogram_shape = astra_geometry_shape(geometry);
    astra_grid resolved;
    TRY(grid_resolve(geometry, grid, &resolved, error));
    coverage seen = {0};
    if (geometry->climbs)
        TRY(coverage_measure(geometry, &seen, error));
    if (seen.climb.kind)
        return climbing_fbp_create(context, geometry, &resolved, filter, options, &fbp->climbing,
                                   error);
    detector_window window;
    TRY(fbp_filtered_window(geometry, &resolved, &window, error));
    TRY(view_filter_fit(&fbp->filter, context, geometry,
                        filter_shape_for(filter, geometry, &resolved), window_columns(window),
                        error));
    return make_back(fbp, context, geometry, &resolved, window, options, error);
}

static astra_status fit_curved(astra_fbp *fbp, astra_context *context, const astra_geometry *curved,
                               const astra_grid *grid, astra_filter filter,
                               const astra_operator_options *options, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *flat = NULL;
    const detector_window window = curve_inner_window(curved, curved->curve);
    TRY(curve_flat_geometry(curved, window, &flat, error));
    TRY(fbp_refit(fbp, context, flat, grid, filter, options, error));
    fbp->sinogram_shape = astra_geometry_shape(curved);
    fbp->first_flat_column = window.first_column;
    TRY(array_reserve(context, ASTRA_SINOGRAM, astra_geometry_shape(flat), &fbp->flat, error));
    return curve_table_create(context, curved, curved->curve, true, window_columns(window),
                              &fbp->curve_table, error);
}

astra_status astra_fbp_create(astra_context *context, const astra_geometry *geometry,
                              const astra_grid *grid, astra_filter filter,
                              const astra_operator_options *options, astra_fbp **fbp,
                              astra_error *error) {
    REQUIRE_GIVEN(fbp, error);
    *fbp = NULL;
    REQUIRE_GIVEN(context, error);
    REQUIRE_GIVEN(geometry, error);
    REQUIRE((unsigned)filter <= ASTRA_FILTER_PARZEN, error, "%d is not an astra_filter",
            (int)filter);
    astra_fbp *made = NULL;
    ALLOCATE(made, 1, error);
    const astra_status status = (geometry->curve.radius > 0 ? fit_curved : fbp_refit)(
        made, context, geometry, grid, filter, options, error);
    if (status == ASTRA_OK)
        *fbp = made;
    else
        astra_fbp_destroy(made);
    return status;
}

void astra_fbp_destroy(astra_fbp *fbp) {
    if (!fbp)
        return;
    view_filter_release(&fbp->filter);
    astra_array_destroy(fbp->filtered);
    astra_operator_destroy(fbp->back);
    climbing_fbp_destroy(fbp->climbing);
    astra_array_destroy(fbp->flat);
    astra_array_destroy(fbp->curve_table);
    free(fbp);
}

astra_kernel astra_fbp_kernel(const astra_fbp *fbp) {
    return fbp->climbing ? climbing_fbp_kernel(fbp->climbing) : astra_operator_kernel(fbp->back);
}

astra_status astra_fbp_run(astra_fbp *fbp, const astra_array *sinogram, astra_array *volume,
                           const astra_store *store, const astra_progress *progress,
                           astra_error *error) {
    REQUIRE_GIVEN(fbp, error);
    TRY(array_check_shape(fbp->context, sinogram, ASTRA_SINOGRAM, fbp->sinogram_shape,
                          fbp->back && astra_operator_is_stack(fbp->back), error));
    heartbeat beat; /* for a cancel between two backprojections */
    progress = heartbeat_start(&beat, progress);
    astra_array flat;
    if (fbp->flat) {
        flat = array_part(fbp->flat, 0, 0, sinogram->span.slices);
        TRY(RUN_STEP_ON(fbp->context, flatten, span_shape(flat.span), error,
                        {{sinogram->span, 0, 1},
                         {flat.span, 0, 1, (float)fbp->first_flat_column},
                         fbp->curve_table->span}));
        sinogram = &flat;
    }
    if (fbp->climbing)
        return climbing_fbp_run(fbp->climbing, sinogram, volume, store, progress, error);

    OWNED(astra_array_destroy) astra_array *filtered = NULL;
    TRY(astra_array_wrap_slices(fbp->filtered, 0, astra_array_shape(sinogram).slices, &filtered,
                                error));
    TRY(row_filter_apply(fbp->filter.rows, sinogram, filtered,
                         PROGRESS_BETWEEN(progress, 0, FILTER_SHARE), error));
    return fbp_backproject(fbp->back, filtered, volume, store,
                           PROGRESS_BETWEEN(progress, FILTER_SHARE, 1), error);
}

/* `own` is the variant's detector, and `wide` the window that `out` spans, in that one's columns.
 */
static astra_status filter_variant(view_filter *filter, const astra_operator *like,
                                   const astra_geometry *own, astra_filter kind, astra_range wide,
                                   const astra_array *in, const astra_array *out,
                                   const astra_progress *progress, astra_error *error) {
    detector_window window;
    TRY(fbp_filtered_window(own, &like->grid, &window, error));
    const astra_range kept = overlap_of(wide, window_columns(window));
    astra_array place = array_part(out, 2, kept.first - wide.first, count_of(kept));
    TRY(view_filter_fit(filter, like->context, own, filter_shape_for(kind, own, &like->grid), kept,
                        error));
    return row_filter_apply(filter->rows, in, &place, progress, error);
}

static astra_status filter_variants(astra_fbp *shared, const astra_operator *like,
                                    const fbp_variant *variants, int count, detector_window window,
                                    const astra_array *sinogram, const astra_progress *progress,
                                    astra_error *error) {
    const int64_t each = sinogram->span.slices / count;
    for (int i = 0; i < count; ++i) {
        const astra_range columns = variants[i].columns;
        const int64_t first = window.first_column - columns.first;
        const astra_array rows = array_part(sinogram, 0, i * each, each),
                          in = array_part(&rows, 2, columns.first, count_of(columns)),
                          out = array_part(shared->filtered, 0, i * each, each);
        OWNED(astra_geometry_destroy) astra_geometry *own = NULL;
        TRY(geometry_window(
            like->geometry,
            (detector_window){0, like->geometry->rows, columns.first, count_of(columns)}, &own,
            error));
        TRY(filter_variant(&shared->filter, like, own, variants[i].filter,
                           (astra_range){first, first + window.columns}, &in, &out,
                           PROGRESS_OF_STEP(progress, i, count), error));
    }
    return ASTRA_OK;
}

astra_status fbp_run_variants(const astra_operator *like, const fbp_variant *variants, int count,
                              const astra_array *sinogram, astra_array *volume,
                              const astra_store *store, const astra_progress *progress,
                              astra_error *error) {
    detector_window window;
    TRY(fbp_filtered_window(like->geometry, &like->grid, &window, error));
    /* A subset has its parent's kernel by name, which need not be one that FBP would choose. */
    astra_operator_options options = like->options;
    options.kernel = ASTRA_KERNEL_AUTO;
    astra_fbp shared = {0};
    astra_status status =
        make_back(&shared, like->context, like->geometry, &like->grid, window, &options, error);
    if (status == ASTRA_OK)
        status = filter_variants(&shared, like, variants, count, window, sinogram,
                                 PROGRESS_BETWEEN(progress, 0, FILTER_SHARE), error);
    if (status == ASTRA_OK)
        status = fbp_backproject(shared.back, shared.filtered, volume, store,
                                 PROGRESS_BETWEEN(progress, FILTER_SHARE, 1), error);
    view_filter_release(&shared.filter);
    astra_array_destroy(shared.filtered);
    astra_operator_destroy(shared.back);
    return status;
}
