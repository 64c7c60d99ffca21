#include "problem/problem.h"

#include "recon/holdout.h"

#include <string.h>

correction_chain problem_chain(const recon_problem *self) {
    correction_chain chain = calibration_chain(self->calibration, &self->request);
    chain.acquisition = self->acquisition;
    chain.turns_upright = self->turns_upright;
    return chain;
}

volume_spec problem_volume(const recon_problem *self) {
    const voxel_box *box = &self->asked;
    const astra_grid g = box_slab(box, box->slices);
    const vec3 origin = grid_origin(&g);
    volume_spec volume = volume_spec_of(&self->request);
    memcpy(volume.shape, (int64_t[]){g.nz, g.ny, g.nx}, sizeof volume.shape);
    memcpy(volume.voxel_size, (double[]){g.voxel_z, g.voxel_y, g.voxel_x},
           sizeof volume.voxel_size);
    memcpy(volume.origin, (double[]){origin.z, origin.y, origin.x}, sizeof volume.origin);
    volume.length_unit =
        isnan(self->acquisition.setup.pixel_size) && !acquisition_has_vectors(&self->acquisition)
            ? "pixel"
            : "mm";
    volume.meaning = attenuation_per(volume.length_unit);
    volume.orientation = problem_scan(self)->orientation;
    volume.first_slice = box->slices.first;
    volume.is_partial = g.nz < box->grid.nz;
    return volume;
}

static void report_solver(const recon_problem *self, astra_settings *s) {
    const astra_solver_options *o = &self->solver.options;
    const unsigned takes = self->method->features;
    s->iterations = self->chooses_iterations ? ASTRA_AUTO : self->solver.iterations;
    s->supersampling = self->task.options.supersampling;
    s->subsets = takes & TAKES_SUBSETS ? o->subsets : 0;
    s->relaxation = takes & TAKES_RELAXATION ? or_else(s->relaxation, o->relaxation) : NAN;
    s->prior = o->prior;
    s->prior_dimensions = solver_prior_axes(o) ? o->prior_dimensions : ASTRA_PRIOR_AS_OPERATOR;
}

astra_report problem_report(const recon_problem *self) {
    static const char *const WEIGHTS[] = {[ASTRA_REDUNDANCY_HALF_TURN] = "half-turn",
                                          [ASTRA_REDUNDANCY_FULL_TURN] = "full-turn",
                                          [ASTRA_REDUNDANCY_SHORT_SCAN] = "short-scan",
                                          [ASTRA_REDUNDANCY_OFFSET_DETECTOR] = "offset-detector",
                                          [ASTRA_REDUNDANCY_HELIX] = "helix"};
    const volume_spec volume = problem_volume(self);
    const bool extends = extension_adds_voxels(&self->extension) ||
                         extension_repeats_rows(&self->extension, self->geometry);
    astra_report report = {self->request,
                           .weights = self->method->features & TAKES_FILTER
                                          ? WEIGHTS[self->weighting.redundancy]
                                          : NULL,
                           .length_unit = volume.length_unit,
                           .orientation = volume.orientation,
                           .center_confidence = self->calibration->center_confidence,
                           .alignment = self->calibration->alignment.summary,
                           .artefacts = self->calibration->seen.artefacts,
                           .applied = calibration_cures(self->calibration, &self->request) |
                                      (extends ? cure_bit(ASTRA_CURE_EXTEND_VOLUME) : 0)};
    memcpy(report.shape, volume.shape, sizeof report.shape);
    memcpy(report.voxel_size, volume.voxel_size, sizeof report.voxel_size);
    memcpy(report.origin, volume.origin, sizeof report.origin);

    astra_settings *s = &report.settings;
    calibration_report(self->calibration, &self->request, s);
    s->setup.center = self->acquisition.setup.center;
    box_report(&self->asked, s);
    if (problem_iterates(self))
        report_solver(self, s);
    return report;
}

/* With a margin of this many slices, no seam shows even under a weight that is many times too
 * heavy. */
enum { PRIOR_MARGIN = 8 };

int64_t problem_margin(const recon_problem *self) {
    return self->box.is_stack && solver_prior_axes(&self->solver.options) == 3 ? PRIOR_MARGIN : 0;
}

astra_range problem_with_margins(const recon_problem *self, astra_range slices) {
    const int64_t margin = problem_margin(self);
    return overlap_of((astra_range){slices.first - margin, slices.end + margin},
                      (astra_range){0, self->box.grid.nz});
}

