/* What is to be reconstructed. It is made once from a request and a calibration, and then only
 * read. */
#pragma once

#include "calibrate/calibration.h"
#include "core/projectors/shared.h"
#include "output/output.h"
#include "problem/extension.h"
#include "problem/side_files.h"
#include "recon/methods/methods.h"
#include "request/request.h"

typedef struct solver_schedule {
    astra_solver_options options; /* without the masks */
    int64_t iterations;
    double levels[ASTRA_MOST_LEVELS]; /* that a trial has fitted, for the options to borrow */
} solver_schedule;

typedef struct recon_problem {
    astra_settings request;
    const scan_calibration *calibration;
    const recon_method *method;

    acquisition_geometry acquisition; /* the calibration's, with any centre that was given */
    bool turns_upright;               /* the frames of a tilted detector */
    astra_geometry *geometry;
    astra_weighting weighting;
    voxel_box box; /* that is solved for: the one that was asked for, and its extension */
    voxel_box asked;
    extension extension;
    kernel_task task; /* on no device yet */

    /* For an iterative method */
    solver_schedule solver; /* with the usual values for what is to be chosen */
    side_files side;
    bool chooses_iterations, chooses_regularization;
    row_choice trial_slices; /* that it chooses on */
    astra_range trial_rows;
} recon_problem;

/* resolve.c */

/* It borrows the calibration, and refuses an output, if there is one, that it would read. Even
 * after a failure, release it; a zeroed one is fine. */
astra_status problem_make(recon_problem *made, const astra_settings *request,
                          const scan_calibration *calibration, const char *output,
                          astra_error *error);
void problem_release(recon_problem *self);

/* FBP of the whole box that is solved for. It borrows from `self`, and needs no release. */
recon_problem problem_of_first_guess(const recon_problem *self);

/* The z of the volume's centre, or NaN if it follows the detector. */
double problem_asked_height(const recon_problem *self);

/* Whether such a request leaves the number of iterations to the views that are held out. */
bool chooses_iterations(const astra_settings *request);

/* advice.c: what a user should hear before the work starts. */

astra_status problem_advise(const recon_problem *self, astra_error *error);
astra_status problem_tell_extension(const recon_problem *self, astra_error *error);
void tell_of_repeated_rows(const astra_observer *observer);
/* Warns where the views leave directions unmeasured. */
astra_status advise_on_arc(const scan_calibration *calibration, const astra_settings *request,
                           astra_error *error);

/* problem.c */

/* Its corrections, with no device yet. They borrow from it. */
correction_chain problem_chain(const recon_problem *self);
volume_spec problem_volume(const recon_problem *self);
/* A report of all that the request, the scan, the calibration and the problem have resolved. */
astra_report problem_report(const recon_problem *self);

static inline const open_scan *problem_scan(const recon_problem *self) {
    return &self->calibration->scan;
}

static inline mask_motion problem_mask_motion(const recon_problem *self) {
    return (mask_motion){problem_scan(self)->shifts, self->turns_upright};
}

/* Of --sinogram-mask, beside such a sinogram of working pixels. */
static inline astra_shape problem_mask_shape(const recon_problem *self, astra_shape sinogram) {
    return scan_mask_shape(problem_scan(self), problem_mask_motion(self), sinogram);
}

static inline bool problem_iterates(const recon_problem *self) {
    return method_iterates(self->method);
}

/* Coupled slices iterate all at once, whichever of them were asked for. */
static inline bool problem_is_one_slab(const recon_problem *self) {
    return !self->box.is_stack && problem_iterates(self);
}

static inline astra_range problem_slices(const recon_problem *self) {
    return problem_is_one_slab(self) ? (astra_range){0, self->box.grid.nz} : self->box.slices;
}

/* The slices that a first guess or a mask must have, counted in the box that was asked for. */
astra_range problem_side_slices(const recon_problem *self);

static inline bool problem_chooses(const recon_problem *self) {
    return self->chooses_iterations || self->chooses_regularization;
}

/* It does so on the trial's slices, so that all slabs have the same. */
static inline bool problem_fits_levels(const recon_problem *self) {
    return self->solver.options.level_count > 0 && !self->solver.options.levels;
}

/* A 3D prior couples a stack's slices. Each slab then takes some of its neighbours' too, solves
 * them with its own, and drops them. */
int64_t problem_margin(const recon_problem *self);
astra_range problem_with_margins(const recon_problem *self, astra_range slices);

static inline astra_range problem_solved_slices(const recon_problem *self) {
    return problem_with_margins(self, problem_slices(self));
}

/* Slabs that stopped at different iterations would show their seams. So a trial finds when the
 * tolerance is met, and all take that many. */
static inline bool problem_tries_tolerance(const recon_problem *self) {
    return problem_margin(self) > 0 && self->solver.options.tolerance > 0;
}

/* The slices that a worker needs room for, with slabs of this many. */
int64_t problem_room(const recon_problem *self, int64_t slab_slices);

/* The most iterations that a run might make, before their number is chosen. */
int64_t problem_most_iterations(const recon_problem *self);

/* Chooses `trial_slices` and `trial_rows`. */
astra_status problem_place_trial(recon_problem *self, astra_error *error);

/* Whether its slab could as well hold one slice under several centres, weights and filters. */
bool problem_takes_variants(const recon_problem *self);

/* Some slices of the box's array, without the voxels of its extension beside them. */
astra_array problem_crop(const recon_problem *self, const astra_array *slices);

astra_store problem_bounds(const recon_problem *self);

/* Whether a slice has the same bits in any slab. */
bool problem_ignores_cuts(const recon_problem *self);

/* Those of the extension's rows that see these slices; at least one. */
astra_status problem_rows(const recon_problem *self, astra_range slices, astra_range *rows,
                          astra_error *error);

/* Some slices and rows as a problem of their own. Destroy the geometry after a success. */
astra_status problem_part(const recon_problem *self, astra_range slices, astra_range rows,
                          astra_geometry **geometry, astra_grid *grid, astra_error *error);

/* What one member of a team has of a solver's coupled slices, and of the rows that see them. */
astra_status problem_share(const recon_problem *self, int rank, int size, team_share *share,
                           astra_error *error);

int64_t problem_rays_in_a_pixel(const recon_problem *self);
