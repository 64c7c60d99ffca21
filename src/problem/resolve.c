/* From a request and a calibration to a problem. */
#include "geometry/weights/redundancy.h"
#include "problem/problem.h"
#include "recon/holdout.h"

#include <math.h>
#include <string.h>

/* Voxels smaller than this share of a pixel fall between the rays of an iterative run. */
static const double FINEST_PLAIN_VOXEL = 0.7, MOST_SUPERSAMPLING = 8;

/* In degrees. Turning a cone's frames further would lose too much of their corners. */
static const double SLIGHT_TILT = 5;

/* Tilted frames are turned upright where a direct method needs it, or where that gives a solver the
 * fast kernels. Else they are modelled as they are. */
static astra_status resolve_geometry(recon_problem *p, astra_error *error) {
    const astra_settings *s = &p->request;
    astra_setup *setup = &p->acquisition.setup;
    if (!geometry_has_vectors(setup->geometry))
        setup->center = or_else(s->setup.center, setup->center);
    TRY(acquisition_check(&p->acquisition, NULL, error));
    const bool gains_speed =
        or_else(setup->lamino_angle, 0) == 0 &&
        (setup->geometry == ASTRA_GEOMETRY_PARALLEL || fabs(setup->detector_tilt) <= SLIGHT_TILT);
    p->turns_upright =
        acquisition_is_tilted(&p->acquisition) && (!problem_iterates(p) || gains_speed);
    TRY(acquisition_make_geometry(&p->acquisition, p->turns_upright, &p->geometry, error));

    /* Padding was not measured, so the volume stays as wide as it was without, unless a solver was
     * told of it. Nor does a curved detector see more for being made flat. */
    if (p->calibration->pad > 1 ? !problem_iterates(p) || isnan(s->pad)
                                : p->acquisition.detector_radius > 0) {
        const acquisition_geometry measured = acquisition_unpadded(&p->acquisition);
        astra_geometry *unpadded = NULL;
        TRY(acquisition_make_geometry(&measured, p->turns_upright, &unpadded, error));
        p->geometry->default_width = unpadded->default_width;
        astra_geometry_destroy(unpadded);
    }
    return ASTRA_OK;
}

/* A --center-row that misses the detector is more often a slip than meant. So the volume does not
 * follow it, and is refused if no ray meets it. */
double problem_asked_height(const recon_problem *self) {
    const double row = self->request.setup.center_row;
    return or_else(self->request.volume_center[2],
                   row < -1 || row > (double)problem_scan(self)->file.rows ? 0 : NAN);
}

static astra_status resolve_boxes(recon_problem *p, astra_error *error) {
    TRY(box_resolve(&p->request, problem_asked_height(p), p->geometry, &p->asked, error));
    if (p->method->accepts)
        TRY(p->method->accepts(p->geometry, error));
    TRY((problem_iterates(p) ? weighting_or_none : astra_fbp_weighting)(p->geometry, &p->weighting,
                                                                        error));
    p->extension = extension_none(p->geometry);
    if (p->request.extend_volume != ASTRA_TOGGLE_OFF)
        TRY(extension_needed(p, &p->extension, error));
    p->box = box_extended(&p->asked, &p->extension);
    memcpy(p->side.before, p->extension.before, sizeof p->side.before);
    return ASTRA_OK;
}

/* Without a prior, only stopping keeps the noise out. A tolerance says when to stop, and a first
 * guess from a file may have seen the views that would be held out. */
bool chooses_iterations(const astra_settings *s) {
    const bool has_prior = s->regularization == ASTRA_AUTO || s->regularization > 0;
    return s->iterations == ASTRA_AUTO ||
           (s->iterations == 0 && method_iterates(method_of(s->algorithm)) && !has_prior &&
            !(s->tolerance > 0) && (!s->init || starts_from_fbp(s)));
}

/* The usual count allows for sparse views and missing wedges, which only the prior can fill, and
 * slowly. Without those, the passes grow as the root of the width. A small scan takes them all,
 * since they cost it little. */
static int64_t usual_iterations(const recon_problem *p) {
    enum { DENSE_WIDTH = 512, SMALL_WIDTH = 384 };
    const astra_solver_options *o = &p->solver.options;
    const astra_weighting *seen = &p->weighting;
    const int64_t usual = solver_usual_iterations(o),
                  width = max64(p->geometry->columns, p->box.grid.nx);
    if (!p->method->dense_passes || width < SMALL_WIDTH || p->geometry->views < width ||
        seen->is_laminography || !(seen->arc > 0 && seen->arc >= seen->needed_arc - 1e-6) ||
        p->request.sinogram_mask)
        return usual;
    const double passes =
        fmax((double)p->method->dense_passes, (double)p->method->usual_steps / (double)o->subsets);
    return min64(usual, (int64_t)ceil(passes * sqrt(fmax((double)width / DENSE_WIDTH, 1))));
}

