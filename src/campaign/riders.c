#include "campaign/riders.h"

#include <stdlib.h>

enum { SINOGRAM, VOLUME, SINOGRAM_MASK, VOLUME_MASK };

static astra_status create_operator(ridden_slab *self, const astra_geometry *geometry,
                                    const astra_grid *grid, rider_family family,
                                    astra_error *error) {
    astra_operator_options options = problem_options(self->lane->job);
    options.total_slices = family.count * count_of(problem_solved_slices(self->lane->job));
    astra_geometry *wide = NULL;
    TRY(geometry_window(geometry,
                        (detector_window){0, geometry->rows, 0, geometry->columns + family.spread},
                        &wide, error));
    const astra_status status =
        astra_operator_create(self->lane->way.context, wide, grid, &options, &self->own_op, error);
    astra_geometry_destroy(wide);
    self->op = self->own_op;
    return status;
}

static astra_status prepare_operator(ridden_slab *self, rider_family family, astra_error *error) {
    const engine *lane = self->lane;
    problem moved = *lane->job;
    astra_setup setup = *moved.source.rig.setup;
    setup.center = family.center;
    moved.source.rig.setup = &setup;
    TRY(rig_geometry(&moved.source.rig, moved.source.turns_upright, &moved.geometry, error));
    const astra_range slices = {lane->held.first,
                                lane->held.first + self->riders->count * lane->held.count};
    astra_geometry *part = NULL;
    astra_grid grid;
    astra_status status = problem_part(&moved, slices, lane->rows, &part, &grid, error);
    if (status == ASTRA_OK)
        status = create_operator(self, part, &grid, family, error);
    astra_geometry_destroy(part);
    astra_geometry_destroy(moved.geometry);
    return status;
}

/* Gives each rider's part of `to` what the engine has in `from`, or ones for NULL. */
static astra_status deal(const ridden_slab *self, const astra_array *from, const astra_array *to,
                         astra_error *error) {
    const int64_t each = self->lane->held.count;
    for (int i = 0; i < self->riders->count; ++i) {
        const astra_range columns = self->riders->places[i].columns;
        astra_array own = array_part(to, 0, i * each, each);
        if (to->kind == ASTRA_SINOGRAM)
            own = array_part(&own, 2, columns.first, count_of(columns));
        TRY(array_set_to_mask(&own, from, error));
    }
    return ASTRA_OK;
}

/* The array is as large as the operator's, but for its lines. */
static astra_status create_array(ridden_slab *self, int which, astra_array_kind kind, int64_t lines,
                                 astra_array *array, astra_error *error) {
    astra_shape shape = astra_operator_shape(self->op, kind);
    shape.lines = lines;
    TRY(astra_array_create(self->op->context, kind, shape, &self->own_arrays[which], error));
    *array = *self->own_arrays[which];
    return ASTRA_OK;
}

static astra_status copy_arrays(ridden_slab *self, rider_family family, astra_error *error) {
    slab_arrays one, *all = &self->arrays;
    const astra_solver_options alone = engine_arrays(self->lane, &one);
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

astra_status riders_board(ridden_slab *made, engine *lane, rider_family family,
                          const rider_list *riders, astra_error *error) {
    *made = (ridden_slab){lane, riders, lane->op};
    made->options = engine_arrays(lane, &made->arrays);
    if (!lane->job->box.is_stack)
        return lane->op || !engine_holds_all_rows(lane) ? ASTRA_OK
                                                        : prepare_operator(made, family, error);
    ALLOCATE(made->weights, riders->count * lane->held.count, error);
    TRY(prepare_operator(made, family, error));
    return copy_arrays(made, family, error);
}

void riders_release(ridden_slab *self) {
    for (int i = 0; i < COUNT_OF(self->own_arrays); ++i)
        astra_array_destroy(self->own_arrays[i]);
    astra_operator_destroy(self->own_op);
    free(self->weights);
}

/* The problem has the heaviest weight of the family, which keeps every rider on one path through
 * the solver. */
void riders_weigh(ridden_slab *self, double factor, astra_solver_options *options) {
    const problem *job = self->lane->job;
    const int64_t each = self->lane->held.count;
    options->regularization = factor * job->solver.regularization;
    if (!problem_takes_riders(job) || options->regularization == 0)
        return;
    for (int64_t i = 0; i < self->riders->count * each; ++i)
        self->weights[i] = factor * self->riders->regularizations[i / each];
    options->slice_regularizations = self->weights;
}

static astra_status run_fbp(const ridden_slab *self, const astra_operator *op,
                            const astra_array *sinogram, astra_array *volume,
                            const astra_progress *progress, astra_error *error) {
    const problem *job = self->lane->job;
    const astra_store store = problem_is_fbp(job) ? problem_bounds(job) : astra_store_defaults();
    TRY(fbp_run_riders(op, self->riders->places, self->riders->count, sinogram, volume, &store,
                       progress, error));
    return array_mask(volume, self->options.volume_mask, error);
}

astra_status riders_start(void *user, const astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, const astra_progress *progress, astra_error *error) {
    const ridden_slab *self = user;
    engine *lane = self->lane;
    const problem *job = lane->job;
    if (problem_is_fbp(job) || (job->box.is_stack && starts_from_fbp(job->settings)))
        return run_fbp(self, op, sinogram, volume, progress, error);
    if (!job->box.is_stack)
        return engine_guess(lane, op, sinogram, volume, progress, error);
    astra_array one = array_part(lane->volume, 0, 0, lane->held.count);
    TRY(engine_guess(lane, NULL, NULL, &one, progress, error));
    return deal(self, &one, volume, error);
}
