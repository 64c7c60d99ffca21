/* The memory and the disk that a plan takes. */
#include "core/tiled.h"
#include "io/stream.h"
#include "io/volume_file.h"
#include "pipeline/slab_plan.h"
#include "recon/fbp.h"
#include "recon/holdout.h"

/* Of the host's memory, for each card after the first. */
static const double CONTEXT_BYTES = 128 << 20;

/* The sums and the stack of a thread that computes; and cuFFT's batch, with its own work space. */
static const double THREAD_BYTES = 1 << 20, FILTER_BYTES = 72 << 20;

typedef struct lane_shape {
    astra_shape volume, sinogram;
    int64_t rays; /* in a pixel */
    bool on_card; /* the arrays are */
} lane_shape;

static lane_shape lane_shape_of(const problem *job, const slab_plan *plan, bool has_cards) {
    return (lane_shape){{problem_room(job, plan->cuts.slices), job->box.grid.ny, job->box.grid.nx},
                        {plan->cuts.band_rows, job->geometry->views, job->geometry->columns},
                        problem_rays_in_a_pixel(job),
                        has_cards && plan->cuts.tile_bytes == 0};
}

static double staging_bytes(const problem *job, astra_shape shape, bool on_card) {
    return job->box.is_stack ? stack_staged_bytes(shape, on_card, problem_may_use_tensors(job))
                             : staged_bytes(shape, on_card, on_card);
}

static astra_status weigh_fbp(const problem *job, lane_shape lane, double *bytes,
                              astra_error *error) {
    const astra_grid grid = box_slab(&job->box, job->box.slices);
    detector_window window;
    TRY(fbp_filtered_window(job->geometry, &grid, &window, error));
    const astra_shape wide = {lane.sinogram.slices, lane.sinogram.lines,
                              window.columns + job->riders.spread};
    const bool textured = lane.on_card && problem_may_be_general(job) &&
                          job->settings->precision == ASTRA_PRECISION_MIXED;
    const int operators = !job->box.is_stack && fbp_count_layers(job->geometry, &grid) > 1 ? 2 : 1;
    *bytes = array_bytes(wide) + lane.on_card * FILTER_BYTES +
             operators * staging_bytes(job, wide, lane.on_card) *
                 (1 + textured * TEXTURE_COPIES / PLANE_KINDS);
    return ASTRA_OK;
}

static double counted_bytes(array_counts counts, lane_shape lane) {
    return counts.volumes * array_bytes(lane.volume) +
           counts.sinograms * array_bytes(lane.sinogram);
}

/* In volumes. */
static int field_size(const problem *job) {
    return job->solver.algorithm == ASTRA_ALGORITHM_TV ? solver_prior_axes(&job->solver) : 0;
}

/* FBP's first guess is over before the solver is made. A trial has a copy of its views. */
static astra_status weigh_solver(const problem *job, lane_shape lane, double *bytes,
                                 astra_error *error) {
    const solver_method *method = solver_method_of(job->solver.algorithm);
    const astra_shape voxel_mask = side_volume_mask_shape(&job->side, lane.volume),
                      ray_mask = scan_mask_shape(job->source.from, lane.sinogram);
    const bool are_alike =
        job->box.is_stack && voxel_mask.slices <= 1 && ray_mask.slices <= 1 && !job->riders.spread;
    double guessing = 0;
    if (starts_from_fbp(job->settings))
        TRY(weigh_fbp(job, lane, &guessing, error));
    const double solving =
                     counted_bytes(method->work, lane) +
                     (field_size(job) + (job->solver.tolerance > 0)) * array_bytes(lane.volume) +
                     counted_bytes(method->sums, lane) /
                         (are_alike ? (double)lane.volume.slices : 1),
                 trial = (double)count_of(job->trial_rows) / (double)lane.sinogram.slices *
                         (1.25 * array_bytes(lane.sinogram) + array_bytes(ray_mask));
    *bytes = array_bytes(voxel_mask) + array_bytes(ray_mask) + trial + fmax(guessing, solving);
    return ASTRA_OK;
}

/* Each that is there at once has tables for all views. A subset of one view takes several times as
 * much as a view of many does. */
static int64_t count_operators(const problem *job) {
    const int64_t subsets = job->solver.subsets;
    return 1 + (subsets > 1) + 8 * subsets / job->geometry->views * (subsets > 1) +
           problem_chooses(job) + starts_from_fbp(job->settings) +
           (job->riders.at_once ? 2 + job->riders.holds_out : 0);
}

static astra_status weigh_operator(const problem *job, lane_shape lane, double *bytes,
                                   astra_error *error) {
    tile_terms terms = {0};
    const astra_operator_options options = problem_options(job);
    if (lane.on_card && !job->box.is_stack)
        TRY(tile_terms_of(job->geometry, &job->box.grid, &options, &terms, error));
    astra_shape rays = lane.sinogram;
    rays.lines *= lane.rays;
    const double volume = staging_bytes(job, lane.volume, lane.on_card);
    *bytes = (lane.rays > 1) * array_bytes(rays) + terms.uses_textures * TEXTURE_COPIES * volume +
             fmax(volume, staging_bytes(job, rays, lane.on_card));
    return ASTRA_OK;
}