static astra_status resolve_solver(recon_problem *p, astra_error *error) {
    const astra_settings *s = &p->request;
    const int64_t views = p->geometry->views;
    p->chooses_regularization = s->regularization == ASTRA_AUTO;
    p->chooses_iterations =
        s->iterations == ASTRA_AUTO || (chooses_iterations(s) && views >= HOLDOUT_STRIDE);
    REQUIRE(s->subsets <= views, error,
            "--subsets is %" PRId64 ", but only %" PRId64 " views are in use", s->subsets, views);
    REQUIRE(!problem_chooses(p) || views >= HOLDOUT_STRIDE, error,
            "%" PRId64 " views are too few to hold some out; give --%s a number", views,
            p->chooses_iterations ? "iterations" : "regularization");

    const astra_store bounds = problem_bounds(p);
    const framing across = p->acquisition.across;
    astra_solver_options *o = &p->solver.options;
    *o = (astra_solver_options){
        s->algorithm, .tolerance = or_else(s->tolerance, 0), .min = bounds.min, .max = bounds.max,
        .relaxation = (float)or_else(s->relaxation, 0), .subsets = s->subsets,
        .regularization = p->chooses_regularization ? 1 : or_else(s->regularization, 0),
        .prior_dimensions = s->prior_dimensions, .photon_weights = s->photon_weights,
        .fit_offsets = s->fit_offsets, .prior = s->prior, .huber_delta = or_else(s->huber_delta, 0),
        .time_regularization = s->time_regularization,
        /* The stored width, so that cropping and padding leave a weight's meaning as it is. */
        .view_width = p->geometry->pixel_width * (double)across.stored / (double)across.bin};
    o->levels = isnan(s->levels[1]) ? NULL : s->levels;
    o->level_count = o->levels ? 0 : llround(or_else(s->levels[0], 0));
    while (o->levels && o->level_count < ASTRA_MOST_LEVELS && !isnan(s->levels[o->level_count]))
        ++o->level_count;
    TRY(solver_options_resolve(o, views, p->box.is_stack, error));
    p->solver.iterations = given_or(s->iterations, usual_iterations(p));

    astra_error why;
    if (starts_from_fbp(s) && FBP_METHOD.accepts(p->geometry, &why) != ASTRA_OK)
        return FAIL(error, why.status, "--init fbp cannot be used: %s", why.message);
    return problem_chooses(p) || problem_tries_tolerance(p) || problem_fits_levels(p)
               ? problem_place_trial(p, error)
               : ASTRA_OK;
}

static astra_status resolve_task(recon_problem *p, astra_error *error) {
    const astra_geometry *geometry = p->geometry;
    const astra_grid *g = &p->box.grid;
    const double finest = fmin(fmin(g->voxel_x, g->voxel_y) / geometry->pixel_width,
                               g->voxel_z / geometry->pixel_height),
                 enough = problem_iterates(p)
                              ? fmin(ceil(FINEST_PLAIN_VOXEL / finest), MOST_SUPERSAMPLING)
                              : 0;
    const astra_operator_options options = {
        .precision = p->request.precision,
        .projector = p->request.projector,
        .total_slices = count_of(problem_solved_slices(p)),
        .supersampling = (int)given_or(p->request.supersampling, (int64_t)enough)};
    SCOPED(plan_release)
    projection_plan plan = {FAMILY_FAN_STACK, p->method->model,
                            .has_pixel_voxels = voxels_match_pixels(geometry, g)};
    if (p->box.is_stack && !geometry->divergent) {
        OWNED(astra_geometry_destroy) astra_geometry *one_row = NULL;
        astra_grid slice;
        TRY(problem_part(p, (astra_range){0, 1}, (astra_range){0, 1}, &one_row, &slice, error));
        TRY(plan_init(&plan, one_row, &slice, p->method->model, error));
    } else if (!p->box.is_stack) {
        TRY(plan_init(&plan, geometry, g, p->method->model, error));
    }
    p->task = kernel_task_of(ASTRA_DEVICE_AUTO, 0, &plan, &options);
    p->task.whole.sinogram.lines *= problem_rays_in_a_pixel(p);
    kernel_task_add_warp(&p->task, geometry, g);
    p->task.subsets = p->solver.options.subsets;
    p->task.needs_positive_weights = needs_positive_weights(p->method, &p->solver.options);
    astra_kernel forced = ASTRA_KERNEL_AUTO;
    astra_error why;
    REQUIRE(options.projector <= ASTRA_PROJECTOR_DIRECT ||
                kernel_require(&p->task, &forced, &why) == ASTRA_OK,
            error, "%s; leave out --projector %s", why.message, astra_kernel_name(forced));
    return ASTRA_OK;
}

astra_status problem_make(recon_problem *made, const astra_settings *request,
                          const scan_calibration *calibration, const char *output,
                          astra_error *error) {
    *made = (recon_problem){*request, calibration, method_of(request->algorithm),
                            calibration->scan.acquisition,
                            .solver.options.algorithm = request->algorithm};
    TRY(side_files_open(&made->side, request, &calibration->scan, output, error));
    TRY(resolve_geometry(made, error));
    TRY(resolve_boxes(made, error));
    if (problem_iterates(made))
        TRY(resolve_solver(made, error));
    side_files_place(&made->side, &made->asked, problem_side_slices(made));
    return resolve_task(made, error);
}

void problem_release(recon_problem *self) {
    astra_geometry_destroy(self->geometry);
    side_files_close(&self->side);
    self->geometry = NULL;
}

recon_problem problem_of_first_guess(const recon_problem *self) {
    recon_problem guess = {self->request,       self->calibration,
                           &FBP_METHOD,         self->acquisition,
                           self->turns_upright, self->geometry,
                           self->weighting,     self->box,
                           self->box,           {.rows = self->extension.rows},
                           self->task};
    guess.request.min = guess.request.max = NAN;
    guess.box.slices = problem_slices(self);
    if (guess.request.projector == ASTRA_PROJECTOR_WARP)
        guess.task.options.projector = guess.request.projector = ASTRA_PROJECTOR_DIRECT;
    guess.task.model = FBP_METHOD.model;
    return guess;
}
