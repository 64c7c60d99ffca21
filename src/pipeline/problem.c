#include "pipeline/problem.h"

#include "recon/holdout.h"

/* With as many, no seam shows even under a weight that is many times too heavy. */
enum { PRIOR_MARGIN = 8 };

int64_t problem_margin(const problem *self) {
    return self->box.is_stack && solver_prior_axes(&self->solver) == 3 ? PRIOR_MARGIN : 0;
}

astra_range problem_with_margins(const problem *self, astra_range slices) {
    const int64_t margin = problem_margin(self);
    return overlap_of((astra_range){slices.first - margin, slices.end + margin},
                      (astra_range){0, self->box.grid.nz});
}

astra_range problem_side_slices(const problem *self) {
    const astra_range solved = problem_solved_slices(self);
    const int64_t below = self->extension.before[2];
    return overlap_of((astra_range){solved.first - below, solved.end - below},
                      (astra_range){0, self->asked.grid.nz});
}

astra_array problem_crop(const problem *self, const astra_array *slices) {
    const astra_array lines = array_part(slices, 1, self->extension.before[1], self->asked.grid.ny);
    return array_part(&lines, 2, self->extension.before[0], self->asked.grid.nx);
}

int64_t problem_room(const problem *self, int64_t slab_slices) {
    const int64_t all = count_of(problem_solved_slices(self));
    return max64(min64(slab_slices + 2 * problem_margin(self), all), self->trial_slices.count);
}

int64_t problem_most_iterations(const problem *self) {
    return max64(self->settings->iterations, self->chooses_iterations ? MOST_CHOSEN_ITERATIONS : 0);
}

/* How far the middle of a slice's shadow is from the rows that the survey found full. */
static astra_status rows_from_sample(const problem *self, int64_t slice, int64_t *distance,
                                     astra_error *error) {
    const astra_range full = self->source.from->seen.full_rows;
    astra_range rows;
    TRY(problem_rows(self, (astra_range){slice, slice + 1}, &rows, error));
    const int64_t row = (rows.first + rows.end) / 2;
    *distance = count_of(full) > 0 ? max64(max64(full.first - row, row + 1 - full.end), 0) : 0;
    return ASTRA_OK;
}

/* Some slices in the sample, and as near to the middle as they can be. */
static astra_status find_sample(const problem *self, int64_t count, astra_range *slices,
                                astra_error *error) {
    const astra_range all = problem_solved_slices(self);
    const int64_t middle = all.first + count_of(all) / 2;
    int64_t best = middle, least = INT64_MAX;
    for (int64_t i = 0; i < count_of(all) && least > 0; ++i) {
        const int64_t slice = i % 2 ? middle - 1 - i / 2 : middle + i / 2;
        int64_t distance = 0;
        TRY(rows_from_sample(self, slice, &distance, error));
        best = distance < least ? slice : best;
        least = min64(distance, least);
    }
    const int64_t first = max64(min64(best - count / 2, all.end - count), all.first);
    *slices = overlap_of((astra_range){first, first + count}, all);
    return ASTRA_OK;
}

/* Widens `slices` to all that these rows see. */
static astra_status take_in_seen(const problem *self, astra_range rows, astra_range *slices,
                                 astra_error *error) {
    for (int64_t slice = 0; slice < self->box.grid.nz; ++slice) {
        const astra_grid grid = box_slab(&self->box, (astra_range){slice, slice + 1});
        detector_window seen;
        TRY(grid_shadow(self->geometry, &grid, &seen, error));
        if (count_of(overlap_of((astra_range){seen.first_row, seen.first_row + seen.rows}, rows)) >
            0)
            *slices = (astra_range){min64(slices->first, slice), max64(slices->end, slice + 1)};
    }
    return ASTRA_OK;
}

/* Independent slices are spread over those that were asked for. Coupled ones are a few neighbours,
 * with all others that their rays cross, so that the trial is a whole problem. */
astra_status problem_place_trial(problem *self, astra_error *error) {
    if (self->box.is_stack && problem_margin(self) == 0) {
        self->trial_slices = rows_spread_over(problem_solved_slices(self));
        const int64_t first = self->trial_slices.first;
        return problem_rows(self, (astra_range){first, first + self->trial_slices.count},
                            &self->trial_rows, error);
    }
    astra_range slices;
    TRY(find_sample(self, SAMPLE_ROWS + problem_margin(self), &slices, error));
    TRY(problem_rows(self, slices, &self->trial_rows, error));
    if (!self->box.is_stack)
        TRY(take_in_seen(self, self->trial_rows, &slices, error));
    self->trial_slices = (row_choice){slices.first, count_of(slices), 1};
    return ASTRA_OK;
}

bool problem_takes_riders(const problem *self) {
    return self->box.is_stack && !self->source.turns_upright && !problem_chooses(self) &&
           self->solver.prior_dimensions != ASTRA_PRIOR_3D;
}

astra_store problem_bounds(const problem *self) {
    astra_store store = astra_store_defaults();
    store.min = (float)or_else(self->settings->min, store.min);
    store.max = (float)or_else(self->settings->max, store.max);
    return store;
}

bool problem_ignores_cuts(const problem *self) {
    return self->box.is_stack && problem_margin(self) == 0 && !feed_filters_rows(&self->source);
}

astra_status problem_rows(const problem *self, astra_range slices, astra_range *rows,
                          astra_error *error) {
    if (self->box.is_stack) {
        *rows = (astra_range){slices.first + self->box.first_row, slices.end + self->box.first_row};
        return ASTRA_OK;
    }
    const astra_grid grid = box_slab(&self->box, slices);
    const astra_range all = self->extension.rows;
    detector_window seen;
    TRY(grid_shadow(self->geometry, &grid, &seen, error));
    rows->first = min64(max64(seen.first_row, all.first), all.end - 1);
    rows->end = max64(min64(seen.first_row + seen.rows, all.end), rows->first + 1);
    return ASTRA_OK;
}

astra_status problem_part(const problem *self, astra_range slices, astra_range rows,
                          astra_geometry **geometry, astra_grid *grid, astra_error *error) {
    astra_geometry whole = *self->geometry;
    *grid = box_slab(&self->box, slices);
    /* A stack's rows are all alike, so only their number counts. */
    if (self->box.is_stack) {
        whole.rows = grid->nz;
        rows = (astra_range){0, grid->nz};
        grid->voxel_z = whole.pixel_height;
        grid->center_z = 0;
    }
    return geometry_window(&whole, (detector_window){rows.first, count_of(rows), 0, whole.columns},
                           geometry, error);
}

astra_operator_options problem_options(const problem *self) {
    return (astra_operator_options){.precision = self->settings->precision,
                                    .total_slices = count_of(problem_solved_slices(self)),
                                    .supersampling = (int)self->settings->supersampling};
}

int64_t problem_rays_in_a_pixel(const problem *self) {
    const int64_t across = max64(self->settings->supersampling, 1);
    return self->box.is_stack ? across : across * across;
}

bool problem_may_use_tensors(const problem *self) {
    return self->settings->precision == ASTRA_PRECISION_MIXED &&
           problem_options(self).total_slices * max64(self->riders.in_family, 1) >=
               FEWEST_TENSOR_SLICES;
}

bool problem_may_be_general(const problem *self) {
    const rig *stage = &self->source.rig;
    return !self->box.is_stack &&
           (rig_has_vectors(stage) || or_else(stage->setup->lamino_angle, 0) != 0 ||
            (rig_is_tilted(stage) && !self->source.turns_upright));
}