/* Riders in a stack have a second set of arrays, and FBP's residual takes a projector. */
static astra_status weigh_riders(const problem *job, lane_shape lane, bool is_tiled, double *bytes,
                                 astra_error *error) {
    const slab_riders riders = job->riders;
    const bool is_stack = job->box.is_stack, is_fbp = problem_is_fbp(job);
    double projecting = 0, method = 0;
    lane.volume.slices *= riders.at_once;
    lane.sinogram.slices *= riders.at_once;
    lane.sinogram.columns += riders.spread;
    if (!is_tiled && (is_stack || is_fbp))
        TRY(weigh_operator(job, lane, &projecting, error));
    if (is_stack || (is_fbp && riders.holds_out))
        TRY((is_fbp ? weigh_fbp : weigh_solver)(job, lane, &method, error));
    const double rays = array_bytes(lane.sinogram),
                 mask = array_bytes(scan_mask_shape(job->source.from, lane.sinogram));
    *bytes = projecting + method + riders.holds_out * (1.25 * rays + mask) +
             is_stack * (array_bytes(lane.volume) + rays * (1 + 1 / (double)lane.sinogram.lines));
    return ASTRA_OK;
}

double io_thread_bytes(const problem *job, const budget *limits) {
    return SLOT_BYTES + fmax(scan_thread_bytes(job->source.from), (double)limits->output_bytes);
}

/* What is there from start to end, beside the lanes. */
static double lasting_bytes(const problem *job, const budget *limits, const slab_plan *plan) {
    const int cards = limits->cards->count;
    const int64_t views = job->geometry->views;
    return PROGRAM_BYTES + (cards ? CUDA_BYTES + (cards - 1) * CONTEXT_BYTES : 0) +
           (double)limits->unpacked_bytes + scan_lasting_bytes(job->source.from) +
           table_bytes(views, 0) + limits->threads * THREAD_BYTES +
           (double)problem_most_iterations(job) * (32 + 8 * plan->lanes);
}

astra_status slab_plan_weigh(const problem *job, const budget *limits, slab_plan *plan,
                             astra_error *error) {
    const int cards = limits->cards->count;
    const lane_shape lane = lane_shape_of(job, plan, cards > 0);
    const bool is_tiled = plan->cuts.tile_bytes > 0;
    double kernel = 0;
    if (!is_tiled)
        TRY((problem_is_fbp(job) ? weigh_fbp : weigh_operator)(job, lane, &kernel, error));
    double solving = 0;
    if (!problem_is_fbp(job))
        TRY(weigh_solver(job, lane, &solving, error));
    double riding = 0;
    if (job->riders.at_once)
        TRY(weigh_riders(job, lane, is_tiled, &riding, error));
    const feed_bytes feeding = feed_weigh(&job->source, lane.sinogram.slices, lane.on_card);
    /* A fan's plan has a gain for each ray, and FBP may have a weight for each. */
    const double tables = table_bytes(lane.sinogram.lines * lane.rays * count_operators(job),
                                      job->box.is_stack || problem_is_fbp(job) ||
                                              starts_from_fbp(job->settings)
                                          ? lane.sinogram.columns
                                          : 0),
                 working = array_bytes(lane.volume) + array_bytes(lane.sinogram) + kernel + tables +
                           solving + riding + feeding.device,
                 io = plan->io_threads * io_thread_bytes(job, limits),
                 host = (lane.on_card ? 0 : working + limits->threads * THREAD_BYTES) + 2 * tables +
                        feeding.host + io,
                 workers = is_tiled * cards * WORKERS_ON_DEVICE *
                           (tables + (double)plan->io_threads * SLOT_BYTES),
                 /* A slice is held for a range or a preview, beside a sample of the values. */
        slice = 1.25 * array_bytes((astra_shape){1, lane.volume.lines, lane.volume.columns}) +
                (8 << 20);
    plan->card_bytes =
        is_tiled ? (double)plan->cuts.tile_bytes
                 : lane.on_card * working * (double)ceil_div(plan->lanes, max64(cards, 1));
    plan->host_bytes =
        lasting_bytes(job, limits, plan) +
        fmax(survey_bytes(job->source.from) + io, plan->lanes * host + workers + slice);
    return ASTRA_OK;
}

/* An iterate is replaced only once the next is whole. */
double slab_plan_iterate_bytes(const problem *job, const slab_plan *plan) {
    if (problem_is_fbp(job))
        return 0;
    const lane_shape lane = lane_shape_of(job, plan, false);
    return 2 * plan->lanes *
           ((1 + field_size(job)) * array_bytes(lane.volume) +
            counted_bytes(solver_method_of(job->solver.algorithm)->state, lane));
}