astra_range problem_side_slices(const recon_problem *self) {
    const astra_range solved = problem_solved_slices(self);
    const int64_t below = self->extension.before[2];
    return overlap_of((astra_range){solved.first - below, solved.end - below},
                      (astra_range){0, self->asked.grid.nz});
}

astra_array problem_crop(const recon_problem *self, const astra_array *slices) {
    const astra_array lines = array_part(slices, 1, self->extension.before[1], self->asked.grid.ny);
    return array_part(&lines, 2, self->extension.before[0], self->asked.grid.nx);
}

int64_t problem_room(const recon_problem *self, int64_t slab_slices) {
    const int64_t all = count_of(problem_solved_slices(self));
    return max64(min64(slab_slices + 2 * problem_margin(self), all), self->trial_slices.count);
}

int64_t problem_most_iterations(const recon_problem *self) {
    return max64(self->solver.iterations, self->chooses_iterations ? MOST_CHOSEN_ITERATIONS : 0);
}

/* How far the middle of a slice's shadow is from the rows that the scan check found full. */
static astra_status rows_from_sample(const recon_problem *self, int64_t slice, int64_t *distance,
                                     astra_error *error) {
    const astra_range full = self->calibration->seen.full_rows;
    astra_range rows;
    TRY(problem_rows(self, (astra_range){slice, slice + 1}, &rows, error));
    const int64_t row = (rows.first + rows.end) / 2;
    *distance = count_of(full) > 0 ? max64(max64(full.first - row, row + 1 - full.end), 0) : 0;
    return ASTRA_OK;
}

/* Some slices in the sample, and as near to the middle as they can be. */
static astra_status find_sample(const recon_problem *self, int64_t count, astra_range *slices,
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
static astra_status take_in_seen(const recon_problem *self, astra_range rows, astra_range *slices,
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
astra_status problem_place_trial(recon_problem *self, astra_error *error) {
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

bool problem_takes_variants(const recon_problem *self) {
    return self->box.is_stack && !self->turns_upright && !problem_chooses(self) &&
           !problem_fits_levels(self) && !self->request.support &&
           self->solver.options.prior_dimensions != ASTRA_PRIOR_3D;
}

astra_store problem_bounds(const recon_problem *self) {
    astra_store store = astra_store_defaults();
    store.min = (float)or_else(self->request.min, store.min);
    store.max = (float)or_else(self->request.max, store.max);
    return store;
}

bool problem_ignores_cuts(const recon_problem *self) {
    const correction_chain chain = problem_chain(self);
    return self->box.is_stack && problem_margin(self) == 0 && !chain_filters_rows(&chain);
}

astra_status problem_rows(const recon_problem *self, astra_range slices, astra_range *rows,
                          astra_error *error) {
    if (self->box.is_stack) {
        *rows = (astra_range){slices.first + self->box.first_row, slices.end + self->box.first_row};
        return ASTRA_OK;
    }
    const astra_grid grid = box_slab(&self->box, slices);
    const astra_range all = self->extension.rows;
    detector_window seen;
    TRY(grid_shadow(self->geometry, &grid, &seen, error));
    const int64_t halo =
        self->request.projector == ASTRA_PROJECTOR_FOURIER && !problem_iterates(self)
            ? FOURIER_REACH
            : 0;
    rows->first = min64(max64(seen.first_row - halo, all.first), all.end - 1);
    rows->end = max64(min64(seen.first_row + seen.rows + halo, all.end), rows->first + 1);
    return ASTRA_OK;
}

astra_status problem_part(const recon_problem *self, astra_range slices, astra_range rows,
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

astra_status problem_share(const recon_problem *self, int rank, int size, team_share *share,
                           astra_error *error) {
    const astra_range slices = problem_slices(self);
    astra_range rows;
    TRY(problem_rows(self, slices, &rows, error));
    REQUIRE(size <= min64(count_of(slices), count_of(rows)), error,
            "%d ranks cannot share %" PRId64 " slices that %" PRId64 " rows see; start fewer", size,
            count_of(slices), count_of(rows));
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    astra_grid grid;
    TRY(problem_part(self, slices, rows, &geometry, &grid, error));
    TRY(team_share_of(geometry, &grid, rank, size, share, error));
    share->rows = (astra_range){rows.first + share->rows.first, rows.first + share->rows.end};
    share->seen = (astra_range){rows.first + share->seen.first, rows.first + share->seen.end};
    return ASTRA_OK;
}

int64_t problem_rays_in_a_pixel(const recon_problem *self) {
    const int64_t across = max64(self->task.options.supersampling, 1);
    return self->box.is_stack ? across : across * across;
}
