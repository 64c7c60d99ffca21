#include "recon/fbp/fbp_sum.h"

#include "recon/fbp/fbp.h"

static astra_status create_back(const fbp_sum *self, const int64_t *views, int64_t count,
                                astra_operator **back, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *some = NULL;
    TRY(geometry_pick(self->wide, views, count, &some, error));
    return operator_create(self->filtered->context, some, &self->grid, &self->options,
                           MODEL_INTERPOLATING, USE_BACK, back, error);
}

static void release_views(fbp_sum *self) {
    view_weights_release(&self->picked);
    view_weights_release(&self->all);
    astra_geometry_destroy(self->wide);
}

astra_status fbp_sum_take_rows(fbp_sum *self, astra_context *context,
                               const astra_geometry *geometry, int64_t most_views,
                               astra_error *error) {
    release_views(self);
    self->picked = self->all = (view_weights){0};
    self->wide = NULL;
    detector_window window;
    TRY(fbp_filtered_window(geometry, &self->grid, &window, error));
    self->first_column = window.first_column;
    TRY(geometry_window(geometry, window, &self->wide, error));
    TRY(view_weights_init(&self->all, geometry, context->threads, error));
    return view_weights_like(&self->picked, &self->all, most_views, error);
}

astra_status fbp_sum_init(fbp_sum *made, astra_context *context, const astra_geometry *geometry,
                          const astra_grid *grid, astra_filter filter,
                          const astra_operator_options *options, int64_t most_views,
                          astra_error *error) {
    *made = (fbp_sum){.options = *options};
    TRY(grid_resolve(geometry, grid, &made->grid, error));
    TRY(fbp_sum_take_rows(made, context, geometry, most_views, error));
    const astra_range columns = {made->first_column, made->first_column + made->wide->columns};
    TRY(view_filter_plan(&made->filter, context, geometry->columns,
                         filter_shape_for(filter, geometry, &made->grid), columns, error));
    TRY(astra_array_create(context, ASTRA_SINOGRAM,
                           (astra_shape){geometry->rows, most_views, count_of(columns)},
                           &made->filtered, error));
    /* Any refusal should come now, rather than with the first frames. */
    astra_operator *trial = NULL;
    TRY(create_back(made, NULL, most_views, &trial, error));
    made->kernel = astra_operator_kernel(trial);
    astra_operator_destroy(trial);
    return ASTRA_OK;
}

void fbp_sum_release(fbp_sum *self) {
    astra_array_destroy(self->filtered);
    view_filter_release(&self->filter);
    release_views(self);
}

astra_status fbp_sum_add(fbp_sum *self, const int64_t *views, const astra_array *sinogram,
                         astra_array *volume, const astra_progress *progress, astra_error *error) {
    const int64_t count = sinogram->span.lines;
    const astra_array rows = array_part(self->filtered, 0, 0, self->wide->rows);
    astra_array filtered = array_part(&rows, 1, 0, count);
    view_weights_pick(&self->picked, &self->all, views, count);
    TRY(view_filter_weigh(&self->filter, &self->picked, self->first_column, error));
    TRY(row_filter_apply(self->filter.rows, sinogram, &filtered, progress, error));
    OWNED(astra_operator_destroy) astra_operator *back = NULL;
    TRY(create_back(self, views, count, &back, error));
    astra_store onto = astra_store_defaults();
    onto.addend = volume;
    TRY(fbp_backproject(back, &filtered, volume, &onto, progress, error));
    return astra_context_synchronize(volume->context, error);
}
