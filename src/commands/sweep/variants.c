#include "commands/sweep/variants.h"

#include <stdlib.h>

enum { SINOGRAM, VOLUME, SINOGRAM_MASK, VOLUME_MASK };

static astra_status create_operator(variant_slab *self, const astra_geometry *geometry,
                                    const astra_grid *grid, variant_family family,
                                    astra_error *error) {
    astra_operator_options options = plan_options(self->worker->problem, self->worker->plan);
    options.total_slices = family.count * count_of(problem_solved_slices(self->worker->problem));
    OWNED(astra_geometry_destroy) astra_geometry *wide = NULL;
    TRY(geometry_window(geometry,
                        (detector_window){0, geometry->rows, 0, geometry->columns + family.spread},
                        &wide, error));
    TRY(astra_operator_create(self->worker->staging.context, wide, grid, &options, &self->own_op,
                              error));
    self->op = self->own_op;
    return ASTRA_OK;
}

static astra_status prepare_operator(variant_slab *self, variant_family family,
                                     astra_error *error) {
    const slab_worker *worker = self->worker;
    recon_problem moved = *worker->problem;
    moved.acquisition.setup.center = family.center;
    OWNED(astra_geometry_destroy) astra_geometry *whole = NULL, *part = NULL;
    TRY(acquisition_make_geometry(&moved.acquisition, moved.turns_upright, &whole, error));
    moved.geometry = whole;
    const astra_range slices = {worker->held.first,
                                worker->held.first + self->variants->count * worker->held.count};
    astra_grid grid;
    TRY(problem_part(&moved, slices, worker->rows, &part, &grid, error));
    return create_operator(self, part, &grid, family, error);
}

/* Gives each variant's part of `to` what the worker has in `from`, or ones for NULL. */
static astra_status deal(const variant_slab *self, const astra_array *from, const astra_array *to,
                         astra_error *error) {
    const int64_t each = self->worker->held.count;
    for (int i = 0; i < self->variants->count; ++i) {
        const astra_range columns = self->variants->places[i].columns;
        astra_array own = array_part(to, 0, i * each, each);
        if (to->kind == ASTRA_SINOGRAM)
            own = array_part(&own, 2, columns.first, count_of(columns));
        TRY(array_set_to_mask(&own, from, error));
    }
    return ASTRA_OK;
}

/* The array is as large as the operator's, but for its lines. */
static astra_status create_array(variant_slab *self, int which, astra_array_kind kind,
                                 int64_t lines, astra_array *array, astra_error *error) {
    astra_shape shape = astra_operator_shape(self->op, kind);
    shape.lines = lines;
    TRY(astra_array_create(self->op->context, kind, shape, &self->own_arrays[which], error));
    *array = *self->own_arrays[which];
    return ASTRA_OK;
}

static astra_status copy_arrays(variant_slab *self, variant_family family, astra_error *error) {
    slab_arrays one, *all = &self->arrays;
    const astra_solver_options alone = worker_arrays(self->worker, &one);
    TRY(create_array(self, VOLUME, ASTRA_VOLUME, one.volume.span.lines, &all->volume, error));
    TRY(create_array(self, SINOGRAM, ASTRA_SINOGRAM, one.sinogram.span.lines, &all->sinogram,
                     error));
    TRY(deal(self, &one.sinogram, &all->sinogram, error));
    if (alone.sinogram_mask || family.spread > 0) {
        TRY(create_array(self, SINOGRAM_MASK, ASTRA_SINOGRAM,
                         alone.sinogram_mask ? one.sinogram_mask.span.lines : 1,
                         &all->sinogram_mask, error));
        TRY(deal(self, alone.sinogram_mask, &all->sinogram_mask, error));
        self->options.sinogram_mask = &all->sinogram_mask;
    }
    if (!alone.volume_mask || one.volume_mask.span.slices == 1)
        return ASTRA_OK;
    TRY(create_array(self, VOLUME_MASK, ASTRA_VOLUME, one.volume.span.lines, &all->volume_mask,
                     error));
    return deal(self, alone.volume_mask, &all->volume_mask, error);
}

astra_status variants_init(variant_slab *made, slab_worker *worker, variant_family family,
                           const variant_list *variants, astra_error *error) {
    *made = (variant_slab){worker, variants, worker->op};
    made->options = worker_arrays(worker, &made->arrays);
    if (!worker->problem->box.is_stack)
        return worker->op || !worker_holds_all_rows(worker) ? ASTRA_OK
                                                            : prepare_operator(made, family, error);
    ALLOCATE(made->weights, variants->count * worker->held.count, error);
    TRY(prepare_operator(made, family, error));
    return copy_arrays(made, family, error);
}

void variants_release(variant_slab *self) {
    for (int i = 0; i < COUNT_OF(self->own_arrays); ++i)
        astra_array_destroy(self->own_arrays[i]);
    astra_operator_destroy(self->own_op);
    free(self->weights);
}

/* The problem has the heaviest weight of the family, which keeps every variant on one path through
 * the solver. */
void variants_set_weights(variant_slab *self, double factor, astra_solver_options *options) {
    const recon_problem *problem = self->worker->problem;
    const int64_t each = self->worker->held.count;
    options->regularization = factor * self->worker->solver->options.regularization;
    if (!problem_takes_variants(problem) || options->regularization == 0)
        return;
    for (int64_t i = 0; i < self->variants->count * each; ++i)
        self->weights[i] = factor * self->variants->regularizations[i / each];
    options->slice_regularizations = self->weights;
}

static astra_status run_fbp(const variant_slab *self, const astra_operator *op,
                            const astra_array *sinogram, astra_array *volume,
                            const astra_progress *progress, astra_error *error) {
    const recon_problem *problem = self->worker->problem;
    const astra_store store =
        problem_iterates(problem) ? astra_store_defaults() : problem_bounds(problem);
    TRY(fbp_run_variants(op, self->variants->places, self->variants->count, sinogram, volume,
                         &store, progress, error));
    return array_mask(volume, self->options.volume_mask, error);
}

astra_status variants_start(void *user, const astra_operator *op, const astra_array *sinogram,
                            astra_array *volume, const astra_progress *progress,
                            astra_error *error) {
    const variant_slab *self = user;
    slab_worker *worker = self->worker;
    const recon_problem *problem = worker->problem;
    if (!problem_iterates(problem) || (problem->box.is_stack && starts_from_fbp(&problem->request)))
        return run_fbp(self, op, sinogram, volume, progress, error);
    if (!problem->box.is_stack)
        return worker_guess(worker, op, sinogram, volume, progress, error);
    astra_array one = array_part(worker->volume, 0, 0, worker->held.count);
    TRY(worker_guess(worker, NULL, NULL, &one, progress, error));
    return deal(self, &one, volume, error);
}
