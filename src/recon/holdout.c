#include "recon/holdout.h"

#include "recon/holdout_steps.h"

#include <stdlib.h>

/* One of the copies of some slices that an array holds. */
static astra_array copy_in(const astra_array *all, int64_t copy, int64_t copies) {
    const int64_t each = all->span.slices / copies;
    return array_part(all, 0, copy * each, each);
}

static astra_status pick_views(const astra_array *whole, const astra_array *views, int64_t copies,
                               astra_array **picked, astra_error *error) {
    const astra_shape shape = {whole->span.slices, views->span.columns, whole->span.columns};
    TRY(astra_array_create(whole->context, ASTRA_SINOGRAM,
                           (astra_shape){copies * shape.slices, shape.lines, shape.columns}, picked,
                           error));
    for (int64_t copy = 0; copy < copies; ++copy)
        TRY(RUN_STEP_ON(whole->context, pick, shape, error,
                        {copy_in(*picked, copy, copies).span, views->span, whole->span}));
    return ASTRA_OK;
}

static astra_status share_init(view_share *made, astra_operator *op, const astra_array *sinogram,
                               const astra_array *mask, const int64_t *views, int64_t count,
                               int64_t copies, astra_error *error) {
    TRY(operator_subset(op, views, count, &made->op, error));
    OWNED(astra_array_destroy) astra_array *numbers = NULL;
    TRY(views_upload(op->context, views, count, &numbers, error));
    TRY(pick_views(sinogram, numbers, copies, &made->data, error));
    if (mask && mask->span.lines > 1)
        TRY(pick_views(mask, numbers, 1, &made->own_mask, error));
    made->mask = made->own_mask ? made->own_mask : mask;
    return ASTRA_OK;
}

static void share_release(view_share *self) {
    astra_operator_destroy(self->op);
    astra_array_destroy(self->data);
    astra_array_destroy(self->own_mask);
}

/* `views` are by angle, and `held` has room for those that are held out. */
static astra_status split(holdout *self, astra_operator *op, const astra_array *sinogram,
                          int64_t *views, int64_t *held, astra_error *error) {
    int64_t kept = 0, taken = 0;
    for (int64_t i = 0; i < op->geometry->views; ++i)
        *(i % HOLDOUT_STRIDE == HOLDOUT_STRIDE / 2 ? &held[taken++] : &views[kept++]) = views[i];
    const astra_array *mask = self->options.sinogram_mask;
    TRY(share_init(&self->training, op, sinogram, mask, views, kept, self->copies, error));
    return share_init(&self->held, op, sinogram, mask, held, taken, 1, error);
}

/* A voxel is a mean, and a ray interpolates between voxels, so even the true volume predicts views
 * that are blurred: by a variance of a quarter of a voxel squared. Against sharp ones, a volume
 * that is too sharp would win. */
static float neighbours_share(double voxel, double pixel) {
    return (float)fmin(pow(voxel / pixel, 2) / 8, 0.25);
}

/* Measures the error of the prediction in `misses`. Under the ramp filter, each frequency counts as
 * it does in the picture. */
static astra_status measure_miss(holdout *self, double *norm, astra_error *error) {
    const astra_operator *op = self->held.op;
    const astra_shape over = astra_array_shape(self->misses);
    const subset_rays rays = {
        self->misses->span, {0}, self->held.data->span, array_repeating(self->held.mask)};
    TRY(RUN_STEP_ON(op->context, miss, over, error,
                    {rays, neighbours_share(op->grid.voxel_x, op->geometry->pixel_width),
                     astra_operator_is_stack(op)
                         ? 0
                         : neighbours_share(op->grid.voxel_z, op->geometry->pixel_height)}));
    TRY(SUM_STEP_ON(op->context, ramp_energy, over, self->row_sums, error, rays));
    double sum = 0;
    for (int64_t row = 0; row < over.slices; ++row)
        sum += self->row_sums[row];
    *norm = sqrt(sum);
    return ASTRA_OK;
}

static astra_status measure_held(holdout *self, astra_error *error) {
    astra_array *data = self->held.data;
    ALLOCATE(self->row_sums, data->span.slices, error);
    TRY(astra_array_create(data->context, ASTRA_SINOGRAM, astra_array_shape(data), &self->misses,
                           error));
    TRY(array_mask(data, self->held.mask, error));
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, data, NULL, &self->peak, error));
    return measure_miss(self, &self->held_norm, error);
}

astra_status holdout_init(holdout *made, astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, int64_t copies, const astra_solver_options *options,
                          guesser start, astra_error *error) {
    *made = (holdout){.copies = copies, .volume = volume, .options = *options, .start = start};
    OWNED(free) int64_t *views = NULL, *held = NULL;
    ALLOCATE(held, ceil_div(op->geometry->views, HOLDOUT_STRIDE), error);
    TRY(views_by_angle(op->geometry, &views, error));
    TRY(split(made, op, sinogram, views, held, error));
    made->options.sinogram_mask = made->training.mask;
    made->options.subsets = min64(options->subsets, made->training.op->geometry->views);
    made->options.tolerance = 0;
    made->weight_factor = (double)op->geometry->views / (double)made->training.op->geometry->views;
    return measure_held(made, error);
}

void holdout_release(holdout *self) {
    astra_array_destroy(self->misses);
    free(self->row_sums);
    share_release(&self->held);
    share_release(&self->training);
}

astra_status holdout_begin(holdout *self, int64_t copies, astra_solver **solver,
                           const astra_progress *progress, astra_error *error) {
    const view_share *own = &self->training;
    const astra_array data = copy_in(own->data, 0, self->copies);
    astra_array guess = copy_in(self->volume, 0, self->copies);
    TRY(self->start.guess(self->start.user, own->op, &data, &guess, progress, error));
    for (int64_t copy = 1; copy < copies; ++copy) {
        astra_array other = copy_in(self->volume, copy, self->copies);
        TRY(astra_array_copy(&other, &guess, error));
    }
    self->solved_data = array_part(own->data, 0, 0, copies * data.span.slices);
    self->solved_volume = array_part(self->volume, 0, 0, copies * guess.span.slices);
    return astra_solver_create(own->op, &self->solved_data, &self->solved_volume, &self->options,
                               solver, error);
}

astra_status holdout_error(holdout *self, int64_t copy, double *relative,
                           const astra_progress *progress, astra_error *error) {
    const astra_array volume = copy_in(self->volume, copy, self->copies);
    TRY(astra_operator_forward(self->held.op, &volume, self->misses, NULL, progress, error));
    TRY(measure_miss(self, relative, error));
    *relative = self->held_norm > 0 ? *relative / self->held_norm : 0;
    return ASTRA_OK;
}
